package fabric_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/taprdma/taprdma/collective"
	"github.com/taprdma/taprdma/fabric"
	"github.com/taprdma/taprdma/qp"
)

// Each of four ranks, in two racks, hands its number to the next.
func ExampleRun() {
	cfg := fabric.Config{Wire: fabric.Sim, Topology: "leafspine:2,2,2"}
	err := fabric.Run(context.Background(), cfg, func(ctx context.Context, h *fabric.Host) error {
		group, err := collective.Join(ctx, h.Device, h.Rank, h.Peers)
		if err != nil {
			return err
		}
		defer group.Close(ctx)
		n, got := len(h.Peers), []int{0}
		if err := collective.SendRecv(ctx, group, got, (h.Rank+n-1)%n, []int{h.Rank}, (h.Rank+1)%n); err != nil {
			return err
		}
		fmt.Println("rank", h.Rank, "heard from", got[0])
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// rank 0 heard from 3
	// rank 1 heard from 0
	// rank 2 heard from 1
	// rank 3 heard from 2
}

// A host dies, and its peer gives up after five seconds of virtual time.
func ExampleStart() {
	ctx := context.Background()
	f, err := fabric.Start(ctx, fabric.Config{Wire: fabric.Sim})
	ok(err)
	defer f.Close()
	var ends [2]*qp.QP
	for rank, h := range f.Hosts {
		cq, err := h.Device.NewCQ(16)
		ok(err)
		ends[rank], err = h.Device.NewQP(qp.Config{PD: h.Device.NewPD(), SendCQ: cq, RecvCQ: cq})
		ok(err)
	}
	ok(ends[0].Connect(ends[1].Addr()))
	ok(ends[1].Connect(ends[0].Addr()))

	f.Kill(1)
	start := f.Hosts[0].Now()
	ok(ends[0].PostSend(qp.SendRequest{Op: qp.Send}))
	if err := ends[0].Wait(ctx); errors.Is(err, qp.ErrPeerLost) {
		fmt.Println("lost after", f.Hosts[0].Now().Sub(start).Truncate(time.Second))
	}
	// Output: lost after 5s
}

// Settings fills in the defaults, or says why there can be no such fabric.
func ExampleConfig_Settings() {
	s, err := fabric.Config{Wire: fabric.Sim, Topology: "fattree:4", Transport: "rocev2"}.Settings()
	ok(err)
	fmt.Println(s.Ranks, s.Rate, s.Delay, s.Link, s.CC)

	_, err = fabric.Config{Transport: "rocev2", CC: "nscc"}.Settings()
	fmt.Println(errors.Is(err, fabric.ErrConfig))
	// Output:
	// 16 100G 1us llr,cbfc dcqcn
	// true
}

// ok stands in for a program's own handling of errors.
func ok(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
