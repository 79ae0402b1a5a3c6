package fabrictest_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/taprdma/taprdma/collective"
	"github.com/taprdma/taprdma/fabric"
	"github.com/taprdma/taprdma/fabric/fabrictest"
	"github.com/taprdma/taprdma/link"
)

// A test loses one packet, and checks that its code gets through.
func ExampleNew() {
	inTest(func(t testing.TB) {
		f := fabrictest.New(t, fabric.Config{Wire: fabric.Sim})
		f.DropNext(1)
		err := f.Run(t.Context(), func(ctx context.Context, h *fabric.Host) error {
			group, err := collective.Join(ctx, h.Device, h.Rank, h.Peers)
			if err != nil {
				return err
			}
			defer group.Close(ctx)
			return collective.Barrier(ctx, group)
		})
		if err != nil {
			t.Fatal(err)
		}
		fmt.Println("lost", f.Hosts[1].Device.Counters().Link.Faults.Dropped)
	})
	// Output: lost 1
}

// The totals show what a fault cost, and who repaired it.
func ExampleRun() {
	inTest(func(t testing.TB) {
		cfg := fabric.Config{Wire: fabric.Sim, Ranks: 4, Link: link.Config{Faults: link.Faults{Loss: 0.01}}}
		totals := fabrictest.Run(t, cfg, func(ctx context.Context, h *fabric.Host) error {
			group, err := collective.Join(ctx, h.Device, h.Rank, h.Peers)
			if err != nil {
				return err
			}
			defer group.Close(ctx)
			return collective.AllReduce(ctx, group, make([]float32, 1<<18), collective.Sum)
		})
		fmt.Println("the links replayed frames:", totals.LLRReplays > 0)
	})
	// Output: the links replayed frames: true
}
