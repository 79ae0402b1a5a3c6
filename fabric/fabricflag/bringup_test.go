package fabricflag

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/taprdma/taprdma/collective"
	"github.com/taprdma/taprdma/fabric"
	"github.com/taprdma/taprdma/link"
)

func deviceLink(t *testing.T, args string) link.Config {
	t.Helper()
	f, err := parseFlags(args)
	if err != nil {
		t.Fatal(err)
	}
	cfg, err := f.Fabric()
	if err != nil {
		t.Fatal(err)
	}
	device, err := cfg.DeviceConfig()
	if err != nil {
		t.Fatal(err)
	}
	return device.Link
}

func saveTopology(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "lab.yaml")
	if err := os.WriteFile(path, []byte("hosts: 2\nswitches: [s]\nlinks: [host0..1:s]\n"+text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestLinkSettingsAreFlagsAndKeysAlike(t *testing.T) {
	settings := strings.Fields(`link=llr,cbfc,pfc llr-frames=9 llr-replay-timer=5us llr-replays=3 llr-data-age=20us llr-link-lost=50us
		llr-on-init=BEST_EFFORT llr-on-flush=discard llr-stay-flushed=true ctlos-spacing=2K credit-size=64 frame-overhead=-8
		vc-credits=3=500,4=600 vc-weights=3=2 vc-lossless=3,4 vc-strict=7 vc-ineligible=0 dscp-map=10=4 pcp-map=1=4 pfc-willing=yes
		watchdog=1ms watchdog-restore=2ms watchdog-action=alert credits=700 xoff=100K xon=50K headroom=200K llr-window=64K`)
	want := link.Config{
		Features: link.LLR | link.CBFC | link.PFC, MTU: link.DefaultMTU,
		Credits: 700, Xoff: 100 << 10, Xon: 50 << 10, Headroom: 200 << 10, LLRWindow: 64 << 10,
		Retry: link.Retry{
			Frames: 9, ReplayTimer: 5 * time.Microsecond, Replays: 3, DataAge: 20 * time.Microsecond, LinkLost: 50 * time.Microsecond,
			OnInit: link.BestEffort, OnFlush: link.Discard, StayFlushed: true,
		},
		CtlOSSpacing: 2048, CreditSize: 64, FrameOverhead: -8, Willing: true,
		Classes: map[link.Class]link.ClassConfig{
			0: {Ineligible: true}, 3: {Lossless: true, Weight: 2, Credits: 500}, 4: {Lossless: true, Credits: 600}, 6: {}, 7: {Strict: true},
		},
		DSCP: map[uint8]link.Class{10: 4}, PCP: map[uint8]link.Class{1: 4},
		Watchdog: link.Watchdog{Detect: time.Millisecond, Restore: 2 * time.Millisecond, Action: link.StormAlert},
	}
	file := "defaults:\n"
	for _, setting := range settings {
		file += "  " + strings.Replace(setting, "=", ": ", 1) + "\n"
	}
	path := saveTopology(t, file)
	for _, args := range []string{"--" + strings.Join(settings, " --"), "--topology " + path} {
		if got := deviceLink(t, args); !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\ngot  %+v\nwant %+v", args, got, want)
		}
	}
	got := deviceLink(t, "--llr-on-flush block --credits 800 --watchdog off --topology "+path)
	if got.Retry.OnFlush != link.Block || got.Credits != 800 || got.Watchdog.Detect >= 0 {
		t.Errorf("flags do not win over a file's defaults: %+v", got)
	}
}

func TestRepeatedListsOfPairsAddUp(t *testing.T) {
	got := deviceLink(t, "--vc-credits 3=100 --vc-credits 6=200 --dscp-map 8=4,18=4 --dscp-map 8=5 --vc-weights 3=2 --vc-weights 0=3")
	if want := deviceLink(t, "--vc-credits 3=100,6=200 --dscp-map 8=5,18=4 --vc-weights 3=2,0=3"); !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestListedLinkSettingsCanBeGivenAgain(t *testing.T) {
	list := func(values map[string]string) (fabric.Settings, error) {
		var f Flags
		for _, flag := range f.List() {
			if value, given := values[flag.Name]; given {
				if err := flag.Set(value); err != nil {
					return fabric.Settings{}, err
				}
			}
		}
		return f.Settings()
	}
	first, err := list(map[string]string{"llr-data-age": "20 us", "vc-weights": "3=2, 0=1", "tune": "links: host0, credits: 99;links: host1, rate: 1G"})
	if err != nil {
		t.Fatal(err)
	}
	again, err := list(map[string]string{"link-settings": first.LinkSettings, "tune": first.Tune})
	if err != nil || first.LinkSettings != "llr-data-age=20us vc-weights=3=2,0=1" || !reflect.DeepEqual(first, again) {
		t.Errorf("%v, and then %v, %v", first, again, err)
	}
}

func TestALinksOwnSettingsWin(t *testing.T) {
	f, err := fabric.Start(t.Context(), fabric.Config{
		Wire: fabric.Sim, Topology: saveTopology(t, "tune: [{links: host1, credit-size: 64, credits: 100}]"),
		LinkSettings: []string{"credit-size=256", "credits=300"}, Tune: []string{"links: host1:s, credits: 200"},
	})
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	for rank, want := range [][2]int{{256, 300}, {64, 200}} {
		f.Cable(rank).WithPorts(func(_ link.Time, port *link.Port) {
			if s := port.Status(); [2]int{s.CreditSize, s.Credits} != want {
				t.Errorf("rank %d has %d credits of %d bytes, want %v", rank, s.Credits, s.CreditSize, want)
			}
		})
	}
}

func TestIdleLinkSettingsAreWarnedOf(t *testing.T) {
	var warnings strings.Builder
	f, err := fabric.Start(t.Context(), fabric.Config{
		Wire: fabric.Sim, Warnings: &warnings, LinkSettings: []string{"llr-on-flush=discard", "pcp-map=3=5", "vc-weights=3=2,6=2,9=2,10=2"},
		Tune: []string{"links: host1, xoff: 64K", "links: host1, dscp-map: 40=10"},
	})
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	for _, want := range []string{"xoff has no effect on a link without pfc or pause", "llr-on-flush has no effect", "pcp-map has no effect",
		"class 6, which is strict", "class 9, which gets no frames"} {
		if !strings.Contains(warnings.String(), want) {
			t.Errorf("no %q in %q", want, &warnings)
		}
	}
	if n := strings.Count(warnings.String(), "vc-weights"); n != 2 {
		t.Errorf("%d weights are called idle in %q", n, &warnings)
	}
}

func TestBadLinkSettingsAreRefused(t *testing.T) {
	for args, want := range map[string]string{
		"--llr-replays 0":                   "outside 1 to 255",
		"--llr-replay-timer 5":              "with its unit",
		"--llr-on-init wait":                "block, discard, best-effort",
		"--vc-credits 3":                    "not a pair",
		"--vc-credits 0=100":                "must be lossless",
		"--credit-size 100":                 "power of two",
		"--link cbfc --llr-replays 3":       "--llr-replays has no effect without llr",
		"--shared-credits --vc-credits 3=9": "not shared",
		"--topology " + saveTopology(t, "tune: [{links: host1, credit-size: 100}]"): "lab.yaml:4: host1:s: link credit size 100",
	} {
		status, stderr := invoke(t.Context(), args, func(f *Flags) error {
			_, err := f.Fabric()
			return err
		})
		if status != 2 || !strings.Contains(stderr, want) {
			t.Errorf("%s: status %d and %q, want %q", args, status, stderr, want)
		}
	}
}

func TestIdleEventsAreWarnedOf(t *testing.T) {
	var warnings strings.Builder
	f, err := fabric.Start(t.Context(), fabric.Config{Wire: fabric.Sim, Warnings: &warnings, Timeline: []string{
		"at: 1us, lose: host0, nth: 1000", "at: 1us, lose: host1", "at: 2us, cut: host0, for: 1ns", "at: 1h, cut: host0",
	}})
	if err != nil {
		t.Fatal(err)
	}
	err = f.Run(t.Context(), func(ctx context.Context, h *fabric.Host) error {
		if err := h.Device.Sleep(ctx, 10*time.Microsecond); err != nil {
			return err
		}
		group, err := collective.Join(ctx, h.Device, h.Rank, h.Peers)
		if err != nil {
			return err
		}
		return group.Close(ctx)
	})
	if err := errors.Join(err, f.Close()); err != nil {
		t.Fatal(err)
	}
	got := warnings.String()
	if strings.Count(got, "no effect") != 2 || !strings.Contains(got, "the event at 1us had no effect") || !strings.Contains(got, "before the event at 1h") {
		t.Errorf("the warnings are %q", got)
	}
}
