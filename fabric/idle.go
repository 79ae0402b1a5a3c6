package fabric

import (
	"fmt"
	"maps"
	"slices"

	"github.com/taprdma/taprdma/fabric/internal/topology"
	"github.com/taprdma/taprdma/internal/base/clock"
	"github.com/taprdma/taprdma/link"
)

// This file warns of settings and timeline events that are valid, but change nothing.

// warnOfIdleSettings names those that have no effect on their link.
func (p *plan) warnOfIdleSettings(virtual bool) {
	n, inUse := p.net, p.classesInUse(virtual)
	for i := range n.Links {
		l := &n.Links[i]
		if i > 0 && l.Tuning == n.Links[i-1].Tuning {
			continue
		}
		warn := func(text string) { p.log.Warn(text, "cable", n.LinkName(i)) }
		cfg := n.linkConfig(l)
		for key := range l.Settings.Each {
			if !key.Acts(cfg.Features) {
				warn(key.Name + " has no effect on a link without " + key.Needed())
			}
		}
		if cfg.Retry.OnFlush != link.Block && !cfg.Retry.StayFlushed {
			warn("llr-on-flush has no effect without llr-stay-flushed, as FLUSH leads to INIT at once")
		}
		if len(cfg.PCP) > 0 && virtual {
			warn("pcp-map has no effect in sim, whose hosts send no VLAN tags")
		}
		if cfg.CtlOSSpacing != 0 && !virtual {
			warn("ctlos-spacing has no effect in real time")
		}
		for _, class := range slices.Sorted(maps.Keys(cfg.Classes)) {
			switch c := cfg.Classes[class]; {
			case c.Weight == 0:
			case c.Strict:
				warn(fmt.Sprintf("vc-weights has no effect on class %d, which is strict (--vc-strict)", class))
			case !inUse.Has(class):
				warn(fmt.Sprintf("vc-weights has no effect on class %d, which gets no frames (--dscp-map)", class))
			}
		}
	}
}

// classesInUse returns those that a frame can get. It keeps the class of its first link, so any link's maps count.
func (p *plan) classesInUse(virtual bool) link.ClassSet {
	used := p.classes.added | 1<<link.ClassDefault | 1<<link.ClassData | 1<<link.ClassControl
	if !virtual {
		used |= 1<<priorities - 1 // by VLAN priority
	}
	for i := range p.net.Links {
		if l := &p.net.Links[i]; i == 0 || l.Tuning != p.net.Links[i-1].Tuning {
			cfg := p.net.linkConfig(l)
			for _, class := range slices.AppendSeq(slices.Collect(maps.Values(cfg.DSCP)), maps.Values(cfg.PCP)) {
				used |= 1 << class
			}
		}
	}
	return used
}

// A begunEvent is one that Hits, with what its ports had counted when it began.
type begunEvent struct {
	topology.Event
	struck uint64
}

// struck returns how many things the ports of an event that Hits have lost or spoiled, by any fault.
func (cp *controlPlane) struck(e topology.Event) (n uint64) {
	for _, i := range e.Links {
		if access := cp.portAt(cp.plan.net.Links[i].Ends[e.Side]); access != nil {
			access(func(_ link.Time, port *link.Port) {
				faults := port.Counters().Faults
				n += faults.Lost + faults.Corrupted + faults.Poisoned
			})
		}
	}
	return n
}

// warnOfIdleEvents is for the end of a run whose ports are all in this process.
func (cp *controlPlane) warnOfIdleEvents() {
	cp.do(func(now clock.Time) {
		hit := map[string]bool{} // by origin, as an event with senders on both sides of its links is split in two
		for _, e := range cp.begun {
			hit[e.Origin] = hit[e.Origin] || cp.struck(e.Event) != e.struck
		}
		for _, e := range cp.begun {
			if !hit[e.Origin] {
				cp.plan.log.Warn(fmt.Sprintf("%s: the event at %s had no effect: nothing was sent that it would hit", e.Origin, formatDuration(e.At)))
			}
		}
		late := func(e topology.Event) bool { return !e.Ends && clock.After(e.At) > now }
		if i := slices.IndexFunc(cp.timeline, late); i >= 0 {
			cp.plan.log.Warn(fmt.Sprintf("the run ended before the event at %s, so that and any later ones had no effect", formatDuration(cp.timeline[i].At)))
		}
	})
}
