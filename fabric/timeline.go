package fabric

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/taprdma/taprdma/fabric/internal/topology"
)

// An Outage is a fault that is planned for some links.
type Outage struct {
	// Links names them: "leaf0:spine1" is those between two nodes, "leaf0:spine1:0"
	// the first of them, and "spine1" all of a node's.
	Links string
	// At counts from when the fabric is up; on TAP, from the first frame that a host
	// sends. A cut at zero is known to the routes from the start.
	At time.Duration
	// For is how long it lasts. Zero means for good.
	For time.Duration
	// Silent is [Cable.Blackhole] in place of [Cable.Cut].
	Silent bool
}

// ParseOutage reads "LINKS", "LINKS@AT" or "LINKS@AT+FOR", as in "leaf0:spine1@50ms+1s".
func ParseOutage(text string) (o Outage, err error) {
	links, span, timed := strings.Cut(text, "@")
	o.Links = links
	if !timed {
		return o, nil
	}
	at, length, ends := strings.Cut(span, "+")
	if o.At, err = topology.ParseDuration(at); err == nil && ends {
		if o.For, err = topology.ParseDuration(length); err == nil && o.For == 0 {
			err = fmt.Errorf("the outage %q would last no time", text)
		}
	}
	return o, err
}

// String gives the form that ParseOutage reads.
func (o Outage) String() string {
	text := o.Links + "@" + formatDuration(o.At)
	if o.For != 0 {
		text += "+" + formatDuration(o.For)
	}
	return text
}

func formatDuration(d time.Duration) string { return strings.Replace(d.String(), "µ", "u", 1) }

// HoldTimeline stops the clock of the planned faults, the controller and the telemetry file
// until resume is called. Called right after [Start], it lets a program connect first and
// have those times count from the start of its traffic.
func (f *Fabric) HoldTimeline() (resume func()) {
	f.operator.hold()
	return f.operator.resume
}

// chooseTimeline merges the outages with the topology's own events.
func (p *plan) chooseTimeline() error {
	const (
		detectTrips = 10
		realDetect  = 10 * time.Millisecond
	)
	if p.Detect < 0 {
		return fmt.Errorf("the detection time %v is negative", p.Detect)
	}
	usual := detectTrips * p.longestTrip.Std()
	if p.Wire != Sim {
		usual = max(usual, realDetect)
	}
	p.Detect = cmp.Or(p.Detect, p.graph.Detect, usual)

	p.timeline = slices.Clone(p.graph.Timeline)
	for _, o := range p.Outages {
		links, err := p.graph.FindLinks(o.Links)
		if err != nil {
			return fmt.Errorf("outage %v: %w", o, err)
		}
		if o.At < 0 || o.For < 0 {
			return fmt.Errorf("outage %v has a negative time", o)
		}
		start := topology.Event{At: o.At, Do: topology.Cut, Links: links}
		if o.Silent {
			start.Do = topology.Blackhole
		}
		p.timeline = append(p.timeline, start.Lasting(o.For)...)
	}
	slices.SortStableFunc(p.timeline, func(a, b topology.Event) int { return cmp.Compare(a.At, b.At) })
	return nil
}
