package ttpoe_test

import (
	"bytes"
	"context"
	"fmt"
	"log"

	"github.com/taprdma/taprdma/fabric"
	"github.com/taprdma/taprdma/link"
	"github.com/taprdma/taprdma/memreg"
	"github.com/taprdma/taprdma/qp"
	"github.com/taprdma/taprdma/ttpoe"
)

// A receiver whose memory is slower than the link refuses packets, and the sender replays them.
func Example() {
	ctx := context.Background()
	f, err := fabric.Start(ctx, fabric.Config{Wire: fabric.Sim})
	ok(err)
	defer f.Close()
	a, b := connect(f, ttpoe.Config{Drain: 10 * link.Gbps, Buffer: 8 << 10})

	data, got := bytes.Repeat([]byte("rdma"), 16<<10), make([]byte, 64<<10)
	ok(a.PostSend(qp.SendRequest{Op: qp.Write, Local: a.register(data, 0).All(), Remote: b.register(got, memreg.RemoteWrite).Remote()}))
	_, err = a.cq.Next(ctx)
	ok(err)

	fmt.Println("in place:", bytes.Equal(got, data))
	fmt.Println("refused some:", f.Hosts[1].Device.Counters().Transport.Full > 0)
	// Output:
	// in place: true
	// refused some: true
}

// An end is one side of a connection.
type end struct {
	*qp.QP
	pd *memreg.PD
	cq *qp.CQ
}

// connect joins a new QP on each of the fabric's two hosts.
func connect(f *fabric.Fabric, transport qp.Transport) (a, b end) {
	open := func(h *fabric.Host) end {
		cq, err := h.Device.NewCQ(256)
		ok(err)
		pd := h.Device.NewPD()
		q, err := h.Device.NewQP(qp.Config{PD: pd, SendCQ: cq, RecvCQ: cq, Transport: transport})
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
