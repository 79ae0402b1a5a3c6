package qp_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/taprdma/taprdma/fabric"
	"github.com/taprdma/taprdma/memreg"
	"github.com/taprdma/taprdma/qp"
)

// A message takes the oldest receive, which may scatter it.
func ExampleQP_PostRecv() {
	ctx := context.Background()
	f, err := fabric.Start(ctx, fabric.Config{Wire: fabric.Sim})
	ok(err)
	defer f.Close()
	a, b := connect(f)

	header, body := make([]byte, 3), make([]byte, 64)
	ok(b.PostRecv(qp.RecvRequest{
		Local: b.register(header, memreg.LocalWrite).All(),
		More:  []memreg.Span{b.register(body, memreg.LocalWrite).All()},
	}))
	ok(a.PostSend(qp.SendRequest{Op: qp.Send, Inline: []byte("GETweights")}))
	c, err := b.cq.Next(ctx)
	ok(err)
	fmt.Printf("%s %s\n", header, body[:c.Len-len(header)])
	// Output: GET weights
}

// An atomic returns what it found.
func ExampleQP_PostSend_atomic() {
	ctx := context.Background()
	f, err := fabric.Start(ctx, fabric.Config{Wire: fabric.Sim})
	ok(err)
	defer f.Close()
	a, b := connect(f)
	counter, err := memreg.RegisterSlice(b.pd, []uint64{100}, memreg.RemoteAtomic)
	ok(err)
	found := []uint64{0}
	result, err := memreg.RegisterSlice(a.pd, found, memreg.LocalWrite)
	ok(err)

	for range 3 {
		ok(a.PostSend(qp.SendRequest{Op: qp.FetchAdd, Operand: 5, Local: result.All(), Remote: counter.Remote()}))
		_, err := a.cq.Next(ctx)
		ok(err)
		fmt.Println(found[0])
	}
	// Output:
	// 100
	// 105
	// 110
}

// A request that fails ends the QP, and those behind it are flushed.
func ExampleStatus() {
	ctx := context.Background()
	f, err := fabric.Start(ctx, fabric.Config{Wire: fabric.Sim})
	ok(err)
	defer f.Close()
	a, b := connect(f)
	readOnly := b.register(make([]byte, 8), memreg.RemoteRead).Remote()

	write := qp.SendRequest{Op: qp.Write, Inline: []byte("no"), Remote: readOnly}
	ok(a.PostSend(write, write))
	for range 2 {
		c, err := a.cq.Next(ctx)
		fmt.Printf("%v (at fault: %v)\n", c.Status, errors.Is(err, qp.RemoteAccess))
	}
	fmt.Println(a.State())
	// Output:
	// remote access error (at fault: true)
	// flushed (at fault: false)
	// ERR
}

// A datagram QP has no peer: each send names one, and each receive says who sent it.
func Example_datagram() {
	ctx := context.Background()
	f, err := fabric.Start(ctx, fabric.Config{Wire: fabric.Sim})
	ok(err)
	defer f.Close()
	const key = 0x1111
	open := func(h *fabric.Host) end {
		cq, err := h.Device.NewCQ(16)
		ok(err)
		pd := h.Device.NewPD()
		q, err := h.Device.NewQP(qp.Config{PD: pd, SendCQ: cq, RecvCQ: cq, Datagram: true, QKey: key})
		ok(err)
		return end{q, pd, cq}
	}
	a, b := open(f.Hosts[0]), open(f.Hosts[1])

	buf := make([]byte, 64)
	ok(b.PostRecv(qp.RecvRequest{Local: b.register(buf, memreg.LocalWrite).All()}))
	to := qp.Destination{IP: b.Addr().IP, Number: b.Addr().Number, QKey: key}
	ok(a.PostSend(qp.SendRequest{Op: qp.Send, Inline: []byte("ping"), To: to}))
	c, err := b.cq.Next(ctx)
	ok(err)
	fmt.Printf("%s from %v\n", buf[:c.Len], c.From.IP)
	// Output: ping from 198.18.0.1
}
