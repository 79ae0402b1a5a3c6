//go:build verbs

package capi_test

import (
	"debug/buildinfo"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
)

// shell runs a script in a new folder that is also its cache, and returns what it printed.
func shell(t *testing.T, s setting, script string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "unshare", "-Urmn", "sh", "-ec", s.sandbox, "sandbox", "sh", "-c", script)
	cmd.Dir = t.TempDir()
	cmd.Env = append(os.Environ(), "PATH="+binaries+":"+os.Getenv("PATH"))
	output, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		t.Error(err)
	}
	return string(output)
}

func wantLines(t *testing.T, output string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(output, text) {
			t.Errorf("no %q in:\n%s", text, output)
		}
	}
}

func TestFirstUsesShareOneBuildUntilAHeaderChanges(t *testing.T) {
	cache, headers := t.TempDir(), t.TempDir()
	if err := os.Mkdir(filepath.Join(headers, "rdma"), 0o700); err != nil {
		t.Fatal(err)
	}
	builds := func(header string, uses int) int {
		if err := os.WriteFile(filepath.Join(headers, "rdma/rdma_cma.h"), []byte("#include_next <rdma/rdma_cma.h>\n"+header), 0o600); err != nil {
			t.Fatal(err)
		}
		var all sync.WaitGroup
		for range uses {
			all.Go(func() {
				script := "GOCACHE=$(go env GOCACHE) XDG_CACHE_HOME=" + cache + " CPATH=" + headers + " GOFLAGS=-mod=vendor GOOS=plan9 taprdma wrap -- ibv_devices"
				wantLines(t, shell(t, inContainer, script), "taprdma0")
			})
		}
		all.Wait()
		found, _ := filepath.Glob(filepath.Join(cache, "taprdma/*-*"))
		return len(found)
	}
	if first, same, changed := builds("", 3), builds("", 1), builds("/* changed */", 1); first != 1 || same != 1 || changed != 2 {
		t.Errorf("the cache had %d, %d and %d builds; want 1, 1 and 2", first, same, changed)
	}
}

func TestWhatIsMissingIsNamed(t *testing.T) {
	const fresh = "XDG_CACHE_HOME=$PWD "
	wantLines(t, shell(t, clean, fresh+"CC=absent taprdma wrap -- true"), "absent (package gcc)")
	wantLines(t, shell(t, clean, "mount -t tmpfs none /usr/include/infiniband; "+fresh+"taprdma wrap -- true"), "infiniband/verbs.h (package libibverbs-dev")
}

func TestLibrariesBuiltAheadNeedNoCompiler(t *testing.T) {
	wantLines(t, shell(t, inContainer, `taprdma libs "my libs"; export CC=absent XDG_CACHE_HOME=$PWD
		taprdma wrap --libs "my libs" -- ibv_devinfo -d taprdma0 | grep -c hca_id
		LD_LIBRARY_PATH="$PWD/my libs" taprdma wrap -- ibv_devices`), "1\n", "taprdma0")
}

func TestWrapPassesOnTheStatus(t *testing.T) {
	wantLines(t, shell(t, inContainer, `for command in 'exit 7' 'kill $$'; do taprdma wrap -- sh -c "$command"; echo "status $?"; done
		taprdma wrap -- absent; echo "status $?"; taprdma wrap --wire sim -- true; echo "status $?"`),
		"sh opened no NIC", "status 7", "status 143", "status 127", "need the shm wire or tap", "status 2")
}

func TestBothEndsOnOneHost(t *testing.T) {
	const script = "ib_write_bw -n 200 & sleep 1; ib_write_bw -n 200 localhost; wait $!"
	onTAP := setting{name: "tap", sandbox: ownNetwork, flags: "--wire tap"}
	for _, s := range []setting{inContainer, lossyRoCE, lossyUET, onTAP} {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			s.checkPackets(t, s.wrap(t, script), 200*16)
		})
	}
}

func TestVerbsOnALabsHost(t *testing.T) {
	for _, s := range []setting{clean, inContainer} {
		wantLines(t, shell(t, s, `taprdma run -- taprdma wrap -- sh -c '
			if [ $TAPRDMA_RANK = 0 ]; then rping -s -C 3 & ibv_devinfo >/dev/null; wait $!; else sleep 1; rping -c -v -C 3 -a 198.18.0.1; fi'; echo "status $?"`),
			"rdma-ping-2", "status 0")
	}
}

// Peers outside the fabric are taken for standard ones, unless the connection manager finds that they are ours.
func TestOnATAPVerbsMeetOurOwnEnds(t *testing.T) {
	example := filepath.Join(t.TempDir(), "rping")
	if output, err := exec.Command("go", "build", "-o", example, "../examples/rping").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	const script = `ip link add br0 up type bridge
		for n in 1 2; do ip tuntap add dev nic$n mode tap; ip link set nic$n master br0 up; done
		end() { echo --tap nic$1 --addr 198.18.0.$1/24 --link none,plain; }
		wrapped() { timeout 20 taprdma wrap $(end $1) -- rping $2; }
		inGo() { timeout 20 %s $(end $1) $2; }
		goBackN() { inGo $1 "--recovery gbn $2"; }
		%s 1 '-s -C 3' & %s 2 '-c -V -v -C 3 -a 198.18.0.1' && wait $!; echo "status $?"`
	for _, ends := range [][2]string{{"inGo", "wrapped"}, {"wrapped", "inGo"}, {"goBackN", "wrapped"}, {"wrapped", "wrapped"}} {
		t.Run(ends[0]+"-"+ends[1], func(t *testing.T) {
			t.Parallel()
			wantLines(t, shell(t, clean, fmt.Sprintf(script, example, ends[0], ends[1])), "rdma-ping-2", "status 0")
		})
	}
}

// Go builds without a profile, and says nothing, if it finds none.
func TestTheCoreIsCompiledWithItsProfile(t *testing.T) {
	info, err := buildinfo.ReadFile(filepath.Join(binaries, "libs", "libtaprdma-core.so"))
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Contains(info.Settings, debug.BuildSetting{Key: "-pgo", Value: "default.pgo"}) {
		t.Errorf("the core's build settings are %v", info.Settings)
	}
}
