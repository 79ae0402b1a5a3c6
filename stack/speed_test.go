package stack_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/taprdma/taprdma/internal/test/stacktest"
	"github.com/taprdma/taprdma/link"
	"github.com/taprdma/taprdma/memreg"
	"github.com/taprdma/taprdma/qp"
	"github.com/taprdma/taprdma/rocev2"
	"github.com/taprdma/taprdma/shm"
	"github.com/taprdma/taprdma/uet"
	"github.com/taprdma/taprdma/uet/rdm"
)

// In these benchmarks one goroutine drives both ends of a cable. That shows the protocols' work alone, and more
// steadily than two processes do. Their profile guides the compiler for the C libraries: see .ci/profile.

func sharedMemory(t testing.TB) (a, b link.Wire) {
	endA, endB, err := shm.NewCable()
	if errors.Is(err, errors.ErrUnsupported) {
		t.Skip(err)
	}
	stacktest.Check(t, err)
	a, errA := endA.Open("a")
	b, errB := endB.Open("b")
	stacktest.Check(t, errors.Join(errA, errB, endA.Close(), endB.Close()))
	return a, b
}

func onOneCore(b *testing.B, closedBeforeExit bool, run func(b *testing.B, r *stacktest.Rig, atA, atB *memreg.Region)) {
	for name, transport := range map[string]qp.Transport{"uet": uet.Config{}, "rocev2": rocev2.Config{}} {
		b.Run(name, func(b *testing.B) {
			r := stacktest.New(b, stacktest.Options{RealTime: true, Cable: sharedMemory, ClosedBeforeExit: closedBeforeExit, Transport: transport}).Connect()
			run(b, r, r.A.Register(make([]byte, 1<<20), memreg.LocalWrite), r.B.Register(make([]byte, 1<<20), memreg.RemoteWrite))
		})
	}
}

// timeEach also reports the median, which a busy machine changes little.
func timeEach(b *testing.B, op func()) {
	var times []time.Duration
	for b.Loop() {
		start := time.Now()
		op()
		times = append(times, time.Since(start))
	}
	slices.Sort(times)
	b.ReportMetric(float64(times[len(times)/2]), "median-ns")
}

func BenchmarkRoundTripOnOneCore(b *testing.B) {
	onOneCore(b, true, func(b *testing.B, r *stacktest.Rig, atA, atB *memreg.Region) {
		var out [1]qp.Completion
		pass := func(from, to *stacktest.End, source, sink *memreg.Region) {
			if to.QP.PostRecv(qp.RecvRequest{Local: sink.Span(0, 64)}) != nil || from.QP.PostSend(qp.SendRequest{Op: qp.Send, Local: source.Span(0, 64), Unsignaled: true}) != nil {
				b.Fatal("a post failed")
			}
			if _, err := to.Config.RecvCQ.Wait(context.Background(), out[:]); err != nil {
				b.Fatal(err)
			}
		}
		timeEach(b, func() {
			pass(r.A, r.B, atA, atB)
			pass(r.B, r.A, atB, atA)
		})
	})
}

// This is what perftest does: each SEND is signalled, and its completion awaited.
func BenchmarkSignalledRoundTripOnOneCore(b *testing.B) {
	onOneCore(b, false, func(b *testing.B, r *stacktest.Rig, atA, atB *memreg.Region) {
		var out [1]qp.Completion
		pass := func(from, to *stacktest.End, source, sink *memreg.Region) {
			if to.QP.PostRecv(qp.RecvRequest{Local: sink.Span(0, 64)}) != nil || from.QP.PostSend(qp.SendRequest{Op: qp.Send, Local: source.Span(0, 64)}) != nil {
				b.Fatal("a post failed")
			}
			for from.Config.SendCQ.Poll(out[:]) == 0 {
				to.Config.RecvCQ.Poll(out[:])
			}
		}
		timeEach(b, func() {
			pass(r.A, r.B, atA, atB)
			pass(r.B, r.A, atB, atA)
		})
	})
}

// This is what MPI does.
func BenchmarkTaggedRoundTripOnOneCore(b *testing.B) {
	r := stacktest.New(b, stacktest.Options{RealTime: true, Cable: sharedMemory})
	atA, errA := rdm.Open(r.A.Device, rdm.Config{PD: r.A.Config.PD})
	atB, errB := rdm.Open(r.B.Device, rdm.Config{PD: r.B.Config.PD})
	stacktest.Check(b, errors.Join(errA, errB))
	var (
		out          [1]rdm.Completion
		source, sink [8]byte
	)
	pass := func(from, to *rdm.Endpoint) {
		if to.Receive(rdm.Recv{Buffer: sink[:], Match: rdm.Match{Tagged: true}}) != nil ||
			from.Post(rdm.Request{Op: rdm.Send, To: to.Addr(), Buffer: source[:], Tagged: true, Inline: true, Unsignaled: true}) != nil {
			b.Fatal("a post failed")
		}
		for to.Poll(out[:]) == 0 {
			from.Poll(out[:])
		}
	}
	timeEach(b, func() {
		pass(atA, atB)
		pass(atB, atA)
	})
}

func benchmarkWrites(b *testing.B, size, count int) {
	onOneCore(b, true, func(b *testing.B, r *stacktest.Rig, atA, atB *memreg.Region) {
		var out [1]qp.Completion
		timeEach(b, func() {
			for i := range count {
				request := qp.SendRequest{Op: qp.Write, Local: atA.Span(i*size, size), Remote: atB.Remote().Slice(i*size, size), Unsignaled: i < count-1}
				if err := r.A.QP.PostSend(request); err != nil {
					b.Fatal(err)
				}
			}
			for r.A.Config.SendCQ.Poll(out[:]) == 0 {
				r.B.Config.RecvCQ.Poll(out[:])
			}
		})
	})
}

func BenchmarkHundredSmallWritesOnOneCore(b *testing.B) { benchmarkWrites(b, 64, 100) }
func BenchmarkLargeWriteOnOneCore(b *testing.B)         { benchmarkWrites(b, 1<<20, 1) }
