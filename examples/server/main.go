// Server serves many clients from one shared receive queue. Each client gets the key to a mailbox of its own, writes
// documents there, and asks for their checksums. The server revokes one client's key, and notices that another has
// died while idle.
//
// Rank 0 is the server. The last rank has only the client that dies, and the ranks between share the others.
//
//	go run ./examples/server
//	go run ./examples/server --wire sim --clients 500 --transport rocev2
package main

import (
	"context"
	"time"

	"github.com/alecthomas/kong"

	"github.com/taprdma/taprdma/fabric"
	"github.com/taprdma/taprdma/internal/cli"
)

const (
	port        = 7471
	mailboxSize = 16 << 10
	requestSize = 4 // the document's length
	revoked     = 0 // the client that loses its key after one request

	maxClients = 10_000
	maxTimeout = time.Hour // a simulation counts as stalled before a longer one ends
)

type options struct {
	Clients    int           `default:"100" help:"Number of clients."`
	Requests   int           `default:"10" help:"Requests from each."`
	Timeout    time.Duration `default:"2s" help:"How long a client's device may be silent before it counts as dead."`
	cli.Fabric `embed:""`
}

func main() {
	var o options
	cli.Main("server", "Serve many clients from one shared receive queue.", &o, func(ctx context.Context, _ *kong.Context) error {
		if o.Clients < 2 || o.Clients > maxClients || o.Requests < 2 || o.Timeout < time.Millisecond || o.Timeout > maxTimeout {
			return cli.Usagef("--clients must be from 2 to %d, --requests at least 2, and --timeout from 1ms to %v", maxClients, maxTimeout)
		}
		if o.Ranks == 0 && o.TakesAnyRanks() {
			o.Ranks = 4
		}
		cfg, err := o.Config()
		if err != nil {
			return err
		}
		if settings, err := cfg.Settings(); err == nil && settings.Ranks < 3 {
			return cli.Usagef("this needs at least 3 ranks: the server, the clients, and one that dies")
		}
		return fabric.Run(ctx, cfg, func(ctx context.Context, h *fabric.Host) error {
			switch h.Rank {
			case 0:
				return o.serve(ctx, h)
			case len(h.Peers) - 1:
				return o.dieIdle(ctx, h)
			default:
				return o.runClients(ctx, h)
			}
		})
	})
}
