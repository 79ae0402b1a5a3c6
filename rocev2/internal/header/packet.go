// Package header reads and writes what RoCEv2 puts in a UDP datagram:
//
//	| BTH | extension headers, by opcode | payload | 0 to 3 pad bytes | ICRC |
//
// The base transport header (BTH) is
//
//	0 opcode    1 solicited, MigReq, pad count (2), version (4)    2 P_Key (16)
//	4 FECN, BECN, reserved (6)     5 destination QP (24)
//	8 AckReq, reserved (7)         9 PSN (24)
//
// All is big-endian but the ICRC.
package header

import (
	"encoding/binary"
	"errors"

	"github.com/taprdma/taprdma/internal/base/checksum"
	"github.com/taprdma/taprdma/internal/rdma/verbs"
)

// UDPPort is the destination of every packet, in both directions.
const UDPPort = 4791

// Lengths of the headers. TagETH, PETH and SACKETH belong to the Selective service.
const (
	BTHLen          = 12
	TagETHLen       = 8
	DETHLen         = 8
	PETHLen         = 12
	RETHLen         = 16
	AtomicETHLen    = 28
	AETHLen         = 4
	AtomicAckETHLen = 8
	SACKETHLen      = 4
	ImmDtLen        = 4
	IETHLen         = 4
	CNPLen          = 16
	ICRCLen         = 4
)

// PSN is a packet sequence number, of PSNBits bits. Put drops any others.
type PSN uint32

// PSNs, MSNs and QP numbers have 24 bits.
const (
	PSNBits = 24
	Mask24  = 1<<24 - 1
)

// DefaultPKey is full membership of the default partition, the only one here.
const DefaultPKey = 0xffff

// Why a datagram is not a packet.
var (
	ErrTruncated = errors.New("shorter than its headers")
	ErrMalformed = errors.New("malformed")
	// ErrOpcode leaves the BTH's fields valid.
	ErrOpcode = errors.New("unknown opcode")
)

// Packet is the fields of every header. Its opcode says which are in use.
type Packet struct {
	Opcode    Opcode
	Solicited bool
	AckReq    bool
	// Resent is the bit after AckReq. Only Selective uses it.
	Resent bool
	PKey   uint16
	DestQP verbs.Number
	PSN    PSN

	// Tag is the TagETH, or zero if there is none. In a Selective packet of any
	// opcode, the bit after Resent says that one follows the BTH.
	Tag Tag
	// DETH: 0 Q_Key, 4 reserved, 5 source QP.
	QKey  uint32
	SrcQP verbs.Number
	// PETH: 0 Offset, 4 Total, 8 Number. The payload lies at Offset in a
	// message of Total bytes, for the receive, or the READ or atomic, of that Number.
	Offset, Total, Number uint32
	// RETH: 0 address, 8 R_Key, 12 length. AtomicETH: 0 address, 8 R_Key,
	// 12 swap or add, 20 compare. IETH: R_Key.
	Addr             uint64
	Key              verbs.RemoteKey
	Length           uint32
	SwapAdd, Compare uint64
	// AETH: 0 syndrome, 1 MSN.
	Syndrome Syndrome
	MSN      uint32
	// AtomicAckETH.
	Original uint64
	// SACKETH: 0 Answers, 1 Echo, the PSN field of the packet that is answered.
	Answers Answers
	Echo    PSN
	// ImmDt.
	Imm uint32

	// Payload aliases the frame and dies with it. It has no padding.
	Payload []byte
}

// Answers says what kind of packet a selective acknowledgement answers.
type Answers uint8

// The kinds.
const (
	AnswersNothing Answers = iota
	AnswersData
	AnswersResent
	AnswersProbe
)

const (
	solicitedBit = 0x80
	versionMask  = 0x0f
	padShift     = 4
	becnBit      = 0x40
	ackReqBit    = 0x80
	resentBit    = 0x40
	taggedBit    = 0x20
)

var be = binary.BigEndian

// Parse fills the fields that b's opcode uses, and leaves the rest. b ends before the ICRC.
func (p *Packet) Parse(b []byte) error {
	if len(b) < BTHLen {
		return ErrTruncated
	}
	p.Opcode = Opcode(b[0])
	p.Solicited = b[1]&solicitedBit != 0
	p.PKey = be.Uint16(b[2:])
	p.DestQP, p.PSN = verbs.Number(be.Uint32(b[4:])&Mask24), PSN(be.Uint32(b[8:])&Mask24)
	p.AckReq, p.Resent = b[8]&ackReqBit != 0, b[8]&resentBit != 0
	tagLen := 0
	if p.Opcode.Service() == Selective && b[8]&taggedBit != 0 {
		tagLen = TagETHLen
	}
	parts, start, end := p.Opcode.Parts(), p.Opcode.HeaderLen()+tagLen, len(b)-int(b[1]>>padShift&3)
	switch {
	case b[1]&versionMask != 0:
		return ErrMalformed
	case parts == 0:
		return ErrOpcode
	case end < start:
		return ErrTruncated
	case len(b)%4 != 0 || len(b) > start && !parts.Has(HasPayload):
		return ErrMalformed
	}
	p.Payload = b[start:end]
	if tagLen != 0 {
		p.Tag = Tag(be.Uint64(b[BTHLen:]))
	}
	if extensions := b[BTHLen+tagLen : start]; len(extensions) > 0 {
		p.parseExtensions(parts, extensions)
	}
	return nil
}

func (p *Packet) parseExtensions(parts Parts, b []byte) {
	if parts.Has(HasDETH) {
		p.QKey = be.Uint32(b)
		p.SrcQP = verbs.Number(be.Uint32(b[4:]) & Mask24)
		b = b[DETHLen:]
	}
	if parts.Has(HasPETH) {
		p.Offset = be.Uint32(b)
		p.Total = be.Uint32(b[4:])
		p.Number = be.Uint32(b[8:])
		b = b[PETHLen:]
	}
	if parts.Has(HasRETH) {
		p.Addr = be.Uint64(b)
		p.Key = verbs.RemoteKey(be.Uint32(b[8:]))
		p.Length = be.Uint32(b[12:])
		b = b[RETHLen:]
	}
	if parts.Has(HasAtomicETH) {
		p.Addr, p.Key = be.Uint64(b), verbs.RemoteKey(be.Uint32(b[8:]))
		p.SwapAdd, p.Compare = be.Uint64(b[12:]), be.Uint64(b[20:])
	}
	if parts.Has(HasAETH) {
		p.Syndrome = Syndrome(b[0])
		p.MSN = be.Uint32(b) & Mask24
		b = b[AETHLen:]
	}
	switch {
	case parts.Has(HasAtomicAckETH):
		p.Original = be.Uint64(b)
	case parts.Has(HasSACKETH):
		p.Answers, p.Echo = Answers(b[0]), PSN(be.Uint32(b)&Mask24)
	case parts.Has(HasImmDt):
		p.Imm = be.Uint32(b)
	case parts.Has(HasIETH):
		p.Key = verbs.RemoteKey(be.Uint32(b))
	}
}

// Put writes p's headers, payload and padding at the start of b, and returns
// their length, or zero if a page of the payload faults. The P_Key is always the default.
func (p *Packet) Put(b, payload []byte, memo *checksum.Memo) int {
	size := len(payload)
	pad, start := -size&3, p.Opcode.HeaderLen()
	bth := (*[BTHLen]byte)(b)
	bth[0], bth[1] = byte(p.Opcode), byte(pad<<padShift)|bit(p.Solicited, solicitedBit)
	be.PutUint16(bth[2:], DefaultPKey)
	put24(bth[4:], bit(p.Opcode == CNP, becnBit), uint32(p.DestQP))
	put24(bth[8:], bit(p.AckReq, ackReqBit)|bit(p.Resent, resentBit), uint32(p.PSN))
	extensions := b[BTHLen:start]
	if p.Tag != 0 {
		b[8] |= taggedBit
		be.PutUint64(b[BTHLen:], uint64(p.Tag))
		start += TagETHLen
		extensions = b[BTHLen+TagETHLen : start]
	}
	if len(extensions) > 0 {
		p.putExtensions(p.Opcode.Parts(), extensions)
	}
	if !memo.Copy(checksum.IEEE, b[start:], payload) {
		return 0
	}
	clear(b[start+size:][:pad])
	return start + size + pad
}

func (p *Packet) putExtensions(parts Parts, b []byte) {
	if parts.Has(HasDETH) {
		be.PutUint32(b, p.QKey)
		put24(b[4:], 0, uint32(p.SrcQP))
		b = b[DETHLen:]
	}
	if parts.Has(HasPETH) {
		be.PutUint32(b, p.Offset)
		be.PutUint32(b[4:], p.Total)
		be.PutUint32(b[8:], p.Number)
		b = b[PETHLen:]
	}
	if parts.Has(HasRETH | HasAtomicETH) {
		be.PutUint64(b, p.Addr)
		be.PutUint32(b[8:], uint32(p.Key))
	}
	if parts.Has(HasRETH) {
		be.PutUint32(b[12:], p.Length)
		b = b[RETHLen:]
	}
	if parts.Has(HasAETH) {
		put24(b, byte(p.Syndrome), p.MSN)
		b = b[AETHLen:]
	}
	switch {
	case parts.Has(HasAtomicETH):
		be.PutUint64(b[12:], p.SwapAdd)
		be.PutUint64(b[20:], p.Compare)
	case parts.Has(HasAtomicAckETH):
		be.PutUint64(b, p.Original)
	case parts.Has(HasSACKETH):
		put24(b, byte(p.Answers), uint32(p.Echo))
	case parts.Has(HasImmDt):
		be.PutUint32(b, p.Imm)
	case parts.Has(HasIETH):
		be.PutUint32(b, uint32(p.Key))
	case parts.Has(HasCNP):
		clear(b)
	}
}

// put24 writes a byte and the low 24 bits of v.
func put24(b []byte, top byte, v uint32) { be.PutUint32(b, uint32(top)<<24|v&Mask24) }

func bit(set bool, mask byte) byte {
	if set {
		return mask
	}
	return 0
}
