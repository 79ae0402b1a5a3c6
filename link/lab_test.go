package link_test

import (
	"time"

	"github.com/taprdma/taprdma/internal/base/clock"
	"github.com/taprdma/taprdma/link"
)

// A host is a queue on a Pipe, as in real time, but under a clock that the test moves.
type host struct {
	*link.Queue
	wire    link.Wire
	stopped bool
	lose    func() bool        // says whether the wire loses the next write
	room    link.ReservingWire // if not nil, where the port builds its frames
	hurried bool               // each round of transmitting starts with TransmitAnswer
	got     []int
}

type lab struct {
	t    tb
	now  link.Time
	late time.Duration // how long after a deadline the hosts wake
	a, b *host
	sent int
}

func newLab(t tb, cfg link.Config) *lab {
	wa, wb := link.Pipe()
	return &lab{t: t, a: newHost(t, cfg, wa), b: newHost(t, cfg, wb)}
}

func upLab(t tb, cfg link.Config) *lab {
	l := newLab(t, cfg)
	l.run(100 * time.Millisecond)
	want(t, "up", l.a.Status().Up && l.b.Status().Up, true)
	return l
}

func newHost(t tb, cfg link.Config, wire link.Wire) *host {
	q, err := link.NewQueue(cfg, wire.Info())
	must(t, err)
	h := &host{Queue: q, wire: wire}
	q.OnReceive = func(_ link.Time, frame []byte) { h.got = append(h.got, numberOf(frame)) }
	return h
}

func (h *host) poll(t tb, now link.Time) (moved bool) {
	for !h.stopped {
		in, err := h.wire.ReadFrame()
		must(t, err)
		if in != nil {
			h.Receive(now, in)
		}
		first := h.TransmitIn
		if h.hurried {
			first = h.TransmitAnswer
		}
		for out, reserved := first(now, h.room); out != nil; out, reserved = h.TransmitIn(now, h.room) {
			switch moved = true; {
			case h.lose != nil && h.lose():
			case reserved:
				must(t, h.room.Commit(len(out)))
			default:
				must(t, h.wire.WriteFrame(out))
			}
		}
		if in == nil {
			break
		}
	}
	return moved
}

func (l *lab) run(d time.Duration) {
	l.t.Helper()
	end := l.now.Add(clock.FromStd(d))
	for range 1_000_000 {
		for moved := true; moved; {
			moved = l.a.poll(l.t, l.now)
			moved = l.b.poll(l.t, l.now) || moved
		}
		if l.now == end {
			return
		}
		next := end
		for _, h := range []*host{l.a, l.b} {
			if !h.stopped {
				next = min(next, h.Deadline().Add(clock.FromStd(l.late)))
			}
		}
		l.now = next
	}
	l.t.Fatalf("the ports spin without letting time pass")
}

func (l *lab) send(count, size int) {
	for range count {
		must(l.t, l.a.Send(numbered(l.sent, size)))
		l.sent++
	}
}
