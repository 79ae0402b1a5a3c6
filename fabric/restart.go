package fabric

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"

	"github.com/taprdma/taprdma/fabric/internal/topology"
	"github.com/taprdma/taprdma/internal/base/clock"
	"github.com/taprdma/taprdma/internal/lab/medium"
	"github.com/taprdma/taprdma/link"
	"github.com/taprdma/taprdma/stack"
)

// Restart gives a rank a new device with the same address, which Hosts[rank] holds
// from then on. An old one that still runs is killed. Its counts leave Totals.
func (f *Fabric) Restart(rank int) error {
	err := f.replaceNode(f.Cable(rank), func() error {
		f.Kill(rank)
		wires, err := f.reopenWires(rank)
		if err != nil {
			return err
		}
		cfg := f.plan.deviceConfig(rank, wires...)
		cfg.Seed ^= f.restartSeed() // a new process has new keys and sequence numbers
		cfg.ClosedBeforeExit = true // as the one before
		device, err := stack.Open(cfg)
		if err != nil {
			return err
		}
		f.nodesMu.Lock()
		defer f.nodesMu.Unlock()
		f.devices[rank], f.Hosts[rank].Device = device, device
		return nil
	})
	if err != nil {
		return fmt.Errorf("restart rank %d: %w", rank, err)
	}
	return nil
}

func (f *Fabric) restartSeed() uint64 {
	if world := f.plan.sched.World; world != nil {
		return uint64(world.Now())
	}
	return rand.Uint64()
}

// RestartSwitch makes the named switch lose its frames, all that it has learnt and its
// counters. It is back at once: cut its [Fabric.Links] to keep it away.
func (f *Fabric) RestartSwitch(name string) error {
	g := f.plan.net
	node, err := g.Find(name)
	switch {
	case err != nil:
		return err
	case g.IsHost(node):
		return fmt.Errorf("%s is a host, not a switch", name)
	case f.plan.TelemetryFile != "":
		return fmt.Errorf("%w: telemetry cannot follow a switch through a restart", errors.ErrUnsupported)
	}
	if err := f.replaceNode(Cable{f.control, g.Nodes[node].Links}, func() error { return f.replaceSwitch(node) }); err != nil {
		return fmt.Errorf("restart %s: %w", name, err)
	}
	f.control.do(func(clock.Time) { f.control.pushRoutes() })
	return nil
}

func (f *Fabric) replaceSwitch(node int) error {
	g := f.plan.net
	old := f.switches[node-g.Hosts]
	failed := old.engine.Failed
	if err := (switches{old}).close(); err != nil {
		return err
	}
	old.withdraw = func() {}
	wires, err := f.reopenWires(node)
	if err != nil {
		return err
	}
	s, err := startSwitch(f.plan, node, wires, failed)
	if err != nil {
		return err
	}
	f.nodesMu.Lock()
	defer f.nodesMu.Unlock()
	f.switches[node-g.Hosts] = s
	return nil
}

func (f *Fabric) reopenWires(node int) (wires []link.Wire, err error) {
	for _, port := range f.plan.net.PortNames(node) {
		wire, err := f.cables.reopen(port)
		if err != nil {
			medium.CloseAll(wires)
			return nil, err
		}
		wires = append(wires, wire)
	}
	return wires, nil
}

// replaceNode holds the control plane still, as it shares the lists of nodes. The node's
// cable is pulled meanwhile, and putting it back gives the new ports the faults in force.
func (f *Fabric) replaceNode(cable Cable, replace func() error) error {
	err := net.ErrClosed
	f.control.do(func(now clock.Time) {
		f.control.apply(now, topology.Event{Do: topology.Cut, Links: cable.links})
		f.control.begun = nil // the node's counters start again
		err = replace()
		f.control.apply(now, topology.Event{Do: topology.Cut, Links: cable.links, Ends: true})
	})
	return err
}

// nodes returns those that run at this moment.
func (f *Fabric) nodes() ([]*stack.Device, switches) {
	f.nodesMu.Lock()
	defer f.nodesMu.Unlock()
	return slices.Clone(f.devices), slices.Clone(f.switches)
}

func (f *Fabric) device(rank int) *stack.Device {
	f.nodesMu.Lock()
	defer f.nodesMu.Unlock()
	return f.devices[rank]
}

// WithPorts is [stack.Device.WithPort] for both ends of each link, switches' included.
// Random faults that it sets last until the link is next cut, blackholed or restored.
func (c Cable) WithPorts(use func(now link.Time, port *link.Port)) {
	c.control.do(func(clock.Time) {
		for _, i := range c.links {
			for _, end := range c.control.plan.net.Links[i].Ends {
				c.control.portAt(end)(use)
			}
		}
	})
}
