package fabric

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/taprdma/taprdma/fabric/internal/controller"
	"github.com/taprdma/taprdma/fabric/internal/topology"
	"github.com/taprdma/taprdma/internal/base/inet"
	"github.com/taprdma/taprdma/link"
)

// frameHeaders is what a frame may hold beyond its IP packet: an Ethernet header and a VLAN tag.
const frameHeaders = inet.EthernetLen + inet.TagLen

// A network is a topology and the settings of its links.
type network struct {
	*topology.Graph
	link *link.Config // of every link, but for what the topology gives it
}

// linkConfig returns what both ends of a link have in common.
func (n network) linkConfig(l *topology.Link) link.Config {
	cfg := *n.link
	cfg.Rate = l.RateIn(cfg.Rate)
	cfg.Delay = max(cmp.Or(l.Delay, cfg.Delay), 0)
	cfg.Features = n.features(l)
	cfg.Buffer = cmp.Or(l.Buffer, cfg.Buffer)
	if l.Settings != "" {
		cfg = l.Settings.Over(cfg)
	}
	if l.Noise != nil {
		l.Noise.Replace(&cfg.Faults)
	}
	// Half on the way in and half on the way out, so that both ends size their buffers for one delay.
	for _, end := range l.Ends {
		cfg.Delay += n.Nodes[end.Node].Latency / 2
	}
	return cfg
}

func (n network) features(l *topology.Link) link.Features { return cmp.Or(l.Features, n.link.Features) }

// anyLink reports whether some link's features pass the test.
func (n network) anyLink(test func(link.Features) bool) bool {
	return slices.ContainsFunc(n.Links, func(l topology.Link) bool { return test(n.features(&l)) })
}

// lossless reports whether a link with these features has flow control.
func lossless(f link.Features) bool { return f.Has(link.CBFC) || f.Has(link.PFC) || f.Has(link.Pause) }

func lossy(f link.Features) bool { return !lossless(f) }

// maxFrame is the length of the longest frame.
func (n network) maxFrame() int { return n.link.MTU + frameHeaders }

// portFaults returns a port's random faults while nothing else is wrong.
func (n network) portFaults(end topology.End) link.Faults {
	l, _ := n.LinkAt(end)
	faults := n.linkConfig(l).Faults
	if !n.IsHost(end.Node) {
		faults.Drop, faults.Reorder, faults.Dup = 0, 0, 0
	}
	return faults
}

func (n network) hopFrom(end topology.End) Hop {
	l, _ := n.LinkAt(end)
	cfg := n.linkConfig(l)
	return Hop{n.Nodes[end.Node].Name, n.peerName(end), cfg.Rate, cfg.Delay}
}

func (n network) peerName(end topology.End) string { return n.Nodes[n.Peer(end).Node].Name }

// checkLinks tries the settings of each link that has its own.
func (n network) checkLinks(wire link.WireInfo) error {
	tried := map[topology.Tuning]bool{{}: true}
	for i := range n.Links {
		l := &n.Links[i]
		if tried[l.Tuning] {
			continue
		}
		tried[l.Tuning] = true
		_, err := link.NewQueue(n.linkConfig(l), wire)
		if err = cmp.Or(err, n.checkQueue(l.Queues[0]), n.checkQueue(l.Queues[1])); err != nil {
			return fmt.Errorf("%s: %s: %w", cmp.Or(l.Origin, n.Name), n.LinkName(i), err)
		}
	}
	return nil
}

func (n network) checkQueue(bytes int) error {
	if bytes != 0 && bytes < n.maxFrame() {
		return fmt.Errorf("a queue of %d bytes cannot hold a frame of %d", bytes, n.maxFrame())
	}
	return nil
}

// warnOfCycle says so if tables could deadlock a lossless class.
func (n network) warnOfCycle(log *slog.Logger, tables *controller.Tables, which string) {
	if !n.anyLink(lossless) {
		return
	}
	if ring := tables.Cycle(func(i int) bool { return lossless(n.features(&n.Links[i])) }); ring != nil {
		var names []string
		for _, node := range append(ring, ring[0]) {
			names = append(names, n.Nodes[node].Name)
		}
		log.Warn(which+" form a cyclic buffer dependency, so a lossless class can deadlock", "ring", strings.Join(names, " > "))
	}
}
