package link_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/taprdma/taprdma/link"
)

func TestAnAnswerLeavesTheReportsForLater(t *testing.T) {
	l := upLab(t, link.Config{})
	l.b.stopped = true
	l.send(1, 100)
	l.run(0)
	l.b.hear(t, l.now)
	must(t, l.b.Send(numbered(0, 100)))
	must(t, l.b.Send(numbered(1, 100)))
	acks := l.b.Counters().LLR.TxAck

	out, _ := l.b.TransmitAnswer(l.now, nil)
	l.a.Receive(l.now, out)
	wantSequence(t, l.a.got, 2)
	want(t, "all sent", l.b.AllSent(), true)
	want(t, "ACKs in the answer", l.b.Counters().LLR.TxAck-acks, 0)

	l.b.stopped = false
	l.run(100 * time.Millisecond)
	want(t, "ACKs afterwards", l.b.Counters().LLR.TxAck-acks, 1)
	want(t, "replays", l.a.Counters().LLR.TxReplay, 0)
}

func TestAnswersKeepTheLinksPromises(t *testing.T) {
	for _, c := range []struct {
		name string
		cfg  link.Config
		lose bool
	}{
		{"a wire that loses carriers", link.Config{}, true},
		{"a cable that loses frames", link.Config{Faults: link.Faults{Loss: 0.05}}, false},
		{"credits", link.Config{Features: link.CBFC}, false},
		{"pauses", link.Config{Features: link.PFC}, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			for seed := range uint64(2) {
				l := upLab(t, c.cfg)
				rng := rand.New(rand.NewPCG(seed, 0))
				l.a.hurried, l.b.hurried = true, true
				wire := &tightWire{ReservingWire: l.a.wire.(link.ReservingWire)}
				if c.lose {
					lose := func() bool { return rng.IntN(8) == 0 }
					l.a.lose, l.b.lose = lose, lose
				} else {
					l.a.room = wire // which loses nothing that it has given room for
				}

				l.b.OnReceive = nil // so that its buffer fills
				for range 2000 {
					l.send(1+rng.IntN(3), 100+rng.IntN(fullFrame-100))
					l.run(20 * time.Microsecond)
				}
				want(t, "held back", l.a.Unsent(link.ClassData) > 0, true)
				for range 300 {
					for frame := l.b.Next(l.now, link.ClassData); frame != nil; frame = l.b.Next(l.now, link.ClassData) {
						want(t, "intact", string(frame) == string(numbered(numberOf(frame), len(frame))), true)
						l.b.got = append(l.b.got, numberOf(frame))
					}
					l.run(10 * time.Millisecond)
				}
				wantSequence(t, l.b.got, l.sent)
				want(t, "leases left", wire.leases, 0)
			}
		})
	}
}

// hear has h take what its wire holds, and send nothing.
func (h *host) hear(t tb, now link.Time) {
	for {
		in, err := h.wire.ReadFrame()
		if must(t, err); in == nil {
			return
		}
		h.Receive(now, in)
	}
}

func TestAnAnswerGivesWayToWhatTheLinkMustDo(t *testing.T) {
	loseOneCarrier := func(l *lab) {
		l.a.lose = func() bool { return true }
		l.send(1, 100)
		l.a.poll(l.t, l.now)
		l.a.lose = nil
		l.send(1, 100)
		l.a.poll(l.t, l.now)
	}
	for _, c := range []struct {
		name    string
		cfg     link.Config
		prepare func(l *lab) (answers *host)
	}{
		{"a delay", link.Config{Delay: time.Millisecond}, func(l *lab) *host { return l.a }},
		{"no carriers", link.Config{Features: link.Plain}, func(l *lab) *host { return l.a }},
		{"a full window", link.Config{}, func(l *lab) *host {
			l.b.stopped = true
			for l.a.Unsent(link.ClassData) == 0 {
				l.send(1, 100)
				l.run(time.Microsecond)
			}
			return l.a
		}},
		{"a NACK", link.Config{}, func(l *lab) *host {
			loseOneCarrier(l)
			return l.b
		}},
		{"a replay", link.Config{}, func(l *lab) *host {
			loseOneCarrier(l)
			l.b.poll(l.t, l.now)
			return l.a
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			type outcome struct {
				length   int
				counters link.Counters
			}
			outcomeOf := func(transmit func(*link.Port, link.Time, link.ReservingWire) ([]byte, bool)) outcome {
				l := upLab(t, c.cfg)
				h := c.prepare(l)
				h.hear(t, l.now)
				must(t, h.Send(numbered(0, 100)))
				frame, _ := transmit(h.Port, l.now, nil)
				return outcome{len(frame), h.Counters()}
			}
			want(t, "what is sent", outcomeOf((*link.Port).TransmitAnswer), outcomeOf((*link.Port).TransmitIn))
		})
	}
}
