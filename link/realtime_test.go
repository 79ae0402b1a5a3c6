package link_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/taprdma/taprdma/internal/base/clock"
	"github.com/taprdma/taprdma/link"
)

func TestAStoppedPeerLosesNothing(t *testing.T) {
	for _, features := range []link.Features{link.LLR | link.CBFC, link.PFC, link.None} {
		for _, rate := range []link.Rate{0, link.Gbps} {
			l := upLab(t, link.Config{Features: features, Rate: rate})
			l.b.stopped = true
			for i := range 2000 { // more carriers than the wire's queue holds
				l.a.hurried = i%4 != 0
				l.send(1, 100)
				l.run(100 * time.Microsecond)
			}
			l.send(2000, fullFrame)
			l.run(300 * time.Millisecond)
			l.b.stopped = false
			l.run(200 * time.Millisecond)
			wantSequence(t, l.b.got, l.sent)
			c := l.a.Counters()
			want(t, "wire drops", l.b.wire.Drops(), 0)
			want(t, "replays", c.LLR.TxReplay, 0)
			want(t, "flushes", c.LLR.TxFlushes, 0)
		}
	}
}

func TestRealTimeLossCostsNoLongTimer(t *testing.T) {
	l := upLab(t, link.Config{Faults: link.Faults{Loss: 0.05}})
	for range 2000 {
		l.send(1, 100) // each loss is a tail loss
		l.run(5 * time.Millisecond)
		want(t, "delivered", len(l.b.got), l.sent)
	}
	l.send(5000, fullFrame)
	l.run(50 * time.Millisecond)
	wantSequence(t, l.b.got, l.sent)
	want(t, "replayed", l.a.Counters().LLR.TxReplay > 100, true)
}

func TestPingPongCostsOneWriteEachWay(t *testing.T) {
	l := upLab(t, link.Config{})
	l.b.OnReceive = func(_ link.Time, frame []byte) { must(t, l.b.Send(frame)) }
	a, b := l.a.Counters().WireWrites, l.b.Counters().WireWrites
	for range 5000 {
		l.send(1, 128)
		l.run(10 * time.Microsecond)
	}
	wantSequence(t, l.a.got, 5000)
	want(t, "writes", [2]uint64{l.a.Counters().WireWrites - a, l.b.Counters().WireWrites - b}, [2]uint64{5000, 5000})
}

func TestBulkFramesShareCarriers(t *testing.T) {
	l := upLab(t, link.Config{})
	a, b := l.a.Counters().WireWrites, l.b.Counters().WireWrites
	l.send(3000, fullFrame)
	l.run(time.Millisecond)
	wantSequence(t, l.b.got, 3000)
	if forth, back := l.a.Counters().WireWrites-a, l.b.Counters().WireWrites-b; forth > 220 || back > 60 {
		t.Errorf("3000 frames, at 15 to a carrier, took %d writes and %d back", forth, back)
	}
}

func TestTheRateHoldsDespiteLateWakeUps(t *testing.T) {
	for _, late := range []time.Duration{0, 60 * time.Microsecond, 1500 * time.Microsecond} {
		l := upLab(t, link.Config{Rate: link.Gbps, Delay: 50 * time.Microsecond})
		l.late = late
		l.send(4000, fullFrame)
		l.run(100 * time.Millisecond)
		wantRate(t, l, "waking late by "+late.String())
	}
}

func TestALatePartnerUpgradesTheLink(t *testing.T) {
	l := newLab(t, link.Config{})
	l.b.stopped = true
	l.send(5, 100)
	l.run(200 * time.Millisecond)
	want(t, "held at first", l.a.Unsent(link.ClassData), 5)
	l.run(100 * time.Millisecond)
	want(t, "alone", l.a.Status().String(), "up with none,plain instead of llr,cbfc")
	l.run(20 * time.Second)
	l.b.stopped = false
	l.run(time.Microsecond)
	l.send(5, 100)
	l.run(time.Millisecond)
	wantSequence(t, l.b.got, 10)
	want(t, "together", l.a.Status().String(), "up with llr,cbfc")
}

func TestLostCarriersNeverWedgeTheLink(t *testing.T) {
	for _, features := range []link.Features{link.LLR | link.CBFC, link.CBFC, link.PFC, link.None} {
		for seed := range uint64(5) {
			l := upLab(t, link.Config{Features: features, Buffer: 256 << 10})
			rng := rand.New(rand.NewPCG(seed, 0))
			lose := func() bool { return rng.IntN(4) == 0 }
			l.a.lose, l.b.lose, l.b.OnReceive = lose, lose, nil
			l.send(1000, fullFrame)
			for range 300 {
				l.run(10 * time.Millisecond)
				for frame := l.b.Next(l.now, link.ClassData); frame != nil; frame = l.b.Next(l.now, link.ClassData) {
					l.b.got = append(l.b.got, numberOf(frame))
				}
			}
			want(t, features.String()+": unsent", l.a.Unsent(link.ClassData), 0)
			want(t, "gaps seen", l.b.Counters().CarrierGaps > 0, true)
			if features.Has(link.LLR) {
				wantSequence(t, l.b.got, l.sent)
			}
		}
	}
}

func TestARealTimePauseHoldsUntilXon(t *testing.T) {
	l := upLab(t, link.Config{Features: link.PFC, Rate: 10 * link.Gbps})
	record := l.b.OnReceive
	l.b.OnReceive = nil
	inject(t, l.b.Queue, link.Fault{Do: link.Lose, To: link.PauseFrame})
	l.send(3000, fullFrame)
	l.run(10 * time.Millisecond)
	l.b.stopped = true // so it could send no refresh
	l.run(500 * time.Millisecond)
	want(t, "paused", l.a.Status().Paused, 1<<link.ClassData)

	l.b.stopped, l.b.OnReceive = false, record
	for frame := l.b.Next(l.now, link.ClassData); frame != nil; frame = l.b.Next(l.now, link.ClassData) {
		record(l.now, frame)
	}
	l.run(20 * time.Millisecond)
	wantSequence(t, l.b.got, l.sent)
}

func TestADeadPeerIsGivenUpOnlyAfterSeconds(t *testing.T) {
	for _, features := range []link.Features{link.LLR | link.CBFC, link.None} {
		l := upLab(t, link.Config{Features: features})
		l.b.stopped = true
		l.send(300, fullFrame)
		l.run(4 * time.Second)
		want(t, "up at first", l.a.Status().Up, true)
		l.run(10 * time.Second)
		want(t, "status", l.a.Status().String(), "peer lost")
		l.b.stopped = false
		l.run(time.Millisecond)
		want(t, "status on its return", l.a.Status().String(), "up with "+features.String())
	}
}

func TestAPeerStoppedWithItsAckOnTheLineCausesNoReplay(t *testing.T) {
	l := upLab(t, link.Config{Rate: link.Gbps, Delay: 100 * time.Microsecond})
	l.b.stopped = true
	l.send(3, 100)
	l.run(10 * time.Millisecond)
	l.b.stopped = false
	l.run(time.Microsecond) // it reads all, and says so
	l.b.stopped = true
	l.run(100 * time.Millisecond)
	l.b.stopped = false
	l.run(time.Millisecond)
	wantSequence(t, l.b.got, 3)
	want(t, "replays", l.a.Counters().LLR.TxReplay, 0)
}

func TestAPeerStoppedTwiceCausesNoReplay(t *testing.T) {
	l := upLab(t, link.Config{})
	l.b.stopped = true
	l.send(3, 100)
	l.run(10 * time.Millisecond) // the replay timer runs out, and waits
	l.b.stopped = false
	l.b.poll(t, l.now)
	l.now = l.now.Add(clock.Millisecond)
	l.b.poll(t, l.now)
	l.b.stopped = true
	l.send(1, 100) // before the ACK is read
	for out := l.a.Transmit(l.now); out != nil; out = l.a.Transmit(l.now) {
		must(t, l.a.wire.WriteFrame(out))
	}
	l.run(100 * time.Millisecond)
	l.b.stopped = false
	l.run(time.Millisecond)
	wantSequence(t, l.b.got, 4)
	want(t, "replays", l.a.Counters().LLR.TxReplay, 0)
}

func TestIneligibleTrafficDoesNotPutOffAReplay(t *testing.T) {
	l := upLab(t, link.Config{Classes: map[link.Class]link.ClassConfig{link.ClassData: {Ineligible: true}}})
	must(t, l.a.Inject(link.Fault{Do: link.Lose, To: link.DataFrame}))
	const lost = 1 << 20
	eligible := numbered(lost, 100)
	eligible[15] = 0 // another class
	must(t, l.a.Send(eligible))
	start := l.now
	for !slices.Contains(l.b.got, lost) {
		if l.now.Sub(start) > 20*clock.Millisecond {
			t.Fatalf("the lost frame has not come: %+v", l.a.Counters().LLR)
		}
		l.a.poll(t, l.now)
		l.b.poll(t, l.now)
		l.send(1, 100) // leaves before the peer's answer is read
		for out := l.a.Transmit(l.now); out != nil; out = l.a.Transmit(l.now) {
			must(t, l.a.wire.WriteFrame(out))
		}
		l.now = l.now.Add(50 * clock.Microsecond)
	}
}

func TestTheRateHoldsThoughThePeerIsOftenLate(t *testing.T) {
	l := upLab(t, link.Config{Rate: link.Gbps})
	l.send(4000, fullFrame)
	for range 10 {
		l.b.stopped = true
		l.run(8 * time.Millisecond) // twice the carrier window
		l.b.stopped = false
		l.run(2 * time.Millisecond)
	}
	wantRate(t, l, "with a late peer")
}

// wantRate checks that a link of 1G has been full for 100 ms.
func wantRate(t *testing.T, l *lab, what string) {
	t.Helper()
	const expected = 100e-3 * 1e9 / 8 / (fullFrame + 24)
	if share := float64(len(l.b.got)) / expected; share < 0.99 || share > 1 {
		t.Errorf("%s: %.3f of the rate", what, share)
	}
	want(t, "replays", l.a.Counters().LLR.TxReplay, 0)
}

func TestTheDefaultLLRWindowFollowsTheLoss(t *testing.T) {
	const frames = 5000
	l := upLab(t, link.Config{Seed: 1, Faults: link.Faults{Loss: 0.01}})
	l.send(frames, fullFrame)
	l.run(5 * time.Millisecond) // too little to wait out the ACK delay once a window
	wantSequence(t, l.b.got, frames)
	if again := l.a.Counters().LLR.TxReplayedFrames; again == 0 || again > frames/2 {
		t.Errorf("%d of %d frames were sent again", again, frames)
	}

	must(t, l.a.SetFaults(link.Faults{}))
	l.send(frames, fullFrame)
	l.run(5 * time.Millisecond)
	l.b.stopped = true
	l.send(1000, fullFrame)
	l.run(time.Millisecond)
	want(t, "a full window on the clean cable", (1000-l.a.Unsent(link.ClassData))*fullFrame > 1000<<10, true)
}

func TestAnIdlePeerLastsForItsLLDPLifetime(t *testing.T) {
	l := upLab(t, link.Config{})
	l.run(10 * time.Minute)
	inject(t, l.b.Queue, link.Fault{Do: link.Lose, To: link.LLDPFrame, Count: 6})
	for range 4 {
		l.send(1, 100)
		l.run(time.Minute)
	}
	want(t, "restarts of a live peer", l.b.Counters().PeerRestarts, 0)
	l.b.stopped = true
	l.run(89 * time.Second)
	want(t, "within the lifetime", l.a.Status().Up, true)
	l.run(32 * time.Second)
	want(t, "after it", l.a.Status().String(), "peer lost")
	l.b.stopped = false
	l.run(time.Second)
	want(t, "on its return", l.a.Status().String(), "up with llr,cbfc")
}
