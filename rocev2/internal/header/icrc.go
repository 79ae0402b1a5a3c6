package header

import (
	"encoding/binary"

	"github.com/taprdma/taprdma/internal/base/checksum"
	"github.com/taprdma/taprdma/internal/base/inet"
)

// ICRC computes the invariant CRC: the IEEE CRC-32 of eight bytes of ones and
// the packet from its IP header on, with ones in place of every field that a
// switch or router may change. It holds the masked copy of the headers, which
// would otherwise be allocated. The zero value works.
type ICRC struct {
	// Memo may spare it a pass over the payload.
	Memo   *checksum.Memo
	masked [maxCopied]byte
}

const (
	// A packet of up to maxCopied bytes is copied whole, which costs less than a second CRC. The longest headers fit.
	maxCopied = 256
	// afterOnes is the CRC of the eight bytes that stand for InfiniBand's local route header.
	afterOnes = 0x2144df1c
)

// sum takes an IP packet without its ICRC, whose BTH is at bth.
func (c *ICRC) sum(ip []byte, bth int) uint32 {
	if len(ip) <= maxCopied {
		return checksum.IEEE.Update(afterOnes, c.mask(ip, bth))
	}
	m := c.mask(ip[:bth+BTHLen], bth)
	return c.Memo.Update(checksum.IEEE, checksum.IEEE.Update(afterOnes, m), ip[len(m):])
}

// mask returns the start of such a packet, which includes the BTH, as the ICRC takes it.
func (c *ICRC) mask(ip []byte, bth int) []byte {
	m := c.masked[:copy(c.masked[:], ip)]
	if m[0]>>4 == 4 {
		m[1], m[8], m[10], m[11] = 0xff, 0xff, 0xff, 0xff // TOS, TTL, checksum
	} else {
		m[0], m[1], m[2], m[3], m[7] = m[0]|0x0f, 0xff, 0xff, 0xff, 0xff // traffic class, flow label, hop limit
	}
	m[bth-2], m[bth-1], m[bth+4] = 0xff, 0xff, 0xff // UDP checksum; FECN, BECN and reserved
	return m
}

// Open returns a UDP payload without its ICRC, if that is right. ip is the
// whole IP packet, which the payload ends.
func (c *ICRC) Open(ip, payload []byte) (body []byte, ok bool) {
	bth, end := len(ip)-len(payload), len(ip)-ICRCLen
	if end < bth+BTHLen || bth+BTHLen > len(c.masked) {
		return nil, false
	}
	return ip[bth:end], c.sum(ip[:end], bth) == binary.LittleEndian.Uint32(ip[end:])
}

// Frame writes p and its payload as a whole frame, and returns the frame's length,
// or zero if a page of the payload faults.
func (c *ICRC) Frame(buf []byte, path *inet.Path, d inet.Datagram, p *Packet, payload []byte) int {
	ip, bth := path.IPOffset(), path.UDPPayloadOffset()
	end := bth + p.Put(buf[bth:], payload, c.Memo)
	if end == bth {
		return 0
	}
	d.DstPort = UDPPort
	path.PutUDP(buf[:end+ICRCLen], d)
	binary.LittleEndian.PutUint32(buf[end:], c.sum(buf[ip:end], bth-ip))
	return end + ICRCLen
}
