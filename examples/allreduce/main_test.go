package main

import (
	"strings"
	"testing"
	"time"

	"github.com/taprdma/taprdma/examples/internal/exampletest"
)

const exact = "every element is exact"

func TestMain(m *testing.M) { exampletest.Main(m, main) }

func wantExact(t *testing.T, wire string) {
	t.Helper()
	for _, flags := range []string{"", "--ranks 2 --loss 0.01", "--ranks 3 --algorithm tree --link none --loss 0.01 --reorder 0.05"} {
		exampletest.Run(t, "-s 1000004 -n 1 --wire "+wire+" "+flags, nil, 0, "wire "+wire, exact)
	}
}

func TestExactInOneProcess(t *testing.T) {
	wantExact(t, "sim")
	wantExact(t, "mem")
}

func TestOneSeedPrintsTheSameBytes(t *testing.T) {
	const flags = "--wire sim -s 256K -n 2 --link none --loss 0.02 --seed 7"
	if first, second := exampletest.Run(t, flags, nil, 0, "on 4 ranks"), exampletest.Run(t, flags, nil, 0); first != second {
		t.Errorf("first:\n%s\nsecond:\n%s", first, second)
	}
}

func TestTimesAreRounded(t *testing.T) {
	for d, want := range map[time.Duration]string{134113764: "134.1ms", 12345: "12.35µs", 9999: "9.999µs", 0: "0s"} {
		if got := fourDigits(d).String(); got != want {
			t.Errorf("%v is printed as %s, want %s", d, got, want)
		}
	}
}

func TestBadFlagsGetOneLine(t *testing.T) {
	for flags, want := range map[string]string{"-s 6": "multiple of 4", "-n 0": "at least 1", "--algorithm star": "ring, halving, tree"} {
		if output := exampletest.Run(t, flags, nil, 2, want); strings.Count(output, "\n") != 1 {
			t.Errorf("%s:\n%s", flags, output)
		}
	}
}

func TestExactOverRoCEv2(t *testing.T) {
	for _, recovery := range []string{"sack", "gbn"} {
		for _, link := range []string{"pfc", "llr,cbfc", "none --loss 0.01"} {
			exampletest.Run(t, "-s 1000004 -n 1 --wire sim --transport rocev2 --recovery "+recovery+" --link "+link, nil, 0, "transport rocev2", exact)
		}
	}
}
