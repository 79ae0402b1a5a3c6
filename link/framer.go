package link

import (
	"github.com/taprdma/taprdma/internal/base/inet"
	"github.com/taprdma/taprdma/link/internal/arena"
	"github.com/taprdma/taprdma/link/internal/cable"
	"github.com/taprdma/taprdma/link/internal/carrier"
	"github.com/taprdma/taprdma/link/internal/lldp"
	"github.com/taprdma/taprdma/link/internal/llr"
	"github.com/taprdma/taprdma/link/internal/macctl"
	"github.com/taprdma/taprdma/link/internal/pcs"
)

// controlRoom holds a pause frame and a few CtlOS. More go in the next carrier.
const controlRoom = carrier.FrameOverhead + macctl.Len + 4*carrier.HeadLen

// maxCarrierFrames bounds the work on one carrier, which lost frames never fill.
const maxCarrierFrames = 4 * maxBurst

// A framer builds one wire frame: an LLDP frame, another plain frame, or a carrier.
type framer struct {
	*transmitter
	now      Time
	wire     ReservingWire // or nil, to build in the arena
	reserved bool          // out lies in the wire's memory
	out      cable.Frame
	records  carrier.Builder
	train    train
	steps    int   // toward maxCarrierFrames
	batchEnd Time  // on a shaped link, a carrier holds line time up to here
	class    Class // of the burst being pulled
	modelLen int   // length of the latest frame, which may lead a run; zero if the cable has damaged it
	// If retained, LLR's replay buffer points into out, up to the frame numbered lastRetained.
	retained     bool
	lastRetained pcs.Seq
}

// build fills out, and reports whether anything is left of it after the cable's faults.
func (f *framer) build(pending ClassSet) bool {
	switch {
	case f.lldp.advertDue:
		f.buildAdvert()
	case f.session.terms.carriers:
		f.buildCarrier(pending)
	default:
		f.buildPlain(pending)
	}
	if !f.reserved && f.out.Relayed == nil {
		f.arena.Commit(len(f.out.Bytes))
	}
	return f.out.Bytes != nil
}

// reserve returns n bytes for a wire frame that holds the client's frames.
func (f *framer) reserve(n int) []byte {
	if f.wire != nil {
		if room := f.wire.Reserve(n); room != nil {
			f.reserved = true
			return room
		}
	}
	return f.arena.Reserve(n)
}

func (f *framer) buildAdvert() {
	advert := f.lldp.advert()
	buf := f.arena.Reserve(lldp.MaxLen)
	f.sendPlain(LLDPFrame, inet.Pad(buf, len(advert.Append(buf[:0]))))
	f.lldp.advertSent(f.lineFree(f.now))
}

func (f *framer) buildPlain(pending ClassSet) {
	s := f.session
	pauseDue := s.pfc.frameDue() <= f.now
	if !pauseDue && f.buildTrain(s.sendable(pending)) {
		return
	}
	buf := f.reserve(f.set.fullFrame)
	if pauseDue {
		f.sendPlain(PauseFrame, s.pfc.takeFrame(f.now, buf))
	} else if _, frame := f.egress.pull(f.now, s.sendable(pending), buf); frame != nil {
		f.sendPlain(DataFrame, frame)
	}
	f.memo.Forget()
}

// sendPlain sends a frame with no FCS, so one that is damaged is dropped here in the receiver's stead.
func (f *framer) sendPlain(kind FaultTarget, frame []byte) {
	f.captureFrame(f.now, Sent, frame)
	if f.serialize(kind, frame).Effect == cable.Intact {
		f.out = cable.Frame{Bytes: frame, Plain: true}
	}
}

// buildCarrier packs whatever is ready; it never waits for more.
func (f *framer) buildCarrier(pending ClassSet) {
	s := f.session
	withData := s.hasData(pending)
	size := s.carrierLimit()
	if f.set.virtual {
		// A carrier arrives with its last bit, so what is urgent travels alone.
		urgent := s.llr.rx.Urgent() || s.pfc.frameDue() <= f.now
		withData = withData && !urgent
		size = carrier.HeaderLen + controlRoom
		if withData {
			size = min(carrierLenFor(f.set.fullFrame)+controlRoom, s.terms.maxCarrier)
		}
		if !f.cable.MayCorrupt() {
			f.out.Flags = carrier.Unchecked
		}
	}
	f.records.Begin(f.carrierRoom(withData, size), f.out.Flags)
	f.records.Memo = f.memo
	f.batchEnd = max(f.now, f.cable.FreeAt().Add(realBatch))
	f.addControl(withData)
	if withData {
		f.addFrames()
	}
	if !f.records.Empty() {
		f.out.Bytes = f.records.Bytes()
		f.out.Sum = f.records.Sum()
	} else if f.out.Relayed != nil {
		f.out.Relayed.Free()
	}
}

// carrierRoom returns where to build a carrier of up to size bytes.
func (f *framer) carrierRoom(withData bool, size int) []byte {
	if !withData {
		return f.arena.Reserve(size)
	}
	return f.reserve(size)
}

// addControl begins a carrier with the control messages that wait, in the standard's order.
func (f *framer) addControl(withData bool) {
	s := f.session
	reports := f.carriesReports(withData)
	f.out.HasAck = s.llr.ackWaits() && (reports || f.set.virtual)
	if echo, owed := s.llr.rx.TakeEcho(); owed {
		f.addCtlOS(LLRInitEcho, echo)
	}
	if s.llr.tx.InitDue() <= f.now {
		f.addCtlOS(LLRInit, s.llr.tx.TakeInit(f.now))
	}
	if s.pfc.frameDue() <= f.now {
		f.addPause()
	}
	if reports {
		f.addReports()
	}
}

// carriesReports reports whether the carrier takes the reports that are owed: LLR's ACK or NACK, and CBFC's CF_Updates.
// In virtual time they wait until they are due. In real time they are piggybacked on any carrier,
// but on an unshaped link those with data take them only once in realReportRest.
func (f *framer) carriesReports(withData bool) bool {
	switch s := f.session; {
	case f.now >= s.reports.at || s.llr.rx.Urgent():
		return true
	case f.set.virtual:
		return false
	default:
		return !withData || f.set.rate > 0 || f.now >= s.reports.restUntil
	}
}

func (f *framer) addPause() {
	frame := f.session.pfc.takeFrame(f.now, f.records.Space(macctl.Len))
	outcome := f.serialize(PauseFrame, frame)
	f.addRecord(frame, carrier.OwnClass, pcs.Ineligible, false, outcome)
	if outcome.Effect == cable.Intact {
		f.session.reports.delivered()
	} else if !f.set.virtual {
		f.session.reports.lost(f.now) // no refresh or expiry would repair it
	}
}

func (f *framer) addReports() {
	s := f.session
	if ack, owed := s.llr.rx.TakeAck(); owed && ack.Type() == pcs.Nack {
		f.addCtlOS(LLRNack, ack)
	} else if owed {
		f.addCtlOS(LLRAck, ack)
	}
	for s.cbfc.on() && s.cbfc.rx.Owed() {
		if f.records.Room() < carrier.HeadLen {
			return
		}
		f.addCtlOS(CFUpdate, s.cbfc.rx.TakeCF())
	}
	s.reports.at = Never
	s.reports.restUntil = f.now.Add(realReportRest)
}

func (f *framer) addCtlOS(kind FaultTarget, c pcs.CtlOS) {
	if f.recordCapture != nil {
		f.captureCtlOS(c)
	}
	f.count.WireBytes += pcs.CtlOSLen
	effect := f.cable.SendCtlOS(cable.Kind(kind)).Effect
	if effect != cable.Lost {
		f.records.AddCtlOS(c, effect != cable.Intact)
	}
	if effect == cable.Intact {
		f.session.reports.delivered()
	} else if kind == LLRAck || kind == CFUpdate {
		f.session.reports.lost(f.now)
	}
}

// addFrames fills the carrier: with one frame in virtual time, and on a shaped link with line time up to batchEnd.
func (f *framer) addFrames() {
	before := len(f.records.Bytes())
	for f.frameFits() && f.addNext() {
		f.session.probe.stop()
		f.steps++
		if f.set.virtual || f.batchOver() {
			break
		}
	}
	f.out.HasData = len(f.records.Bytes()) > before
	f.retain()
}

// retain keeps the carrier's memory for as long as LLR may replay from it.
func (f *framer) retain() {
	switch {
	case !f.retained:
	case f.reserved:
		f.session.llr.tx.ReleaseAfter(f.lastRetained, f.wire.Hold())
	default:
		f.session.llr.tx.ReleaseAfter(f.lastRetained, f.arena.Hold())
	}
}

func (f *framer) frameFits() bool { return f.records.Room() >= carrier.FrameOverhead+f.set.fullFrame }

func (f *framer) batchOver() bool {
	return f.steps >= maxCarrierFrames || f.cable.FreeAt() > f.batchEnd
}

// addNext appends a replayed frame, a CC_Update or the client's next frames, and reports whether there may be more.
func (f *framer) addNext() bool {
	s, space := f.session, f.records.Space(f.set.fullFrame)
	if s.llr.replaying() {
		f.addReplay(space)
		return true
	}
	if s.ccUpdateReady() {
		f.addNew(carrier.OwnClass, s.cbfc.takeCCUpdate(space))
		return true
	}
	ready := s.sendable(f.client.Pending())
	if ready == 0 {
		return false
	}
	if f.hand != nil && f.relay(ready) {
		return true
	}
	if f.bursts != nil {
		f.class = f.egress.scheduler.pick(ready)
		f.run.MayDefer = f.cable == nil && f.capture == nil
		f.bursts.PullBurst(f.now, f.class, space, f)
		f.run.MayDefer = false
	} else if class, frame := f.egress.pull(f.now, ready, space); frame != nil {
		f.addNew(uint8(class), frame)
	}
	f.memo.Forget()
	return true
}

// Add implements framerun.Sink. It appends the n bytes in the builder's Space.
func (f *framer) Add(n int) []byte {
	f.addNew(uint8(f.class), f.egress.charge(f.now, f.class, f.records.Space(f.set.fullFrame), n))
	f.memo.Forget()
	f.steps++
	return f.nextSpace()
}

// nextSpace returns the place for a burst's next frame if addNext would pull the same class again, and otherwise nil.
func (f *framer) nextSpace() []byte {
	s := f.session
	if !f.frameFits() || f.batchOver() || s.ccUpdateReady() {
		return nil
	}
	if ready := s.sendable(f.client.Pending()); ready == 0 || f.egress.scheduler.pick(ready) != f.class {
		return nil
	}
	return f.records.Space(f.set.fullFrame)
}

func (f *framer) addReplay(space []byte) {
	sender := &f.session.llr.tx
	seq, entry := sender.NextResend()
	frame := copyForReplay(space, entry)
	outcome := f.serialize(kindOf(entry.Class), frame)
	entry.Poisoned = entry.Poisoned || outcome.Effect == cable.Poisoned
	f.addRecord(frame, entry.Class, pcs.Numbered(seq), entry.Poisoned, outcome)
	sender.Resent(f.lineFree(f.now))
}

// addNew appends the first transmission of a frame that lies in the builder's Space.
func (f *framer) addNew(class uint8, frame []byte) {
	s := f.session
	outcome := f.serialize(kindOf(class), frame)
	poisoned := outcome.Effect == cable.Poisoned
	f.modelLen = 0
	if outcome.Effect == cable.Intact {
		f.modelLen = len(frame)
	}
	preamble := pcs.Ineligible
	switch {
	case s.llr.protects(Class(class)):
		entry := llr.Frame{Bytes: frame, Class: class, Poisoned: poisoned}
		if outcome.Effect != cable.Intact {
			entry.Lease, entry.Bytes = arena.Copy(frame) // the cable is about to spoil the original
		}
		seq := s.llr.tx.Send(f.lineFree(f.now), entry)
		if outcome.Effect == cable.Intact {
			f.retained, f.lastRetained = true, seq
		}
		preamble = pcs.Numbered(seq)
	case class == carrier.OwnClass && outcome.Effect != cable.Intact: // nothing will replay this CC_Update
		s.reports.lost(f.now)
		s.cbfc.scheduleCCUpdate(f.now)
	}
	f.addRecord(frame, class, preamble, poisoned, outcome)
}

func kindOf(class uint8) FaultTarget {
	if class == carrier.OwnClass {
		return CCUpdate
	}
	return DataFrame
}

// serialize counts a frame, and asks the cable what becomes of it.
func (f *framer) serialize(kind FaultTarget, frame []byte) cable.Outcome {
	f.count.WireBytes += uint64(inet.LineBytes(len(frame)))
	return f.cable.SendFrame(cable.Kind(kind), len(frame))
}

// addRecord appends a frame as the cable leaves it.
func (f *framer) addRecord(frame []byte, class uint8, preamble pcs.Preamble, poisoned bool, outcome cable.Outcome) {
	if f.capture != nil {
		f.captureSent(frame, class, preamble, poisoned)
	}
	if outcome.Effect == cable.Lost {
		return
	}
	corrupted := outcome.Effect == cable.Corrupted
	bit := outcome.Bit - 8*inet.PreambleLen // negative in the preamble
	body := f.records.AddFrame(len(frame), class, preamble, poisoned, corrupted && bit < 0)
	if corrupted && bit >= 0 {
		body[bit/8] ^= 1 << (bit % 8)
	}
}
