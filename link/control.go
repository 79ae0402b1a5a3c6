package link

import (
	"github.com/taprdma/taprdma/link/internal/carrier"
	"github.com/taprdma/taprdma/link/internal/macctl"
	"github.com/taprdma/taprdma/link/internal/pcs"
)

// A real link repeats its ACK and CF_Updates without end, which costs it
// nothing and heals any loss. Here each repeat is an event or a system call, so
// a port leaves out those that would tell the peer nothing new: it reports what
// has changed, and repeats itself only after its cable has destroyed a report.

// controlDue returns when a CtlOS or pause frame needs a wire frame of its own, or Never.
func (p *Port) controlDue() Time {
	if p.llrRx.Urgent() {
		return 0
	}
	return min(p.reportAt, p.llrTx.InitDue(), p.pauseDue())
}

func (p *Port) pauseDue() Time {
	if p.guard == nil {
		return Never
	}
	return p.guard.Due()
}

func (p *Port) ackWaits() bool { return p.llrRx.AckOwed() || p.llrRx.Urgent() }

// report notes that an ACK or CF_Update is owed.
func (p *Port) report(now Time, urgent bool) {
	if urgent {
		p.reportAt = min(p.reportAt, now)
	} else if p.reportAt == Never {
		p.reportAt = now.Add(p.set.ackDelay)
	}
}

// addControl begins a carrier with the control messages that wait, in the standard's order.
func (p *Port) addControl(now Time, b *carrier.Builder) {
	if echo, owed := p.llrRx.TakeEcho(); owed {
		p.addCtlOS(now, b, LLRInitEcho, echo)
	}
	if p.llrTx.InitDue() <= now {
		p.addCtlOS(now, b, LLRInit, p.llrTx.TakeInit(now))
	}
	if p.pauseDue() <= now {
		frame := p.takePause(now, b.Space(macctl.Len))
		verdict := p.sendFrame(now, PauseFrame, frame)
		addFrame(b, frame, carrier.OwnClass, pcs.Ineligible, verdict.fate == poisoned, verdict)
		if verdict.fate == intact {
			p.unheardSince = Never
		} else if !p.set.virtual {
			p.unheard(now) // no refresh or expiry would repair it
		}
	}
	// In real time reports ride on any carrier. In virtual time they keep their spacing.
	if p.set.virtual && now < p.reportAt && !p.llrRx.Urgent() {
		return
	}
	if ack, owed := p.llrRx.TakeAck(); owed && ack.Type() == pcs.Nack {
		p.addCtlOS(now, b, LLRNack, ack)
	} else if owed {
		p.addCtlOS(now, b, LLRAck, ack)
	}
	for p.lender != nil && p.lender.Owed() {
		if b.Room() < carrier.HeadLen {
			return
		}
		p.addCtlOS(now, b, CFUpdate, p.lender.TakeCF())
	}
	p.reportAt = Never
}

func (p *Port) addCtlOS(now Time, b *carrier.Builder, kind FaultTarget, c pcs.CtlOS) {
	p.occupy(pcs.CtlOSLen)
	fate := p.judge(kind, pcs.CtlOSLen).fate
	if fate != lost {
		b.AddCtlOS(c, fate != intact)
	}
	switch {
	case fate == intact:
		p.unheardSince = Never
	case kind == LLRAck || kind == CFUpdate:
		p.unheard(now)
	}
}

// unheard schedules the repeat of a report that the cable destroyed.
func (p *Port) unheard(now Time) {
	if p.unheardSince == Never || now.Sub(p.lastUnheard) > p.timing.giveUp/16 {
		p.unheardSince = now
	}
	p.lastUnheard = now
	wait := min(max(p.set.ackDelay, now.Sub(p.unheardSince)/8), p.timing.giveUp/256)
	p.repeatAt = min(p.repeatAt, now.Add(wait))
}

// repeatReports makes the port state again all that the peer must know.
func (p *Port) repeatReports(now Time) {
	p.repeatAt = Never
	p.llrRx.RepeatAck()
	if p.lender != nil {
		p.lender.Repeat()
	}
	if p.llrRx.AckOwed() || p.lender != nil {
		p.report(now, true)
	}
	if p.guard != nil && !p.set.virtual {
		p.guard.Repeat()
	}
}

// repeatAll is for when anything at all may have been lost.
func (p *Port) repeatAll(now Time) {
	p.repeatReports(now)
	if p.guard != nil {
		p.guard.Repeat()
	}
	if p.credits != nil && p.credits.InUse() > 0 {
		p.startAudit(now)
	}
}

// takePause writes the PFC or PAUSE frame that is due.
func (p *Port) takePause(now Time, buf []byte) []byte {
	priorities, begun := p.guard.Take(now)
	p.count.Pauses += uint64(begun)
	if p.wholeLink {
		return macctl.PutPause(buf, p.set.mac, priorities.Quanta[0])
	}
	return macctl.PutPFC(buf, p.set.mac, priorities)
}
