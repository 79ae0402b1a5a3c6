package carrier

import (
	"encoding/binary"
	"errors"

	"github.com/taprdma/taprdma/internal/base/checksum"
	"github.com/taprdma/taprdma/internal/base/inet"
)

// Version is the format described above.
const Version = 1

// Sizes in bytes.
const (
	HeaderLen = 42
	HeadLen   = 12
	MaxLen    = 1<<16 - 1
	// MaxLargeLen bounds a large carrier. tcpdump keeps 256 KiB of a frame, less its own headers.
	MaxLargeLen = 250 << 10
	// FrameOverhead is what a record adds to a frame.
	FrameOverhead = HeadLen + inet.FCSLen
)

const (
	versionAt  = 14
	flagsAt    = 15
	lengthAt   = 16
	fromAt     = 18
	toAt       = 22
	sentAt     = 26
	readAt     = 32
	checksumAt = 38
)

// Flags qualify a carrier.
type Flags uint8

const (
	// Unchecked says that the checksum and each FCS were left out, which only a simulation may do.
	Unchecked Flags = 1 << iota
	// Probe asks the peer to repeat its state at once.
	Probe
	// AckComing says that an ACK or NACK for what has been read is still to follow.
	AckComing
	// AckNow asks for an ACK without delay, because the sender's LLR window is narrow.
	AckNow
	// Missed says that the wire has lost one of the peer's carriers, which may have been too large for it.
	Missed
)

// An Epoch names one life of a port. Zero stands for none.
type Epoch uint32

// Header is the part of a carrier that is filled in as it goes on the wire.
type Header struct {
	Flags    Flags
	From, To Epoch
	// Sent includes this carrier. Read is the Sent of the last carrier read from the peer.
	Sent, Read Totals
}

// Reasons to refuse a carrier.
var (
	ErrTruncated = errors.New("carrier is truncated")
	ErrVersion   = errors.New("carrier has an unknown version")
	ErrRecord    = errors.New("carrier holds a malformed record")
	ErrChecksum  = errors.New("carrier has a wrong checksum")
)

// Most processors compute CRC-32C faster than Ethernet's own CRC-32.
var crc = checksum.Castagnoli

// A Carrier is a checked view of a wire frame. No method panics on one that Parse returned.
type Carrier []byte

// Parse checks a carrier's structure and checksum, but not the FCS of its frames.
func Parse(frame []byte) (Carrier, error) {
	if len(frame) < HeaderLen {
		return nil, ErrTruncated
	}
	if frame[versionAt] != Version {
		return nil, ErrVersion
	}
	length := Length(binary.BigEndian.Uint16(frame[lengthAt:]), len(frame))
	if length < HeaderLen || length > len(frame) {
		return nil, ErrTruncated
	}
	checked := Flags(frame[flagsAt])&Unchecked == 0
	var sum uint32
	for rest := frame[HeaderLen:length]; len(rest) > 0; {
		n := checkRecord(rest)
		if n == 0 {
			return nil, ErrRecord
		}
		if checked {
			sum = crc.Update(sum, rest[:HeadLen])
		}
		rest = rest[n:]
	}
	if checked && crc.Update(sum, frame[:checksumAt]) != binary.BigEndian.Uint32(frame[checksumAt:]) {
		return nil, ErrChecksum
	}
	return Carrier(frame[:length]), nil
}

// Length returns the size of a carrier from its length field and the size of its wire frame.
func Length(field uint16, frameLen int) int {
	if field == 0 && frameLen > MaxLen {
		return frameLen
	}
	return int(field)
}

func lengthField(length int) uint16 {
	if length > MaxLen {
		return 0
	}
	return uint16(length)
}

// Header returns the fields ahead of the records.
func (c Carrier) Header() Header {
	return Header{
		Flags: Flags(c[flagsAt]),
		From:  Epoch(binary.BigEndian.Uint32(c[fromAt:])),
		To:    Epoch(binary.BigEndian.Uint32(c[toAt:])),
		Sent:  totalsFrom(c[sentAt:]),
		Read:  totalsFrom(c[readAt:]),
	}
}

// Records returns all the records of c.
func (c Carrier) Records() Records { return Records(c[HeaderLen:]) }

// Seal writes the header of a carrier that a Builder made; sum is the builder's Sum.
func Seal(c []byte, dst, src [6]byte, h Header, sum uint32) {
	length := lengthField(len(c))
	c = c[:HeaderLen:HeaderLen] // one bounds check for all
	inet.PutEthernet(c, dst, src, inet.TypeCarrier)
	c[versionAt], c[flagsAt] = Version, byte(h.Flags)
	binary.BigEndian.PutUint16(c[lengthAt:], length)
	binary.BigEndian.PutUint32(c[fromAt:], uint32(h.From))
	binary.BigEndian.PutUint32(c[toAt:], uint32(h.To))
	h.Sent.put(c[sentAt:])
	h.Read.put(c[readAt:])
	if h.Flags&Unchecked == 0 {
		sum = crc.Update(sum, c[:checksumAt])
	}
	binary.BigEndian.PutUint32(c[checksumAt:], sum)
}
