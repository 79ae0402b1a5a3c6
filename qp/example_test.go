package qp_test

import (
	"context"
	"fmt"
	"log"

	"github.com/taprdma/taprdma/fabric"
	"github.com/taprdma/taprdma/memreg"
	"github.com/taprdma/taprdma/qp"
)

// A write puts data in the peer's memory, and a read fetches it, with no help from the peer's program.
func Example() {
	ctx := context.Background()
	f, err := fabric.Start(ctx, fabric.Config{Wire: fabric.Sim})
	ok(err)
	defer f.Close()
	a, b := connect(f)
	remote := b.register(make([]byte, 64), memreg.RemoteWrite|memreg.RemoteRead).Remote()

	back := make([]byte, 5)
	ok(a.PostSend(
		qp.SendRequest{ID: 1, Op: qp.Write, Local: a.register([]byte("hello, world"), 0).All(), Remote: remote},
		qp.SendRequest{ID: 2, Op: qp.Read, Local: a.register(back, memreg.LocalWrite).All(), Remote: remote.Slice(7, 5)},
	))
	for range 2 {
		c, err := a.cq.Next(ctx)
		ok(err)
		fmt.Printf("request %d: %v of %d bytes\n", c.ID, c.Op, c.Len)
	}
	fmt.Printf("%s\n", back)
	// Output:
	// request 1: write of 12 bytes
	// request 2: read of 5 bytes
	// world
}

// An end is one side of a connection.
type end struct {
	*qp.QP
	pd *memreg.PD
	cq *qp.CQ
}

// connect joins a new QP on each of the fabric's two hosts.
func connect(f *fabric.Fabric) (a, b end) {
	open := func(h *fabric.Host) end {
		cq, err := h.Device.NewCQ(256)
		ok(err)
		pd := h.Device.NewPD()
		q, err := h.Device.NewQP(qp.Config{PD: pd, SendCQ: cq, RecvCQ: cq})
		ok(err)
		return end{q, pd, cq}
	}
	a, b = open(f.Hosts[0]), open(f.Hosts[1])
	ok(a.Connect(b.Addr()))
	ok(b.Connect(a.Addr()))
	return a, b
}

func (e end) register(buf []byte, access memreg.Access) *memreg.Region {
	region, err := e.pd.Register(buf, access)
	ok(err)
	return region
}

// ok stands in for a program's own handling of errors.
func ok(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
