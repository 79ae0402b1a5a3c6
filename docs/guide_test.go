package docs_test

// These are the tests of testing-your-code.md.

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/taprdma/taprdma/collective"
	"github.com/taprdma/taprdma/fabric"
	"github.com/taprdma/taprdma/fabric/fabrictest"
	"github.com/taprdma/taprdma/link"
	"github.com/taprdma/taprdma/memreg"
	"github.com/taprdma/taprdma/qp"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// connect joins ranks 0 and 1. It returns a buffer of rank 1, and a function that writes to it from rank 0.
func connect(t *testing.T, f *fabric.Fabric) (buf []byte, put func(string) error) {
	var cfgs [2]qp.Config
	var qps [2]*qp.QP
	for rank, h := range f.Hosts[:2] {
		cq, err := h.Device.NewCQ(16)
		check(t, err)
		cfgs[rank] = qp.Config{PD: h.Device.NewPD(), SendCQ: cq, RecvCQ: cq}
		qps[rank], err = h.Device.NewQP(cfgs[rank])
		check(t, err)
	}
	check(t, qps[0].Connect(qps[1].Addr()))
	check(t, qps[1].Connect(qps[0].Addr()))

	buf = make([]byte, 5)
	region, err := cfgs[1].PD.Register(buf, memreg.RemoteWrite)
	check(t, err)
	return buf, func(text string) error {
		check(t, qps[0].PostSend(qp.SendRequest{Op: qp.Write, Inline: []byte(text), Remote: region.Remote()}))
		_, err := cfgs[0].SendCQ.Next(t.Context())
		return err
	}
}

func TestAWriteArrives(t *testing.T) {
	for _, wire := range []fabric.Wire{fabric.Mem, fabric.Sim} {
		buf, put := connect(t, fabrictest.New(t, fabric.Config{Wire: wire}))
		check(t, put("hello"))
		if string(buf) != "hello" {
			t.Errorf("on %v the buffer holds %q", wire, buf)
		}
	}
}

func TestALostPacketIsSentAgain(t *testing.T) {
	f := fabrictest.New(t, fabric.Config{Wire: fabric.Sim})
	buf, put := connect(t, f)
	f.DropNext(1)
	check(t, put("hello"))
	if got := f.Totals().Retransmits; string(buf) != "hello" || got != 1 {
		t.Errorf("the buffer holds %q after %d retransmits", buf, got)
	}
}

func TestADeadPeerFailsAWrite(t *testing.T) {
	f := fabrictest.New(t, fabric.Config{Wire: fabric.Sim})
	_, put := connect(t, f)
	check(t, put("hello"))
	f.Kill(1)
	start := f.Hosts[0].Now()
	err := put("again")
	if took := f.Hosts[0].Now().Sub(start); !errors.Is(err, qp.ErrPeerLost) || took > 7*time.Second {
		t.Errorf("got %v after %v", err, took)
	}
}

func TestASumSurvivesABadNetwork(t *testing.T) {
	bad := link.Config{Features: link.None, Faults: link.Faults{Loss: 0.02, Reorder: 0.05, Dup: 0.01}}
	for seed := range uint64(10) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			cfg := fabric.Config{Wire: fabric.Sim, Ranks: 4, Link: bad, Seed: seed}
			fabrictest.Run(t, cfg, func(ctx context.Context, h *fabric.Host) error {
				group, err := collective.Join(ctx, h.Device, h.Rank, h.Peers)
				if err != nil {
					return err
				}
				defer group.Close(ctx)
				sum := []int{h.Rank}
				if err := collective.AllReduce(ctx, group, sum, collective.Sum); err != nil {
					return err
				}
				if sum[0] != 0+1+2+3 {
					return fmt.Errorf("the sum is %d", sum[0])
				}
				return nil
			})
		})
	}
}
