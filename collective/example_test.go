package collective_test

import (
	"context"
	"fmt"
	"log"

	"github.com/taprdma/taprdma/collective"
	"github.com/taprdma/taprdma/fabric"
)

// Four ranks average their gradients.
func Example() {
	err := fabric.Run(context.Background(), fabric.Config{Wire: fabric.Sim, Ranks: 4}, func(ctx context.Context, h *fabric.Host) error {
		group, err := collective.Join(ctx, h.Device, h.Rank, h.Peers)
		if err != nil {
			return err
		}
		defer group.Close(ctx)

		gradients := []float32{float32(h.Rank), 10}
		if err := collective.AllReduce(ctx, group, gradients, collective.Average); err != nil {
			return err
		}
		if h.Rank == 0 {
			fmt.Println(gradients)
		}
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [1.5 10]
}

// The even ranks and the odd ones each gather among themselves.
func ExampleGroup_Split() {
	err := fabric.Run(context.Background(), fabric.Config{Wire: fabric.Sim, Ranks: 6}, func(ctx context.Context, h *fabric.Host) error {
		group, err := collective.Join(ctx, h.Device, h.Rank, h.Peers)
		if err != nil {
			return err
		}
		defer group.Close(ctx)

		half, err := group.Split(ctx, h.Rank%2, 0)
		if err != nil {
			return err
		}
		defer half.Close(ctx)
		members := make([]int, half.Size())
		if err := collective.AllGather(ctx, half, members, []int{h.Rank}); err != nil {
			return err
		}
		if half.Rank() == 0 {
			fmt.Println(members)
		}
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// [0 2 4]
	// [1 3 5]
}

// One bucket is reduced while the next is computed.
func ExampleGroup_Start() {
	err := fabric.Run(context.Background(), fabric.Config{Wire: fabric.Sim, Ranks: 3}, func(ctx context.Context, h *fabric.Host) error {
		group, err := collective.Join(ctx, h.Device, h.Rank, h.Peers)
		if err != nil {
			return err
		}
		defer group.Close(ctx)

		buckets := make([][]int32, 2)
		var last collective.Pending
		for i := range buckets {
			buckets[i] = []int32{int32(i + 1), int32(h.Rank)}
			last = group.Start(ctx, func(ctx context.Context) error {
				return collective.AllReduce(ctx, group, buckets[i], collective.Sum)
			})
		}
		if err := last.Wait(ctx); err != nil {
			return err
		}
		if h.Rank == 0 {
			fmt.Println(buckets)
		}
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [[3 3] [6 3]]
}
