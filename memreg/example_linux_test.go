package memreg_test

import (
	"context"
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/taprdma/taprdma/fabric"
	"github.com/taprdma/taprdma/memreg"
	"github.com/taprdma/taprdma/qp"
)

// Mapped memory is registered like any other. Here peers name it by its virtual address, as in libibverbs.
func ExamplePD_RegisterAt() {
	ctx := context.Background()
	f, err := fabric.Start(ctx, fabric.Config{Wire: fabric.Sim})
	ok(err)
	defer f.Close()
	writer, target := connect(f)

	mapped, err := unix.Mmap(-1, 0, 1<<20, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	ok(err)
	address := uint64(uintptr(unsafe.Pointer(&mapped[0])))
	region, err := target.pd.RegisterAt(mapped, address, memreg.RemoteWrite)
	ok(err)

	at := memreg.Remote{Key: region.Remote().Key, Addr: address + 4096, Len: 5}
	ok(writer.PostSend(qp.SendRequest{Op: qp.Write, Inline: []byte("hello"), Remote: at}))
	_, err = writer.cq.Next(ctx)
	ok(err)

	region.Deregister() // before the memory goes
	fmt.Printf("%s\n", mapped[4096:4101])
	ok(unix.Munmap(mapped))
	// Output: hello
}
