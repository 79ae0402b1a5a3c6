package fabric

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/taprdma/taprdma/fabric/internal/linkkeys"
	"github.com/taprdma/taprdma/fabric/internal/pcapdir"
	"github.com/taprdma/taprdma/fabric/internal/topology"
	"github.com/taprdma/taprdma/internal/lab/jobenv"
	"github.com/taprdma/taprdma/internal/lab/launch"
	"github.com/taprdma/taprdma/internal/nic/sched"
	"github.com/taprdma/taprdma/internal/observe/monitor"
	"github.com/taprdma/taprdma/internal/rdma/verbs"
	"github.com/taprdma/taprdma/link"
)

const (
	// minLinkMTU is the least that IPv4 allows.
	minLinkMTU = 576

	simRate  = 100 * link.Gbps
	simDelay = time.Microsecond
)

// A plan is a Config that has been resolved: merged with its topology file, checked, and given its defaults.
// Each part depends only on those above it.
//
//	flags ─> Config ─┬─> newPlan ─> plan ─> nodes.go: each NIC, switch and port
//	topology file ───┘                │
//	    fabric.go runs them in this process, processes.go in one for each host, job_linux.go under mpirun
//
// A new wire is a row of wireTable, and a new transport a row of transportTable.
type plan struct {
	Config
	net       network
	transport chosenTransport
	paths     paths
	classes   classes
	queues    queues
	timeline  []topology.Event
	settings  Settings

	algorithms algorithms
	trace      *flowTrace // nil without Config.TraceFile

	sched    sched.Scheduler // real time, unless Start sets up a simulation
	log      *slog.Logger    // of the ports
	captures *pcapdir.Dir
	// plainMTUs is for RunSwitch: the MTU of each port that is plain Ethernet, and 0 for any other.
	plainMTUs []int
}

// newPlan is the one place where settings are resolved. It builds cfg's topology, unless graph is that
// already. It passes the links' warnings, now and later, to warn.
func newPlan(cfg Config, graph *topology.Graph, warn func(text string)) (_ *plan, err error) {
	cfg.Wire = cmp.Or(cfg.Wire, Mem)
	wire := cfg.Wire.kind()
	if wire.launched && !jobenv.Launched() {
		return nil, fmt.Errorf("%w: the %s wire joins ranks that mpirun, Slurm or torchrun has started, and this process is not one of several", ErrConfig, cfg.Wire)
	}
	if wire.name == "" && cfg.Wire != Auto {
		return nil, fmt.Errorf("%w: wire %q is not one of %v", ErrConfig, cfg.Wire, slices.Sorted(slices.Values(Wires())))
	}
	if cfg.Placement != "" {
		err = choose("placement", &cfg.Placement, "packed", "scattered")
	}
	if err == nil && graph == nil {
		if graph, err = buildGraph(&cfg); err == nil {
			err = cmp.Or(graph.Tune(cfg.Tune), graph.Plan(cfg.Timeline))
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrConfig, err)
	}
	p := &plan{Config: cfg, log: monitor.PortLogger(warn)}
	if err := p.resolve(graph); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrConfig, blameFileDefaults(cfg, graph, err))
	}
	return p, nil
}

// dryRun returns the plan of a fabric that is not to be built, and so warns of nothing.
func (cfg Config) dryRun() (*plan, error) { return newPlan(cfg, nil, func(string) {}) }

func (p *plan) resolve(graph *topology.Graph) (err error) {
	cfg := &p.Config
	virtual := cfg.Wire.Virtual()
	if cfg.Wire.BetweenProcesses() && graph.Hosts > launch.MaxHosts {
		return fmt.Errorf("%d ranks: %s runs at most %d, each a process; sim runs more", graph.Hosts, cfg.Wire, launch.MaxHosts)
	}
	if cfg.MaxFailures < 0 || cfg.MaxFailures > 0 && cfg.MaxFailures >= graph.Hosts {
		return fmt.Errorf("the most failures (--max-failures) must be from 0 to %d, so that one of the ranks is left", graph.Hosts-1)
	}
	if cfg.IPv6 {
		graph.Family = topology.IPv6
	}
	takeFileDefaults(cfg, graph)
	settings, err := linkkeys.Parse(cfg.LinkSettings)
	if err != nil {
		return err
	}
	cfg.Link = settings.Over(cfg.Link)
	p.net = network{graph, &cfg.Link}
	if err := checkAlgorithms(cfg.Algorithms); err != nil {
		return err
	}
	if p.transport, err = chooseTransport(cfg, p.net); err != nil {
		return err
	}
	if err := resolveLink(&cfg.Link, cfg.MTU, virtual); err != nil {
		return err
	}
	if err := cfg.Switch.resolve(p.net, p.transport); err != nil {
		return err
	}
	if p.paths, err = findPaths(p.net, cfg.MTU); err != nil {
		return err
	}
	if err := p.resolveAlgorithms(); err != nil {
		return err
	}
	if p.trace, err = newFlowTrace(p); err != nil {
		return err
	}
	maxRTT := p.paths.maxRTT
	if p.classes, err = addClasses(p.net, cfg.Switch, maxRTT, virtual); err != nil {
		return err
	}
	p.queues = queues{cfg.Switch, p.net, p.transport, maxRTT, virtual}
	if err := p.net.checkEvents(); err != nil {
		return err
	}
	if p.timeline, err = resolveTimeline(cfg, graph, maxRTT.Std(), virtual); err != nil {
		return err
	}
	if err := resolveTelemetry(cfg, graph.Switches(), maxRTT.Std(), virtual); err != nil {
		return err
	}
	p.captures = &pcapdir.Dir{Path: cfg.PcapDir, Virtual: virtual, Log: p.log}

	// Making a port checks its settings, warns of doubtful ones and works out the rest.
	sample, wire := cfg.Link, link.VirtualWire("")
	sample.Log = p.log
	wire.Virtual = virtual
	port, err := link.NewQueue(sample, wire)
	if err != nil {
		return err
	}
	p.settings = describe(p, port.Port)
	p.warnOfIdleSettings(virtual)
	return p.net.checkLinks(wire)
}

// takeFileDefaults fills what cfg leaves open from its topology file.
func takeFileDefaults(cfg *Config, graph *topology.Graph) {
	file, l := graph.Defaults, &cfg.Link
	*l = file.Settings.Under(*l)
	l.Rate = cmp.Or(l.Rate, file.Rate)
	l.Delay = cmp.Or(l.Delay, file.Delay)
	l.Features = cmp.Or(l.Features, file.Features)
	l.Buffer = cmp.Or(l.Buffer, file.Buffer)
	if noise := file.Noise; noise != nil {
		l.Faults.Loss = cmp.Or(l.Faults.Loss, noise.Loss)
		l.Faults.Burst = cmp.Or(l.Faults.Burst, noise.Burst)
		l.Faults.BER = cmp.Or(l.Faults.BER, noise.BER)
	}
	cfg.Switch.Queue = cmp.Or(cfg.Switch.Queue, file.Queues[0])
	cfg.Switch.ECN = cmp.Or(cfg.Switch.ECN, file.ECN)
	cfg.Detect = cmp.Or(cfg.Detect, graph.Detect)
}

// blameFileDefaults adds the line of a topology file's defaults to an error that a plan without them does not have.
func blameFileDefaults(cfg Config, graph *topology.Graph, err error) error {
	if graph.Defaults.Origin == "" {
		return err
	}
	plain := *graph
	plain.Defaults = topology.Tuning{}
	if _, other := newPlan(cfg, &plain, func(string) {}); other != nil && strings.HasSuffix(other.Error(), err.Error()) {
		return err
	}
	return fmt.Errorf("%s: defaults: %w", graph.Defaults.Origin, err)
}

func resolveLink(l *link.Config, payload int, virtual bool) error {
	if l.MAC != (link.MAC{}) || l.Seed != 0 || l.Capture != nil || l.Log != nil {
		return errors.New("the link's MAC, Seed, Capture and Log belong to one port each, and must be zero")
	}
	l.MTU = cmp.Or(l.MTU, max(payload+verbs.HeaderRoom, minLinkMTU))
	if l.MTU < payload+verbs.HeaderRoom {
		return fmt.Errorf("a link MTU of %d cannot carry a payload of %d and %d bytes of headers", l.MTU, payload, verbs.HeaderRoom)
	}
	if virtual {
		l.Rate = cmp.Or(l.Rate, simRate)
		l.Delay = cmp.Or(l.Delay, simDelay)
	}
	l.Delay = max(l.Delay, 0)
	return nil
}

// choose puts a name in its usual form, or gives it the first choice if it is empty.
func choose(what string, name *string, choices ...string) error {
	given := *name
	*name = cmp.Or(strings.ToLower(given), choices[0])
	if !slices.Contains(choices, *name) {
		return fmt.Errorf("%s %q is not one of %v", what, given, choices)
	}
	return nil
}

func namesOf[T any](table []T, nameOf func(T) string) (names []string) {
	for _, row := range table {
		names = append(names, nameOf(row))
	}
	return names
}
