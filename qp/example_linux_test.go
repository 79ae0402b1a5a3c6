package qp_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/taprdma/taprdma/fabric"
	"github.com/taprdma/taprdma/qp"
)

// A program that sleeps in poll(2) or epoll learns of completions from an eventfd.
func ExampleCQ_Watch() {
	ctx := context.Background()
	f, err := fabric.Start(ctx, fabric.Config{Wire: fabric.Mem})
	ok(err)
	defer f.Close()
	a, b := connect(f)
	fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	ok(err)
	descriptor := os.NewFile(uintptr(fd), "completions")
	defer descriptor.Close()

	// This is ibv_req_notify_cq. Do it again after each event.
	go func() {
		ok(b.cq.Watch(ctx))
		ok(binary.Write(descriptor, binary.NativeEndian, uint64(1)))
	}()
	ok(b.PostRecv(qp.RecvRequest{ID: 9}))
	ok(a.PostSend(qp.SendRequest{Op: qp.Send}))

	// This is ibv_get_cq_event, which blocks until the descriptor is readable.
	var events uint64
	ok(binary.Read(descriptor, binary.NativeEndian, &events))
	var completions [16]qp.Completion
	for _, c := range completions[:b.cq.Poll(completions[:])] {
		fmt.Println(c.Op, c.ID)
	}
	// Output: receive 9
}
