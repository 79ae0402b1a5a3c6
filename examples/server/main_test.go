package main

import (
	"testing"

	"github.com/taprdma/taprdma/examples/internal/exampletest"
)

func TestMain(m *testing.M) { exampletest.Main(m, main) }

func TestServesRevokesAndNoticesADeath(t *testing.T) {
	exampletest.OnEachFabric(t, func(t *testing.T, flags string) {
		// 98 clients make both requests, and the other two make one.
		exampletest.Run(t, flags+" --requests 2", nil, 0, "client 0: refused at request 2", "lost client 99",
			"198 requests answered from 32 shared buffers", "100 clients: 98 closed, 1 revoked, 1 lost")
	})
}

func TestBadFlags(t *testing.T) {
	exampletest.Run(t, "--clients 1", nil, 2, "from 2 to 10000")
	exampletest.Run(t, "--clients 10001", nil, 2, "from 2 to 10000")
	exampletest.Run(t, "--timeout 1ns", nil, 2, "from 1ms to 1h")
	exampletest.Run(t, "--timeout 2h", nil, 2, "from 1ms to 1h")
	exampletest.Run(t, "--ranks 2", nil, 2, "at least 3 ranks")
}
