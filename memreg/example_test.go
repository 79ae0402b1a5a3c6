package memreg_test

import (
	"context"
	"fmt"
	"log"

	"github.com/taprdma/taprdma/fabric"
	"github.com/taprdma/taprdma/memreg"
	"github.com/taprdma/taprdma/qp"
)

// The target registers a typed slice and sends its Remote to a peer, which writes one element.
func Example() {
	ctx := context.Background()
	f, err := fabric.Start(ctx, fabric.Config{Wire: fabric.Sim})
	ok(err)
	defer f.Close()
	writer, target := connect(f)

	weights := []float32{1, 2, 3, 4}
	region, err := memreg.RegisterSlice(target.pd, weights, memreg.RemoteWrite)
	ok(err)
	message := region.Remote().Bytes() // as private data, or in a send

	remote, err := memreg.ParseRemote(message)
	ok(err)
	update, err := memreg.RegisterSlice(writer.pd, []float32{0.5}, 0)
	ok(err)
	ok(writer.PostSend(qp.SendRequest{Op: qp.Write, Local: update.All(), Remote: remote.Slice(8, 4)}))
	_, err = writer.cq.Next(ctx)
	ok(err)

	// The target gets no completion, so it holds off its device to look.
	region.Hold(func([]byte) { fmt.Println(weights) })
	// Output: [1 2 0.5 4]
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

// ok stands in for a program's own handling of errors.
func ok(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
