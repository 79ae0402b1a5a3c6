package header

import (
	"github.com/taprdma/taprdma/internal/base/checksum"
	"github.com/taprdma/taprdma/internal/base/framerun"
)

// Where the fields lie that vary within a run of Selective packets.
const (
	// In the BTH, whose last word holds both.
	PSNAt     = 8
	AckReqBit = ackReqBit
	// From the start of the PETH, which a WRITE's RETH follows.
	OffsetAt = 0
	NumberAt = 8
	AddrAt   = PETHLen
)

// PETHAt returns where the PETH starts in a Selective packet.
func PETHAt(packet []byte) int {
	if packet[PSNAt]&taggedBit != 0 {
		return BTHLen + TagETHLen
	}
	return BTHLen
}

// Layout describes frames that are as model, which has its IP header at ip, its BTH at bth, and so much payload.
func (c *ICRC) Layout(model []byte, ip, bth, payload int) framerun.Layout {
	pad := int(model[bth+1] >> padShift & 3)
	unchanging := c.mask(model[ip:bth+BTHLen], bth-ip)[:bth-ip+PSNAt]
	return framerun.Layout{
		Headers: len(model) - ICRCLen - pad - payload,
		CRC:     checksum.IEEE,
		Seed:    checksum.IEEE.Update(afterOnes, unchanging),
		From:    bth + PSNAt,
	}
}
