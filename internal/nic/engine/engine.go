package engine

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"

	"github.com/taprdma/taprdma/internal/base/clock"
	"github.com/taprdma/taprdma/internal/base/notify"
	"github.com/taprdma/taprdma/internal/base/pool"
	"github.com/taprdma/taprdma/internal/nic/sim"
	"github.com/taprdma/taprdma/link"
)

// Port is the part of a link.Port that the engine drives.
type Port interface {
	Receive(now clock.Time, wireFrame []byte)
	TransmitIn(now clock.Time, wire link.ReservingWire) (frame []byte, reserved bool)
	Deadline() clock.Time
}

// Engine drives ports, each on its wire, and its owner's timers.
// Methods need the lock unless they say otherwise.
type Engine struct {
	sync.Mutex
	// Timers fire under the lock. The owner adds its own.
	Timers clock.Timers
	// Failed, if set before Start, is called under the lock, once, when a wire fails.
	Failed func(cause error)
	// Unattended, if set before Start, says that no caller waits on the engine.
	// In a simulation it may then run ahead of the world, by its Lookahead at most.
	Unattended bool
	// HoldsAcks, if set before Start, lets a caller see a completion before the message is
	// acknowledged. That is safe only if the engine is closed before the program exits.
	HoldsAcks bool

	driver driver
	ports  []portBinding
	kicked pool.Ring[*portBinding]
	waits  []*notify.Signal // one for each caller in Wait
	err    error            // why the engine stopped
	closed bool
}

// A portBinding joins one port to its wire.
type portBinding struct {
	port      Port
	full      fullPort // port, if it is one
	wire      link.Wire
	reserving link.ReservingWire // wire, if it is one
	corking   corkingWire        // likewise
	exposing  exposingWire       // likewise, if the port is a fullPort
	timer     clock.Timer
	kicked    bool
}

// A fullPort has the further methods of a link.Port, which save time.
type fullPort interface {
	AllSent() bool
	TransmitAnswer(now clock.Time, wire link.ReservingWire) (frame []byte, reserved bool)
	ReceiveFrames(now clock.Time, wireFrames [][]byte)
	ReceiveExposed(now clock.Time, wireFrame []byte)
}

// An exposingWire is a link.BatchWire that may give one frame where the peer can still write it.
type exposingWire interface {
	ReadExposed(frames [][]byte, maxBytes int) (n int, exposed bool, err error)
}

// A corkingWire may keep back the frames that it is given between Cork and Uncork, to send many at once.
type corkingWire interface {
	Cork()
	Uncork()
}

// bind joins a port and a wire.
func (b *portBinding) bind(port Port, wire link.Wire) {
	b.port, b.wire = port, wire
	b.full, _ = port.(fullPort)
	b.reserving, _ = wire.(link.ReservingWire)
	b.corking, _ = wire.(corkingWire)
	b.exposing = nil
	if b.full != nil {
		b.exposing, _ = wire.(exposingWire)
	}
}

// receive gives the port all the frames at once, if it takes them so.
func (b *portBinding) receive(now clock.Time, frames [][]byte, exposed bool) {
	if exposed {
		b.full.ReceiveExposed(now, frames[0])
		return
	}
	if b.full != nil {
		b.full.ReceiveFrames(now, frames)
		return
	}
	for _, frame := range frames {
		b.port.Receive(now, frame)
	}
}

func (b *portBinding) send(frame []byte, reserved bool) error {
	if reserved {
		return b.reserving.Commit(len(frame))
	}
	return b.wire.WriteFrame(frame)
}

// read fills frames as a link.BatchWire does. Any other wire gives one frame.
func (b *portBinding) read(frames [][]byte, maxBytes int) (n int, exposed bool, err error) {
	if b.exposing != nil {
		return b.exposing.ReadExposed(frames, maxBytes)
	}
	if wire, ok := b.wire.(link.BatchWire); ok {
		n, err = wire.ReadFrames(frames, maxBytes)
		return n, false, err
	}
	if frames[0], err = b.wire.ReadFrame(); frames[0] == nil {
		return 0, false, err
	}
	return 1, false, err
}

// A driver supplies the time and decides who runs the engine, and when.
type driver interface {
	start()
	now() clock.Time
	// reschedule tells the driver that the next deadline may be earlier.
	reschedule()
	// flush serves the kicked ports, or leaves that to a call that is sure to come.
	flush()
	poll()
	wait(ctx context.Context, signal *notify.Signal, why fmt.Stringer) error
	// stop is called with the lock held and returns with it held.
	stop()
}

// New returns an engine for the wires, which must be of one kind. It runs in
// virtual time if they belong to a simulation. Close closes them.
func New(wires ...link.Wire) (*Engine, error) {
	if len(wires) == 0 {
		return nil, errors.New("no wire to run on")
	}
	e := &Engine{ports: make([]portBinding, len(wires))}
	for i, wire := range wires {
		e.ports[i] = portBinding{wire: wire, timer: clock.Timer{Fire: func(clock.Time) { e.Kick(i) }}}
	}
	var err error
	if first, ok := wires[0].(*sim.Wire); ok {
		e.driver, err = newVirtual(e, first.World())
	} else {
		e.driver, err = newRealDriver(e, wires)
	}
	if err != nil {
		return nil, err
	}
	return e, nil
}

// Start puts ports[i] on wire i and sets the engine running. It takes the lock.
func (e *Engine) Start(ports ...Port) {
	e.Lock()
	defer e.Unlock()
	for i, port := range ports {
		e.ports[i].bind(port, e.ports[i].wire)
		e.Kick(i)
	}
	e.driver.start()
}

// World returns the simulation that the engine runs in, or nil. It needs no lock.
func (e *Engine) World() *sim.World {
	if v, ok := e.driver.(*virtual); ok {
		return v.world
	}
	return nil
}

// Now reads the clock. It needs no lock.
func (e *Engine) Now() clock.Time { return e.driver.now() }

// Kick notes that port i may have something to send: its client has a new
// frame, or released buffer space. It is served before the engine next rests.
func (e *Engine) Kick(i int) {
	if b := &e.ports[i]; !b.kicked {
		b.kicked = true
		e.kicked.Push(b)
	}
}

// Flush sends what kicked ports have ready: at once, or in a burst of calls
// with the rest of the burst. Code that changes state from outside the engine
// calls it before it unlocks.
func (e *Engine) Flush() {
	if e.kicked.Len() > 0 {
		e.driver.flush()
	}
	e.driver.reschedule()
}

// Do takes the lock, calls change and flushes.
func (e *Engine) Do(change func(now clock.Time)) {
	e.Lock()
	defer e.Unlock()
	change(e.Now())
	e.Flush()
}

// Poll makes progress without blocking. In virtual time it lets a moment pass.
// It may release the lock meanwhile.
func (e *Engine) Poll() { e.driver.poll() }

// Leave says that the caller is about to sleep elsewhere, so that nothing may wait for its next call.
func (e *Engine) Leave() {
	if r, ok := e.driver.(interface{ leave() }); ok {
		r.leave()
	}
}

// Wait drives the engine until signal is raised or ctx ends, releasing the
// lock meanwhile. Callers test their condition in a loop around it.
func (e *Engine) Wait(ctx context.Context, signal *notify.Signal, why fmt.Stringer) error {
	if e.err != nil {
		return e.err
	}
	e.waits = append(e.waits, signal)
	err := e.driver.wait(ctx, signal, why)
	i := slices.Index(e.waits, signal)
	e.waits = slices.Delete(e.waits, i, i+1)
	return err
}

// Close stops the engine and closes its wires. It takes the lock.
func (e *Engine) Close() error {
	e.Lock()
	defer e.Unlock()
	if e.closed {
		return nil
	}
	e.closed = true
	e.Failed = nil
	e.transmit(e.Now())
	e.halt(net.ErrClosed)
	e.driver.stop()
	var errs []error
	for i := range e.ports {
		errs = append(errs, e.ports[i].wire.Close())
	}
	return errors.Join(errs...)
}

// transmit serves kicked ports until none has more, and returns how many bytes they sent.
func (e *Engine) transmit(now clock.Time) (sent int) {
	for e.kicked.Len() > 0 && e.err == nil {
		b := e.kicked.Pop()
		if b.corking != nil {
			b.corking.Cork()
		}
		for {
			frame, reserved := b.port.TransmitIn(now, b.reserving)
			if frame == nil {
				break
			}
			if err := b.send(frame, reserved); err != nil {
				e.fail(b, err)
				return sent
			}
			sent += len(frame)
			now = e.Now()
		}
		if b.corking != nil {
			b.corking.Uncork()
		}
		b.kicked = false
		e.Timers.Set(&b.timer, b.port.Deadline())
	}
	return sent
}

func (e *Engine) fail(b *portBinding, cause error) {
	e.halt(fmt.Errorf("wire %s: %w", b.wire.Info().Name, cause))
}

func (e *Engine) halt(cause error) {
	if e.err != nil {
		return
	}
	e.err = cause
	if e.Failed != nil {
		e.Failed(cause)
	}
	e.WakeAll()
}

// WakeAll makes every caller of Wait test its condition again.
func (e *Engine) WakeAll() {
	for _, signal := range e.waits {
		signal.Raise()
	}
}
