package tap_test

import (
	"errors"
	"fmt"

	"github.com/taprdma/taprdma/tap"
)

// Open never makes a TAP.
func ExampleOpen() {
	if _, err := tap.Open("no-such-tap"); errors.Is(err, tap.ErrNotFound) {
		fmt.Println("make it first")
	}
	// Output: make it first
}
