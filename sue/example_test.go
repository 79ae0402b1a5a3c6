package sue_test

import (
	"context"
	"fmt"
	"log"

	"github.com/taprdma/taprdma/fabric"
	"github.com/taprdma/taprdma/memreg"
	"github.com/taprdma/taprdma/qp"
	"github.com/taprdma/taprdma/sue"
)

// Small writes that wait for one destination share a frame.
func Example() {
	ctx := context.Background()
	f, err := fabric.Start(ctx, fabric.Config{Wire: fabric.Sim})
	ok(err)
	defer f.Close()
	a, b := connect(f, sue.Config{})

	got := make([]byte, 26)
	remote := b.register(got, memreg.RemoteWrite).Remote()
	var writes []qp.SendRequest
	for i := range got {
		writes = append(writes, qp.SendRequest{Op: qp.Write, Inline: []byte{'a' + byte(i)}, Remote: remote.Slice(i, 1)})
	}
	ok(a.PostSend(writes...))
	for range writes {
		_, err := a.cq.Next(ctx)
		ok(err)
	}

	fmt.Printf("%s\n", got)
	fmt.Println(len(writes), "writes in", f.Hosts[0].Device.Counters().Transport.Packets, "packet")
	// Output:
	// abcdefghijklmnopqrstuvwxyz
	// 26 writes in 1 packet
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
