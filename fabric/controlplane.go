package fabric

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/taprdma/taprdma/fabric/internal/aggregation"
	"github.com/taprdma/taprdma/fabric/internal/controller"
	"github.com/taprdma/taprdma/fabric/internal/topology"
	"github.com/taprdma/taprdma/internal/base/clock"
	"github.com/taprdma/taprdma/internal/nic/sched"
	"github.com/taprdma/taprdma/link"
	"github.com/taprdma/taprdma/stack"
)

// A controlPlane does what happens to a running fabric from outside: it plays the
// timeline and drives the controller. On TAP each process has one, for the ports that it holds.
type controlPlane struct {
	plan     *plan
	switches switches
	devices  []*stack.Device // by rank; nil or missing for a host in another process
	alarm    sched.Alarm

	mu         sync.Mutex // taken before any switch's or device's lock
	started    time.Time
	heldAt     time.Time        // zero unless the timeline's clock is stopped
	timeline   []topology.Event // what has yet to happen
	begun      []begunEvent
	faults     map[int]*linkFaults
	controller *controller.Controller
	trees      *aggregation.Manager // nil unless this process has switches that reduce
	recorder   *recorder            // nil without Config.TelemetryFile
	stopped    bool
}

// linkFaults is what is wrong with one link.
type linkFaults struct {
	cuts, blackholes int
	noises           []topology.Noise // the last is in force
	disabled         []link.Features  // single ones, once for each event that has yet to end
	injected         [2][]link.Fault  // at each end, and perhaps spent
}

func newControlPlane(p *plan, all switches, devices []*stack.Device) *controlPlane {
	cp := &controlPlane{
		plan: p, switches: all, devices: devices, timeline: p.timeline,
		faults: map[int]*linkFaults{}, controller: controller.New(p.paths.routes, clock.FromStd(p.Detect)), trees: all.offerReduction(p),
	}
	cp.alarm = p.sched.NewAlarm(func() { cp.do(func(clock.Time) {}) })
	return cp
}

// hostControlPlane returns that of a process which has one rank's device, and no switch.
func hostControlPlane(p *plan, rank int, device *stack.Device) *controlPlane {
	devices := make([]*stack.Device, p.net.Hosts)
	devices[rank] = device
	return newControlPlane(p, nil, devices)
}

// start begins the timeline. Until then the control plane does nothing.
func (cp *controlPlane) start() { cp.startAt(cp.plan.sched.Now()) }

// startAt is start for a timeline that began at t, as in another process.
func (cp *controlPlane) startAt(t time.Time) {
	cp.mu.Lock()
	cp.started = t
	cp.plan.trace.startAt(t)
	cp.mu.Unlock()
	cp.do(func(clock.Time) { cp.recorder = newRecorder(cp) })
}

// startOnFirstFrame is start for switches whose hosts are elsewhere, and may take any time to appear.
func (cp *controlPlane) startOnFirstFrame() {
	cp.switches.onNextFrame(sync.OnceFunc(func() { go cp.start() }))
}

// stop returns the error of writing telemetry, if there was one.
func (cp *controlPlane) stop() error {
	cp.mu.Lock()
	defer cp.mu.Unlock()
	cp.stopped = true
	cp.alarm.Stop()
	return cp.recorder.close(cp.now())
}

// close is stop, and also stops the switches and completes the captures.
func (cp *controlPlane) close() error {
	return errors.Join(cp.stop(), cp.switches.close(), cp.plan.captures.Close())
}

// hold stops the timeline's clock, unless it is stopped already.
func (cp *controlPlane) hold() {
	cp.do(func(clock.Time) { cp.heldAt = cmp.Or(cp.heldAt, cp.plan.sched.Now()) })
}

// resume lets the clock go on from where hold stopped it.
func (cp *controlPlane) resume() {
	cp.do(func(now clock.Time) {
		if cp.held() {
			cp.started, cp.heldAt = cp.started.Add(cp.plan.sched.Now().Sub(cp.heldAt)), time.Time{}
			cp.recorder.restart(now)
			cp.plan.trace.startAt(cp.started)
		}
	})
}

func (cp *controlPlane) held() bool { return !cp.heldAt.IsZero() }

func (cp *controlPlane) now() clock.Time {
	return clock.After(cmp.Or(cp.heldAt, cp.plan.sched.Now()).Sub(cp.started))
}

// do calls change under the lock, then does all that is due.
func (cp *controlPlane) do(change func(now clock.Time)) {
	cp.mu.Lock()
	defer cp.mu.Unlock()
	if cp.stopped || cp.started.IsZero() {
		return
	}
	now := cp.now()
	change(now)
	next := cp.play(now)
	if cp.controller.Advance(now, cp.usable) {
		cp.pushRoutes()
	}
	if next = min(next, cp.controller.Deadline()); next != clock.Never && !cp.held() {
		cp.alarm.Set(next.Sub(now).Std() + 1) // the clock is read in whole nanoseconds
	}
}

// play applies the events that are due, and returns when the next is.
func (cp *controlPlane) play(now clock.Time) clock.Time {
	for ; len(cp.timeline) > 0; cp.timeline = cp.timeline[1:] {
		switch e := cp.timeline[0]; {
		case clock.After(e.At) > now:
			return clock.After(e.At)
		case e.At == 0:
			cp.apply(now.Add(-clock.FromStd(cp.plan.Detect)), e) // as if it had always been so
		default:
			cp.apply(now, e)
		}
	}
	return clock.Never
}

func (cp *controlPlane) apply(when clock.Time, e topology.Event) {
	if e.Hits() && !e.Ends {
		cp.begun = append(cp.begun, begunEvent{e, cp.struck(e)})
	}
	g := cp.plan.net
	for _, i := range e.Links {
		if cp.faults[i] == nil {
			cp.faults[i] = new(linkFaults)
		}
		f, ends := cp.faults[i], g.Links[i].Ends
		injected := f.injected
		f.update(e)
		for side, end := range ends {
			if access := cp.portAt(end); access != nil {
				random := f.over(cp.plan.net.portFaults(end))
				access(func(now link.Time, port *link.Port) {
					_ = port.SetFaults(random) // they were checked when they were read
					script(port, e, side, injected[side])
					port.SetDisabled(now, f.off())
					port.SetUp(now, f.cuts == 0)
				})
			}
		}
		if len(cp.switches) > 0 && cp.plan.paths.routes.Watches(i) {
			cp.controller.Carrier(when, i, f.cuts == 0)
		}
	}
}

// script does what e asks of the scripted faults at one side of a link, which has been given those that are injected.
func script(port *link.Port, e topology.Event, side int, injected []link.Fault) {
	switch {
	case e.Do == topology.Restore:
		for _, fault := range injected {
			port.Retract(fault)
		}
	case !e.Hits() || e.Side != side:
	case e.Ends:
		port.Retract(e.Fault)
	default:
		_ = port.Inject(e.Fault) // it was checked when it was read
	}
}

func (f *linkFaults) off() (all link.Features) {
	for _, features := range f.disabled {
		all |= features
	}
	return all
}

func (f *linkFaults) update(e topology.Event) {
	step := 1
	if e.Ends {
		step = -1
	}
	switch e.Do {
	case topology.Cut:
		f.cuts = max(f.cuts+step, 0)
	case topology.Blackhole:
		f.blackholes = max(f.blackholes+step, 0)
	case topology.Degrade:
		if !e.Ends {
			f.noises = append(f.noises, e.Noise)
		} else if i := slices.Index(f.noises, e.Noise); i >= 0 {
			f.noises = slices.Delete(f.noises, i, i+1)
		}
	case topology.Lose, topology.Corrupt, topology.Poison:
		if !e.Ends {
			f.injected[e.Side] = append(f.injected[e.Side], e.Fault)
		}
	case topology.Disable:
		for rest := e.Features; rest != 0; rest &= rest - 1 {
			if one := rest & -rest; !e.Ends {
				f.disabled = append(f.disabled, one)
			} else if i := slices.Index(f.disabled, one); i >= 0 {
				f.disabled = slices.Delete(f.disabled, i, i+1)
			}
		}
	case topology.Enable:
		f.disabled = slices.DeleteFunc(f.disabled, e.Features.Has)
	case topology.Restore:
		*f = linkFaults{}
	}
}

// over returns a port's random faults, given those that it has when nothing is wrong.
func (f *linkFaults) over(usual link.Faults) link.Faults {
	if last := len(f.noises) - 1; last >= 0 {
		f.noises[last].Replace(&usual)
	}
	if f.blackholes > 0 {
		usual.Drop = 1
	}
	return usual
}

func (cp *controlPlane) portAt(end topology.End) portAccess {
	switch g := cp.plan.net; {
	case end.Node < len(cp.devices) && cp.devices[end.Node] != nil:
		return hostPort(cp.devices[end.Node], end.Port)
	case g.IsHost(end.Node), len(cp.switches) == 0:
		return nil
	default:
		return func(use func(link.Time, *link.Port)) { cp.switches[end.Node-g.Hosts].withPort(end.Port, use) }
	}
}

func (cp *controlPlane) usable(i int) bool {
	up := true
	for _, end := range cp.plan.net.Links[i].Ends {
		if access := cp.portAt(end); access != nil {
			access(func(_ link.Time, port *link.Port) { up = up && port.Status().Up })
		}
	}
	return up
}

func (cp *controlPlane) pushRoutes() {
	tables := cp.controller.Tables()
	for i, s := range cp.switches {
		s.engine.Do(func(now clock.Time) { s.core.SetRoutes(now, tables.Switches[i]) })
	}
	cp.rerouteTrees()
	cp.plan.net.warnOfCycle(cp.plan.log, tables, "the routes around a failed link")
}
