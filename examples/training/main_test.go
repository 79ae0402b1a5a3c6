package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/taprdma/taprdma/examples/internal/exampletest"
)

func TestMain(m *testing.M) { exampletest.Main(m, main) }

func TestLearnsAsASingleProcessDoes(t *testing.T) {
	exampletest.OnEachFabric(t, func(t *testing.T, flags string) {
		out := exampletest.Run(t, flags+" --ranks 3 --samples 100 --hidden 8 --steps 100", nil, 0, "loss on 3 ranks", "the losses match")
		_, verdict, _ := strings.Cut(out, "step; ")
		var right int
		if _, err := fmt.Sscanf(verdict, "%d of 100", &right); err != nil || right < 90 {
			t.Errorf("the model has not learnt:\n%s", out)
		}
	})
}

func TestARankMayHaveNoSamples(t *testing.T) {
	exampletest.Run(t, "--wire sim --ranks 5 --samples 3 --steps 5", nil, 0, "the losses match")
}

func TestBadFlags(t *testing.T) {
	exampletest.Run(t, "--steps 0", nil, 2, "from 1 to 1000000")
	exampletest.Run(t, "--hidden 1000001", nil, 2, "from 1 to 1000000")
}
