package engine

import "github.com/taprdma/taprdma/internal/base/clock"

// sendsOnlyAcks is for a step that has read so many bytes for a caller, who may be about to reply.
// It sends the ACK that must precede a completion, and reports whether the port's own reports
// and its deadline are left to the next step or post.
func (r *realTime) sendsOnlyAcks(now clock.Time, bytes int) bool {
	b := &r.ports[0]
	small := bytes > 0 && bytes <= smallFrame
	if !small || len(r.ports) > 1 || b.full == nil || !r.mayPutOff(now) {
		return false
	}
	if b.full.AllSent() {
		return true
	}
	frame, reserved := b.full.TransmitAnswer(now, b.reserving)
	if frame == nil {
		return false
	}
	if err := b.send(frame, reserved); err != nil {
		r.fail(b, err)
		return false
	}
	return b.full.AllSent()
}

// mayPutOff reports whether nothing is due or held, a whole step has just run, and someone is sure to run the next.
func (r *realTime) mayPutOff(now clock.Time) bool {
	comesBack := r.standingBy && !r.sleeping
	due := now >= r.Timers.Next() || r.holding.held
	return comesBack && !due && now.Sub(r.servedAt) < maxHold
}
