package fabric

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/taprdma/taprdma/fabric/internal/switching"
	"github.com/taprdma/taprdma/fabric/internal/topology"
	"github.com/taprdma/taprdma/internal/base/clock"
	"github.com/taprdma/taprdma/internal/base/inet"
	"github.com/taprdma/taprdma/internal/nic/isolation"
	"github.com/taprdma/taprdma/link"
)

const (
	// dataDSCP is a code point of RDMA data.
	dataDSCP = 8
	// trimmedWeight gives trimmed packets up to three quarters of a link that data wants too.
	trimmedWeight = 3
	maxWeight     = 255
	// priorities is how many classes PFC can pause.
	priorities = 8

	// holdRTTs is how many of the longest round trips an isolation outlasts its cause.
	holdRTTs = 4
	// leastRealHold outlasts a process that is late with its next request.
	leastRealHold = 20 * clock.Millisecond
)

// classes are the traffic classes that a fabric adds to its links: for trimmed packets, for each tenant, and for isolated flows.
type classes struct {
	net       network
	data      link.Class
	added     link.ClassSet // those like data
	isolation switching.Isolation
	tenants   *switching.Tenants // nil if there are none
}

// addClasses adds them to net's link settings.
func addClasses(net network, s SwitchConfig, maxRTT clock.Duration, virtual bool) (classes, error) {
	c := classes{net: net, data: link.ClassData}
	if class, moved := net.link.DSCP[dataDSCP]; moved {
		c.data = class
	}
	if s.Trim == TrimOn {
		c.addTrimmed()
	}
	if err := c.addTenants(s.Trim == TrimOn); err != nil || !s.Isolate {
		return c, err
	}
	hold := holdRTTs * maxRTT
	if !virtual {
		hold = max(hold, leastRealHold)
	}
	err := c.addIsolation(min(hold, isolation.MaxHold))
	return c, err
}

// ownMaps returns the link settings with maps that may be changed, as the user's may not.
func (c *classes) ownMaps() *link.Config {
	l := c.net.link
	if l.Classes = maps.Clone(l.Classes); l.Classes == nil {
		l.Classes = link.DefaultClasses()
	}
	if l.DSCP = maps.Clone(l.DSCP); l.DSCP == nil {
		l.DSCP = map[uint8]link.Class{}
	}
	return l
}

// freeClass returns the first class below limit that l has no use for, counting round from that of data.
func freeClass(l *link.Config, limit link.Class) (class link.Class, ok bool) {
	mapped := slices.AppendSeq(slices.Collect(maps.Values(l.DSCP)), maps.Values(l.PCP))
	mapped = append(mapped, link.ClassDefault, link.ClassControl)
	for i := range limit - 1 {
		class = (link.ClassData + 1 + i) % limit
		if _, taken := l.Classes[class]; !taken && !slices.Contains(mapped, class) {
			return class, true
		}
	}
	return 0, false
}

// addTrimmed gives trimmed packets a class of their own, unless the configuration has placed them.
func (c *classes) addTrimmed() {
	l := c.ownMaps()
	if _, placed := l.DSCP[uint8(inet.TrimmedDSCP)]; placed {
		return
	}
	if class, ok := freeClass(l, link.NumClasses); ok {
		l.Classes[class] = link.ClassConfig{Weight: trimmedWeight}
		l.DSCP[uint8(inet.TrimmedDSCP)] = class
		l.DSCP[uint8(inet.TrimmedLastHopDSCP)] = class
	}
}

// addLikeData adds a class like that of data, but for its weight unless that is zero.
func (c *classes) addLikeData(weight int) (link.Class, error) {
	l := c.ownMaps()
	like := l.Classes[c.data]
	if like.Strict {
		return 0, errors.New("data is in a strict class, which shares a link with no other")
	}
	limit, whose := link.Class(link.NumClasses), "a link"
	if c.net.anyLink(func(f link.Features) bool { return f.Has(link.PFC) }) {
		limit, whose = priorities, "PFC"
	}
	class, ok := freeClass(l, limit)
	if !ok {
		return 0, fmt.Errorf("all %d that %s has are in use", limit, whose)
	}
	like.Weight = cmp.Or(weight, like.Weight)
	l.Classes[class] = like
	c.added |= 1 << class
	return class, nil
}

// addTenants gives each tenant a class between switches, so that it has its own queues,
// buffers and pauses there. A host's link carries one tenant, and needs none.
func (c *classes) addTenants(trimming bool) (err error) {
	net := c.net
	if len(net.Tenants) == 0 {
		return nil
	}
	c.tenants = &switching.Tenants{Classes: map[switching.Tenant]link.Class{}}
	for i, t := range net.Tenants {
		for _, rank := range net.HostsOf(t.Name) {
			for _, family := range topology.Families {
				c.tenants.Add(net.Address(rank, family).Addr(), switching.Tenant(i+1))
			}
		}
	}
	if !net.Routed() {
		return nil
	}
	for i, l := range net.Links {
		if net.JoinsSwitches(i) && net.features(&l).Has(link.Plain|link.PFC) {
			return fmt.Errorf("tenants have a class each, which %s cannot pause: plain frames do not carry their class", net.LinkName(i))
		}
	}
	shares := 0
	for i, t := range net.Tenants {
		if c.tenants.Classes[switching.Tenant(i+1)], err = c.addLikeData(t.Share); err != nil {
			return fmt.Errorf("%s: the tenant %s needs a class: %w", t.Origin, t.Name, err)
		}
		shares += t.Share
	}
	if trimming { // trimmed packets keep their part of a link that every tenant wants
		class := net.link.DSCP[uint8(inet.TrimmedDSCP)]
		trimmed := net.link.Classes[class]
		trimmed.Weight = min(max(trimmed.Weight, 1)*shares, maxWeight)
		net.link.Classes[class] = trimmed
	}
	return nil
}

func (c *classes) addIsolation(hold clock.Duration) error {
	pausesByClass := func(f link.Features) bool { return f.Has(link.PFC) || f.Has(link.CBFC) }
	switch {
	case c.net.Switches() == 0:
		return errors.New("congestion isolation has no effect without a switch")
	case c.tenants != nil:
		return errors.New("congestion isolation cannot be combined with tenants, whose shares its class would get around")
	case !c.net.anyLink(func(f link.Features) bool { return pausesByClass(f) && !f.Has(link.Plain) }):
		return errors.New("congestion isolation needs links with pfc or cbfc, and not plain ones, whose frames do not carry their class")
	}
	class, err := c.addLikeData(0)
	if err != nil {
		return fmt.Errorf("congestion isolation needs a class: %w", err)
	}
	c.isolation = switching.Isolation{Class: class, Hold: hold}
	return nil
}
