package rocev2_test

import (
	"bytes"
	"context"
	"fmt"
	"log"

	"github.com/taprdma/taprdma/fabric"
	"github.com/taprdma/taprdma/memreg"
	"github.com/taprdma/taprdma/qp"
	"github.com/taprdma/taprdma/rocev2"
)

// The first of sixteen packets is lost. The standard sends again all that have left by the
// time the NAK comes, and two of our ends only that one.
func Example() {
	ctx := context.Background()
	f, err := fabric.Start(ctx, fabric.Config{Wire: fabric.Sim})
	ok(err)
	defer f.Close()

	for _, cfg := range []rocev2.Config{{GoBackN: true}, {}} {
		a, b := connect(f, cfg)
		f.DropNext(1)
		data, got := bytes.Repeat([]byte("rdma"), 16<<10), make([]byte, 64<<10)
		ok(a.PostSend(qp.SendRequest{Op: qp.Write, Local: a.register(data, 0).All(), Remote: b.register(got, memreg.RemoteWrite).Remote()}))
		_, err = a.cq.Next(ctx)
		ok(err)
		fmt.Printf("go-back-N %v: in place %v, %d sent again\n", cfg.GoBackN, bytes.Equal(got, data), a.Counters().Retransmits)
	}
	// Output:
	// go-back-N true: in place true, 8 sent again
	// go-back-N false: in place true, 1 sent again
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
