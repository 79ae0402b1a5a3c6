package tap

import (
	"fmt"
	"net"
	"os"
	"syscall"
	"unsafe"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/taprdma/taprdma/link"
)

// wire is an open TAP. Its descriptor is -1 once it is closed.
type wire struct {
	info  link.WireInfo
	fd    int
	frame []byte

	kernel      *netlink.Handle
	index       int
	dropsBefore uint64 // what the interface had dropped before it was opened
	drops       uint64 // the last answer, which stands if the interface goes
	unsent      uint64
}

func (w *wire) Info() link.WireInfo { return w.info }

// Descriptor is readable when a frame waits.
func (w *wire) Descriptor() int { return w.fd }

func (w *wire) ReadFrame() ([]byte, error) {
	n, errno := w.transfer(unix.SYS_READ, w.frame)
	switch errno {
	case 0:
		// The kernel reports the whole length of a frame that it had to cut.
		return w.frame[:min(n, len(w.frame))], nil
	case unix.EAGAIN:
		return nil, nil
	default:
		return nil, w.explain("read", errno)
	}
}

func (w *wire) WriteFrame(frame []byte) error {
	switch _, errno := w.transfer(unix.SYS_WRITE, frame); errno {
	case 0:
		return nil
	case unix.EAGAIN, unix.ENOBUFS, unix.ENOMEM, unix.EIO:
		// No room, or the interface is down for now: a loss, as on a pulled cable.
		w.unsent++
		return nil
	default:
		return w.explain("write", errno)
	}
}

// transfer reads or writes without telling Go's scheduler, as the call never blocks.
// The processor mispredicts each return after a system call, so it takes the way with the fewest.
func (w *wire) transfer(call uintptr, b []byte) (int, unix.Errno) {
	for {
		n, _, errno := syscall.RawSyscall6(call, uintptr(w.fd), uintptr(unsafe.Pointer(unsafe.SliceData(b))), uintptr(len(b)), 0, 0, 0)
		if errno != unix.EINTR {
			return int(n), errno
		}
	}
}

func (w *wire) explain(call string, errno unix.Errno) error {
	switch {
	case w.fd < 0:
		return net.ErrClosed
	case errno == unix.EBADFD:
		return fmt.Errorf("TAP %s was deleted: %w", w.info.Name, ErrNotFound)
	default:
		return fmt.Errorf("TAP %s: %w", w.info.Name, os.NewSyscallError(call, errno))
	}
}

// Drops asks the kernel, for which a frame on its way to us is one that it transmits.
func (w *wire) Drops() uint64 {
	if w.fd < 0 {
		return w.drops
	}
	if device, err := w.kernel.LinkByIndex(w.index); err == nil && device.Attrs().Statistics != nil {
		w.drops = device.Attrs().Statistics.TxDropped - w.dropsBefore
	}
	return w.drops
}

// WriteDrops counts the frames that the kernel would not take.
func (w *wire) WriteDrops() uint64 { return w.unsent }

func (w *wire) Close() error {
	if w.fd < 0 {
		return nil
	}
	w.Drops()
	w.kernel.Close()
	fd := w.fd
	w.fd = -1
	return os.NewSyscallError("close", unix.Close(fd))
}
