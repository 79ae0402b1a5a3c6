package link

// A host acknowledges a small message before its program may see it, so all the work
// on that ACK delays the program's reply. This file is the short way through the transmitter.

// TransmitAnswer is TransmitIn for an owner that has just called Receive, and is in a hurry. Where they may,
// the client's frames leave at once, with no timer run and no report taken along. So Transmit is still owed: see [Port.AllSent].
func (p *Port) TransmitAnswer(now Time, wire ReservingWire) (frame []byte, reserved bool) {
	if p.run != nil {
		p.run.RunDeferred()
	}
	if ready := p.session.sendable(p.client.Pending()); ready != 0 && p.onlyClientWaits(now) {
		p.now = now
		f := &p.tx.framer
		*f = framer{transmitter: &p.tx, now: now, wire: wire}
		if f.buildAnswer(ready) {
			return p.tx.finish(&f.out), f.reserved
		}
	}
	return p.TransmitIn(now, wire)
}

// onlyClientWaits reports whether a carrier would go straight to the wire, and no control message is due.
// A replay needs no look, as no class that LLR protects is sendable during one.
func (p *Port) onlyClientWaits(now Time) bool {
	direct := p.cable == nil && !p.set.virtual && p.lldp.carrying() && p.session.window.Open()
	return direct && now < p.session.controlDue()
}

// buildAnswer is build for such a carrier, which most likely holds one frame.
func (f *framer) buildAnswer(ready ClassSet) bool {
	f.records.Begin(f.reserve(f.session.terms.maxCarrier), 0)
	f.records.Memo = f.memo
	class, frame := f.egress.pull(f.now, ready, f.records.Space(f.set.fullFrame))
	if frame == nil {
		f.memo.Forget()
		return false
	}
	f.addNew(uint8(class), frame)
	f.memo.Forget()
	f.session.probe.stop()
	if f.client.Pending() == 0 {
		f.retain()
	} else {
		f.addFrames()
	}
	f.out.Bytes, f.out.Sum = f.records.Bytes(), f.records.Sum()
	f.out.HasData, f.out.Due = true, f.now
	if !f.reserved {
		f.arena.Commit(len(f.out.Bytes))
	}
	return true
}
