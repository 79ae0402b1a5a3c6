package fabric

import "github.com/taprdma/taprdma/stack"

// DeviceConfig returns cfg's transport and link settings as those of one device, for
// a program that brings its own Wire and Addr. An MTU that cfg leaves zero
// stays so, and follows that wire.
func (cfg Config) DeviceConfig() (stack.Config, error) {
	p, err := newPlan(cfg, func(string) {})
	if err != nil {
		return stack.Config{}, err
	}
	own := stack.Config{Link: p.Link, Transport: p.transport, MTU: cfg.MTU, Seed: p.Seed}
	own.Link.Seed = p.Seed
	return own, nil
}
