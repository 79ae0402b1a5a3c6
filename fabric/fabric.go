package fabric

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/taprdma/taprdma/internal/lab/jobenv"
	"github.com/taprdma/taprdma/internal/lab/launch"
	"github.com/taprdma/taprdma/internal/lab/medium"
	"github.com/taprdma/taprdma/internal/nic/sim"
	"github.com/taprdma/taprdma/link"
	"github.com/taprdma/taprdma/stack"
)

// ErrStalled is wrapped by the error of a run on [Sim] in which every task waits
// for something that cannot happen. The text says who waits for what.
var ErrStalled = sim.ErrStalled

// gracePeriod is how long ranks have to return once their context has ended.
// Then their devices are stopped under them, which ends a loop that only polls.
const gracePeriod = time.Second

// Run builds a fabric, calls rank on each of its hosts, and takes it down when
// all have returned. The first failure ends every rank's context, and is returned
// with the rank's number; the errors that it causes in other ranks are not.
//
// On [TAP] and [SHM], Run starts this program again for each host, with the same arguments.
// There the code before Run runs again, Run calls rank, and the process exits
// without returning from Run. So ranks share no variables, and a program makes
// one such call; see [Exec] for more.
//
// In a program that `taprdma run` or Exec has started, the first Run that names no wire is [Attach],
// unless cfg has another number of ranks, a topology or outages, or another program has the host.
//
// In a process that mpirun, Slurm or torchrun has started as one of several, and
// unless cfg.Wire is Mem or Sim, Run builds no fabric. It joins the others over the
// machines' own network or shared memory, calls rank once, and returns the result of the whole run.
func Run(ctx context.Context, cfg Config, rank func(context.Context, *Host) error) error {
	if cfg.Wire == Auto || cfg.Wire.BetweenProcesses() {
		resumeSupervisor(cfg.Algorithms)
	}
	leftOpen := cfg.Wire == "" || cfg.Wire == Auto
	if (leftOpen || cfg.Wire.BetweenProcesses()) && jobenv.Launched() {
		if cfg.MaxFailures != 0 {
			return fmt.Errorf("%w: MaxFailures needs ranks that taprdma has started, and another launcher started these", ErrConfig)
		}
		if wrapped() {
			return attachBorrowed(ctx, cfg, rank)
		}
		return joinJob(ctx, cfg, rank)
	}
	if cfg.Wire == "" && hostAwaits() {
		if took, err := runOnHost(ctx, cfg, rank); took {
			return err
		}
	}
	if cfg.Wire == Auto {
		if _, err := cfg.Settings(); err != nil {
			return err // before any word of falling back
		}
		cfg.Wire = cfg.Wire.Resolve(cfg.Warnings)
	}
	if cfg.Wire.BetweenProcesses() {
		return runProcesses(ctx, cfg, rank)
	}
	f, err := Start(ctx, cfg)
	if err != nil {
		return err
	}
	err = f.Run(ctx, rank)
	return cmp.Or(err, f.Close())
}

// A Fabric is a network inside this process, on any wire but [UDP]. On Sim it
// belongs to the goroutine that started it and to its hosts' tasks, and virtual
// time passes whenever that goroutine blocks in a call to a Host or the verbs.
type Fabric struct {
	// Hosts, by rank, are for use outside Run. Their tasks last until Close.
	Hosts []*Host

	plan   *plan
	cables cabling
	// A restart changes devices and switches. It holds nodesMu, which is taken last, and the control plane's lock.
	nodesMu    sync.Mutex
	devices    []*stack.Device
	switches   switches
	control    *controlPlane
	background *localRun // of Hosts
	closing    sync.Once
	closeErr   error
}

// Start builds a fabric and returns when its links are up. The context of its
// Hosts' tasks ends with ctx. The caller must call Close. On [TAP] this process
// makes the devices itself, so it needs the rights of root, if only in a user namespace.
func Start(ctx context.Context, cfg Config) (*Fabric, error) {
	p, err := newPlan(cfg, nil, cfg.warnOnce())
	if err != nil {
		return nil, err
	}
	if p.Wire.kind().setUp == nil {
		return nil, fmt.Errorf("%w: Start keeps all hosts in this process, so its wire is one of %v, not %s", ErrConfig, Wires(), p.Wire)
	}
	cables := p.Wire.kind().setUp(p)
	if world := p.sched.World; world != nil {
		world.UseConstant(ctx)
	}
	f := &Fabric{plan: p, cables: cables}
	if err := p.prepare(); err != nil {
		return nil, err
	}
	wires, err := p.layCables(cables)
	if err != nil {
		return nil, launch.ExplainDescriptors(err)
	}
	f.background = newLocalRun(ctx, f)
	if err := f.startNodes(ctx, wires); err != nil {
		f.abortDevices()
		f.background.cancel(err)
		_, _ = f.switches.close(), p.captures.Close() // the first error is the cause
		medium.CloseAll(wires...)                     // some have found no owner
		cables.release()
		return nil, launch.ExplainDescriptors(err)
	}
	f.control.start()
	f.Hosts = f.background.makeHosts()
	return f, nil
}

func (f *Fabric) startNodes(ctx context.Context, wires [][]link.Wire) (err error) {
	graph := f.plan.net
	f.switches, err = startSwitches(f.plan, wires, func(cause error) { f.background.fail(cause, false) })
	if err != nil {
		return err
	}
	for rank := range graph.Hosts {
		own := f.plan.deviceConfig(rank, wires[rank]...)
		own.ClosedBeforeExit = true // or else its peers exit with it
		device, err := stack.Open(own)
		if err != nil {
			return fmt.Errorf("rank %d: %w", rank, err)
		}
		f.devices = append(f.devices, device)
	}
	f.control = newControlPlane(f.plan, f.switches, f.devices)
	for _, l := range graph.Links {
		for _, end := range l.Ends {
			if err := f.plan.awaitLink(ctx, end, f.control.portAt(end)); err != nil {
				return err
			}
		}
	}
	return nil
}

// prepare comes once before a run, in the process that starts it. It starts the run's files.
func (p *plan) prepare() error {
	p.net.warnOfCycle(p.log, p.paths.routes, "the routes")
	var ports []string
	for _, l := range p.net.Links {
		ports = append(ports, p.net.PortName(l.Ends[0]), p.net.PortName(l.Ends[1]))
	}
	// All are open together, as they will be in a run, so that a lack of descriptors shows too.
	if err := cmp.Or(p.captures.Create(ports...), p.captures.Close()); err != nil {
		return fmt.Errorf("%w: %w", ErrConfig, err)
	}
	return cmp.Or(startCSV("telemetry", p.TelemetryFile, telemetryHeader), startCSV("the trace", p.TraceFile, traceHeader))
}

// Run calls rank on every host, as the function [Run] does, and leaves the
// fabric running. Each call has Hosts of its own, on the fabric's devices.
func (f *Fabric) Run(ctx context.Context, rank func(context.Context, *Host) error) error {
	run := newLocalRun(ctx, f)
	defer run.cancel(context.Canceled)
	run.makeHosts()
	run.start(rank)
	interruption := run.wait(run.ctx)
	run.cancel(errRunFailed)
	f.awaitRanks(run)
	switch cause := run.cause(); {
	case errors.Is(interruption, ErrStalled):
		return interruption // it names every rank, and is the fault of no one of them
	case ctx.Err() != nil && (isSecondary(cause) || errors.Is(cause, context.Cause(ctx))):
		return context.Cause(ctx)
	default:
		return cause
	}
}

// awaitRanks waits for ranks whose context has ended.
func (f *Fabric) awaitRanks(run *localRun) {
	grace, cancel := f.plan.sched.WithTimeout(context.Background(), gracePeriod)
	defer cancel()
	if run.wait(grace) != nil {
		f.abortDevices()
		_ = run.wait(context.Background()) // only a stall fails this, and it ends the ranks too
	}
}

// Totals reads the counters of the whole fabric. It works after Close too.
func (f *Fabric) Totals() Totals {
	devices, switches := f.nodes()
	t := switches.totals()
	for _, device := range devices {
		t.add(DeviceTotals(device))
	}
	return t
}

// Close ends the tasks of Hosts and stops every device and switch at once.
// It returns the first failure of such a task.
func (f *Fabric) Close() error {
	f.closing.Do(func() { f.closeErr = f.close() })
	return f.closeErr
}

func (f *Fabric) close() error {
	for _, h := range f.Hosts {
		h.cancel(errReturned)
	}
	f.background.start(func(context.Context, *Host) error { return nil }) // which waits for each host's tasks
	f.awaitRanks(f.background)
	f.control.warnOfIdleEvents()
	telemetryErr := f.control.stop() // and no restart can follow
	defer f.cables.release()
	f.abortDevices()
	f.background.cancel(context.Canceled)
	if world := f.plan.sched.World; world != nil {
		world.Settle() // or the tasks of Device.Go would never return
	}
	return cmp.Or(f.background.cause(), telemetryErr, f.switches.close(), f.plan.captures.Close(), f.plan.trace.close())
}

func (f *Fabric) abortDevices() {
	devices, _ := f.nodes()
	for _, device := range devices {
		device.AbortNIC()
	}
}
