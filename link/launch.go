package link

import (
	"github.com/taprdma/taprdma/link/internal/arena"
	"github.com/taprdma/taprdma/link/internal/carrier"
	"github.com/taprdma/taprdma/link/internal/ether"
	"github.com/taprdma/taprdma/link/internal/lldp"
	"github.com/taprdma/taprdma/link/internal/llr"
	"github.com/taprdma/taprdma/link/internal/macctl"
	"github.com/taprdma/taprdma/link/internal/pcs"
)

// controlRoom holds a pause frame and a few CtlOS. More go in the next carrier.
const controlRoom = carrier.FrameOverhead + macctl.Len + 4*carrier.HeadLen

// maxCarrierFrames bounds the work on one carrier, which lost frames never fill.
const maxCarrierFrames = 4 * maxBurst

func (p *Port) launchAdvert(now Time) {
	advert := p.advert()
	buf := p.line.arena.Reserve(lldp.MaxLen)
	p.count.LLDPSent++
	p.sendPlain(now, LLDPFrame, ether.Pad(buf, len(advert.Append(buf[:0]))))
	p.advertSent(max(now, p.line.freeAt))
}

func (p *Port) launchPlain(now Time, pending ClassSet) {
	buf := p.line.arena.Reserve(p.set.fullFrame)
	if p.pauseDue() <= now {
		p.sendPlain(now, PauseFrame, p.takePause(now, buf))
	} else if _, frame := p.pull(now, p.sendable(pending), buf); frame != nil {
		p.sendPlain(now, DataFrame, frame)
	}
	p.memo.Forget()
}

// sendPlain sends a frame with no FCS, so one that is damaged is dropped here in the receiver's stead.
func (p *Port) sendPlain(now Time, kind FaultTarget, frame []byte) {
	p.captureFrame(now, Sent, frame)
	p.occupy(ether.LineBytes(len(frame)))
	if p.judge(kind, ether.PreambleLen+len(frame)+ether.FCSLen).fate == intact {
		p.dispatch(parcel{bytes: frame, plain: true})
	}
}

// launchCarrier packs whatever is ready; it never waits for more.
func (p *Port) launchCarrier(now Time, pending ClassSet) {
	hasData := p.hasData(pending)
	size, flags := p.maxCarrier, carrier.Flags(0)
	if p.set.virtual {
		// A carrier arrives with its last bit, so what is urgent travels alone.
		hasData = hasData && !p.llrRx.Urgent() && p.pauseDue() > now
		size = carrier.HeaderLen + controlRoom
		if hasData {
			size = min(carrierLenFor(p.set.fullFrame)+controlRoom, p.maxCarrier)
		}
		if !p.cable.damages() {
			flags = carrier.Unchecked
		}
	}
	var b carrier.Builder
	relayed, space := p.carrierSpace(hasData, size)
	b.Begin(space, flags)
	b.Memo = p.memo
	batchEnd := max(now, p.line.freeAt.Add(realBatch))
	hasAck := p.ackWaits()
	p.addControl(now, &b)

	before, frames := len(b.Bytes()), 0
	for hasData && b.Room() >= carrier.FrameOverhead+p.set.fullFrame && p.addNext(now, &b) {
		if frames++; p.set.virtual || p.line.freeAt > batchEnd || frames == maxCarrierFrames {
			break
		}
	}
	if frames > 0 {
		p.probe.progress()
	}
	if b.Empty() {
		if relayed != nil {
			relayed.Free()
		}
		return
	}
	p.dispatch(parcel{bytes: b.Bytes(), relayed: relayed, sum: b.Sum(), flags: flags, hasAck: hasAck, hasData: len(b.Bytes()) > before})
}

// addNext appends a replayed frame, a CC_Update or a client's frame, and reports whether there may be more.
func (p *Port) addNext(now Time, b *carrier.Builder) bool {
	space := b.Space(p.set.fullFrame)
	if p.llrTx.State() == llr.Replay {
		seq, f := p.llrTx.NextResend()
		frame := space[:copy(space, f.Bytes)]
		verdict := p.sendFrame(now, kindOf(f.Class), frame)
		f.Poisoned = f.Poisoned || verdict.fate == poisoned
		addFrame(b, frame, f.Class, pcs.Numbered(seq), f.Poisoned, verdict)
		p.llrTx.Resent(max(now, p.line.freeAt))
		return true
	}
	if p.auditReady() {
		p.addNew(now, b, carrier.OwnClass, p.takeAudit(space))
		return true
	}
	ready := p.sendable(p.client.Pending())
	if ready == 0 {
		return false
	}
	if class, frame := p.pull(now, ready, space); frame != nil {
		p.addNew(now, b, uint8(class), frame)
	}
	p.memo.Forget()
	return true
}

// addNew appends the first transmission of a frame that lies in the builder's Space.
func (p *Port) addNew(now Time, b *carrier.Builder, class uint8, frame []byte) {
	verdict := p.sendFrame(now, kindOf(class), frame)
	preamble := pcs.Ineligible
	if p.llrTx.State() == llr.Advance && !p.set.ineligible.Has(Class(class)) {
		kept := llr.Frame{Bytes: frame, Class: class, Poisoned: verdict.fate == poisoned}
		if verdict.fate == intact {
			kept.Block = p.line.arena.Hold()
		} else {
			kept.Block, kept.Bytes = arena.Copy(frame) // the cable is about to spoil the original
		}
		preamble = pcs.Numbered(p.llrTx.Send(max(now, p.line.freeAt), kept))
	} else if verdict.fate == lost || verdict.fate == damaged {
		p.lostForGood(now, class)
	}
	addFrame(b, frame, class, preamble, verdict.fate == poisoned, verdict)
}

func kindOf(class uint8) FaultTarget {
	if class == carrier.OwnClass {
		return CCUpdate
	}
	return DataFrame
}

// sendFrame spends the line's time on a frame, and asks the cable what becomes of it.
func (p *Port) sendFrame(now Time, kind FaultTarget, frame []byte) verdict {
	p.captureFrame(now, Sent, frame)
	p.occupy(ether.LineBytes(len(frame)))
	return p.judge(kind, ether.PreambleLen+len(frame)+ether.FCSLen)
}

// addFrame appends a frame as the cable leaves it.
func addFrame(b *carrier.Builder, frame []byte, class uint8, preamble pcs.Preamble, poison bool, v verdict) {
	if v.fate == lost {
		return
	}
	bit := v.bit - 8*ether.PreambleLen
	body := b.AddFrame(len(frame), class, preamble, poison, v.fate == damaged && bit < 0)
	if v.fate == damaged && bit >= 0 {
		body[bit/8] ^= 1 << (bit % 8)
	}
}

func (p *Port) captureFrame(now Time, dir Direction, frame []byte) {
	if p.capture != nil {
		p.capture(now, dir, frame)
	}
}
