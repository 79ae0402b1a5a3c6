package main

import (
	"fmt"
	"io"
	"net/netip"

	"github.com/taprdma/taprdma/qp"
)

// An address is text: LID, QP number, first PSN and GID in hex, and a NUL.
const (
	addressLen = len("0000:000011:8b3c5e:00000000000000000000ffffc6120001\x00")
	done       = "done\x00"
)

func writeAddress(w io.Writer, a qp.Addr) error {
	_, err := fmt.Fprintf(w, "0000:%06x:%06x:%x\x00", uint32(a.Number), a.StartPSN&(1<<24-1), a.IP.As16())
	return err
}

// readAddress fills in the transport and the MTU from own, since neither is exchanged.
func readAddress(r io.Reader, own qp.Addr) (qp.Addr, error) {
	text := make([]byte, addressLen)
	if _, err := io.ReadFull(r, text); err != nil {
		return qp.Addr{}, fmt.Errorf("read the peer's address: %w", err)
	}
	var (
		peer = qp.Addr{Transport: own.Transport, MTU: own.MTU}
		lid  uint16
		gid  []byte
	)
	_, err := fmt.Sscanf(string(text), "%4x:%6x:%6x:%32x\x00", &lid, &peer.Number, &peer.StartPSN, &gid)
	ip, ok := netip.AddrFromSlice(gid)
	peer.IP = ip.Unmap()
	switch {
	case err != nil || !ok || len(gid) != 16:
		return peer, fmt.Errorf("the peer sent %q, which is not a QP's address", text)
	case ip.IsUnspecified():
		return peer, fmt.Errorf("the peer sent no GID: give it -g with the index of an address in %v's subnet", own.IP)
	}
	return peer, nil
}

// exchange trades addresses, and calls connect with the peer's before the peer may send.
func exchange(conn io.ReadWriter, client bool, own qp.Addr, connect func(qp.Addr) error) error {
	if client {
		if err := writeAddress(conn, own); err != nil {
			return err
		}
	}
	peer, err := readAddress(conn, own)
	if err != nil {
		return err
	}
	if err := connect(peer); err != nil {
		return err
	}
	if client {
		_, err = io.WriteString(conn, done)
		return err
	}
	if err := writeAddress(conn, own); err != nil {
		return err
	}
	if _, err := io.ReadFull(conn, make([]byte, len(done))); err != nil {
		return fmt.Errorf("wait for the client to take our address: %w", err)
	}
	return nil
}
