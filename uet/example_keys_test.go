package uet_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/taprdma/taprdma/link"
	"github.com/taprdma/taprdma/memreg"
	"github.com/taprdma/taprdma/qp"
	"github.com/taprdma/taprdma/stack"
	"github.com/taprdma/taprdma/uet"
)

// Devices that share keys encrypt all that they send.
func ExampleReadKeys() {
	ctx := context.Background()
	folder, err := os.MkdirTemp("", "keys")
	ok(err)
	defer func() { ok(os.RemoveAll(folder)) }()
	path, secret := filepath.Join(folder, "domain.key"), make([]byte, 32)
	rand.Read(secret)
	ok(os.WriteFile(path, fmt.Appendf(nil, "%x\n", secret), 0o600))

	keys, err := uet.ReadKeys(path)
	ok(err)
	open := func(wire link.Wire, addr string) (*stack.Device, end) {
		device, err := stack.Open(stack.Config{Wire: wire, Addr: netip.MustParsePrefix(addr), Transport: uet.Config{Keys: keys}})
		ok(err)
		cq, err := device.NewCQ(16)
		ok(err)
		pd := device.NewPD()
		q, err := device.NewQP(qp.Config{PD: pd, SendCQ: cq, RecvCQ: cq})
		ok(err)
		return device, end{q, pd, cq}
	}
	wireA, wireB := link.Pipe()
	deviceA, a := open(wireA, "198.18.0.1/24")
	defer deviceA.Abort()
	deviceB, b := open(wireB, "198.18.0.2/24")
	defer deviceB.Abort()
	ok(a.Connect(b.Addr()))
	ok(b.Connect(a.Addr()))

	buf := make([]byte, 64)
	ok(b.PostRecv(qp.RecvRequest{Local: b.register(buf, memreg.LocalWrite).All()}))
	ok(a.PostSend(qp.SendRequest{Op: qp.Send, Inline: []byte("for your eyes only")}))
	c, err := b.cq.Next(ctx)
	ok(err)
	fmt.Printf("%s\n", buf[:c.Len])
	// Output: for your eyes only
}
