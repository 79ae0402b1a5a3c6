package stack_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/taprdma/taprdma/fabric"
	"github.com/taprdma/taprdma/qp"
	"github.com/taprdma/taprdma/stack"
)

// A program may exchange addresses itself, over any channel, as verbs programs do.
func ExampleDevice_NewQP() {
	ctx := context.Background()
	f, err := fabric.Start(ctx, fabric.Config{Wire: fabric.Sim})
	ok(err)
	defer f.Close()
	a, b := f.Hosts[0].Device, f.Hosts[1].Device
	cfgA, cfgB := newConfig(a), newConfig(b)
	qa, err := a.NewQP(cfgA)
	ok(err)
	qb, err := b.NewQP(cfgB)
	ok(err)

	text := qa.Addr().String() // what crosses that channel
	peer, err := qp.ParseAddr(text)
	ok(err)
	ok(qb.Connect(peer))
	ok(qa.Connect(qb.Addr()))

	ok(qb.PostRecv(qp.RecvRequest{}))
	ok(qa.PostSend(qp.SendRequest{Op: qp.SendImm, Imm: 42}))
	received, err := cfgB.RecvCQ.Next(ctx)
	ok(err)
	fmt.Println(qb.State(), received.Imm)
	// Output: RTS 42
}

// The listener's reason reaches the caller.
func ExampleRequest_Reject() {
	ctx := context.Background()
	f, err := fabric.Start(ctx, fabric.Config{Wire: fabric.Sim})
	ok(err)
	defer f.Close()
	server, client := f.Hosts[0].Device, f.Hosts[1].Device
	listener, err := server.Listen(7471)
	ok(err)
	server.Go("server", func() {
		call, err := listener.Next(ctx)
		ok(err)
		ok(call.Reject([]byte("too busy")))
	})

	_, reason, err := client.Dial(ctx, listener.Addr().String(), newConfig(client), nil)
	if errors.Is(err, stack.ErrRejected) {
		fmt.Printf("rejected: %s\n", reason)
	}
	// Output: rejected: too busy
}

// A loop around one CQ takes its timers as completions.
func ExampleAlarm() {
	ctx := context.Background()
	f, err := fabric.Start(ctx, fabric.Config{Wire: fabric.Sim})
	ok(err)
	defer f.Close()
	device := f.Hosts[0].Device
	cq, err := device.NewCQ(16)
	ok(err)

	start := device.Now()
	device.NewAlarm(cq, 7).Set(time.Minute)
	c, err := cq.Next(ctx)
	ok(err)
	fmt.Println("alarm", c.ID, "after", device.Now().Sub(start))
	// Output: alarm 7 after 1m0s
}
