package collective

import (
	"context"
	"fmt"

	"github.com/taprdma/taprdma/collective/internal/mesh"
	"github.com/taprdma/taprdma/collective/internal/plan"
)

// SwitchCounters says what became of the calls that [Switch] applies to.
type SwitchCounters struct {
	// InSwitches counts those that the switches did, and OnHosts those that fell back, wholly or in part.
	InSwitches, OnHosts uint64
	// Why is the latest reason to fall back, or nil if there has been none.
	Why error
	// Resent counts the packets that this rank has sent to its switch again. The rest is the same on every rank.
	Resent uint64
}

func (s SwitchCounters) String() string {
	text := fmt.Sprintf("the switches did %d of %d calls", s.InSwitches, s.InSwitches+s.OnHosts)
	if s.Why != nil {
		text += fmt.Sprintf("; the hosts took over because %v", s.Why)
	}
	return text
}

// SwitchCounters returns zeros unless the group's algorithm is [Switch]. Call it between calls.
func (g *Group) SwitchCounters() SwitchCounters { return SwitchCounters(g.mesh.TreeStats()) }

// runOffloadable is run for a call that the switches can do. write is given the part that is left to the hosts.
// The rank adds in, and gets the result in out. Either is nil if the rank has none.
func (g *Group) runOffloadable(ctx context.Context, name string, call mesh.Call, out, in []byte, write func(plan.Algorithm, plan.Vector)) error {
	if err := g.enter(ctx, name); err != nil {
		return err
	}
	defer g.leave()
	call.Algorithm = plan.Algorithm(g.cfg.Algorithm)
	rest := plan.Vector{Count: int(call.Count), Width: call.Type.Width()}
	if g.cfg.Algorithm == Switch {
		whole, done, err := g.mesh.Offload(ctx, call, out, in)
		if err != nil {
			return failure(name, err)
		}
		if whole {
			return nil
		}
		rest.Count -= done / rest.Width
		out, in = out[min(done, len(out)):], in[min(done, len(in)):]
	}
	if call.Function == mesh.Broadcast && out == nil {
		out = in // the hosts' plans keep the root's data in Dst
	}
	return g.onHosts(ctx, name, call, out, in, func(a plan.Algorithm) { write(a, rest) })
}
