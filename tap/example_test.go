package tap_test

import (
	"context"
	"fmt"
	"log"
	"net/netip"

	"github.com/taprdma/taprdma/stack"
	"github.com/taprdma/taprdma/tap"
)

// A device on a TAP that the system's administrator has made.
func Example() {
	wire, err := tap.Open("nic0")
	if err != nil {
		log.Fatal(err)
	}
	device, err := stack.Open(stack.Config{Wire: wire, Addr: netip.MustParsePrefix("198.18.0.1/24")})
	if err != nil {
		log.Fatal(err)
	}
	defer device.Close(context.Background()) // and the wire with it
	fmt.Println(device.Addr(), "is on", wire.Info().Name)
}
