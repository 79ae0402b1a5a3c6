package docs_test

// These run the Go blocks of the reference pages.

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/taprdma/taprdma/collective"
	"github.com/taprdma/taprdma/fabric"
	"github.com/taprdma/taprdma/fabric/fabrictest"
	"github.com/taprdma/taprdma/link"
	"github.com/taprdma/taprdma/qp"
	"github.com/taprdma/taprdma/rocev2"
	"github.com/taprdma/taprdma/stack"
	"github.com/taprdma/taprdma/stack/netconn"
	"github.com/taprdma/taprdma/uet"
)

func want[T comparable](t *testing.T, what string, got, wanted T) {
	t.Helper()
	if got != wanted {
		t.Errorf("%s: got %v, want %v", what, got, wanted)
	}
}

func Example_fabric() {
	ctx := context.Background()
	err := fabric.Run(ctx, fabric.Config{Wire: fabric.Sim, Ranks: 2}, func(ctx context.Context, h *fabric.Host) error {
		fmt.Println("rank", h.Rank, "is", h.Device.Addr(), "among", h.Peers)
		return h.Barrier(ctx)
	})
	if err != nil {
		fmt.Println(err)
	}
	// Unordered output:
	// rank 0 is 198.18.0.1 among [198.18.0.1 198.18.0.2]
	// rank 1 is 198.18.0.2 among [198.18.0.1 198.18.0.2]
}

func TestCollectivesPage(t *testing.T) {
	ctx, all := t.Context(), []float32{0, 1, 2, 3}
	compute := func(rank int) []float32 { return all[rank : rank+1 : rank+1] }
	err := fabric.Run(ctx, fabric.Config{Ranks: 4}, func(ctx context.Context, h *fabric.Host) error {
		group, err := collective.Join(ctx, h.Device, h.Rank, h.Peers)
		if err != nil {
			return err
		}
		defer group.Close(ctx)
		gradients := compute(h.Rank) // an ordinary []float32
		return collective.AllReduce(ctx, group, gradients, collective.Average)
	})
	check(t, err)
	want(t, "averages", [4]float32(all), [4]float32{1.5, 1.5, 1.5, 1.5})
}

func TestCollectivesPageOnOverlap(t *testing.T) {
	fabrictest.Run(t, fabric.Config{Wire: fabric.Sim}, func(ctx context.Context, h *fabric.Host) error {
		group, err := collective.Join(ctx, h.Device, h.Rank, h.Peers)
		if err != nil {
			return err
		}
		defer group.Close(ctx)
		buckets := [][]float32{{1}, {2}}
		backpropagate := func(bucket []float32) { bucket[0] *= float32(h.Rank) }

		var pending collective.Pending
		for _, bucket := range buckets {
			backpropagate(bucket)
			pending = group.Start(ctx, func(ctx context.Context) error {
				return collective.AllReduce(ctx, group, bucket, collective.Average)
			})
		}
		err = pending.Wait(ctx) // and so all that were started before it
		want(t, "averages", [2]float32{buckets[0][0], buckets[1][0]}, [2]float32{0.5, 1})
		return err
	})
}

func TestEncryptionPage(t *testing.T) {
	t.Chdir(t.TempDir())
	check(t, os.WriteFile("domain.key", []byte(strings.Repeat("0123456789abcdef", 4)), 0o600))
	wire, _ := link.Pipe()
	addr := netip.MustParsePrefix("198.18.0.1/24")

	keys, err := uet.ReadKeys("domain.key")
	check(t, err)
	dev, err := stack.Open(stack.Config{Wire: wire, Addr: addr, Transport: uet.Config{Keys: keys}})
	check(t, err)
	defer dev.Abort()
	want(t, "the device's keys", dev.Transport().(uet.Config).Keys, keys)
}

func TestExamplesPageOnNetConn(t *testing.T) {
	f := fabrictest.New(t, fabric.Config{})
	handler := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "served") })
	h := f.Hosts[0]

	// On one host
	listener, err := netconn.Listen(h.Device, 80)
	check(t, err)
	server := &http.Server{Handler: handler}
	go func() { _ = server.Serve(listener) }()

	defer server.Close()
	h = f.Hosts[1]

	// On another
	client := &http.Client{Transport: &http.Transport{
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			return netconn.Dial(ctx, h.Device, address)
		},
	}}
	reply, err := client.Get("http://198.18.0.1/")
	check(t, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	check(t, err)
	want(t, "the reply", string(body), "served")
}

func TestLinkPage(t *testing.T) {
	frame := make([]byte, 100)

	var sim link.Simulation
	cfg := link.Config{Rate: 100 * link.Gbps, Delay: time.Microsecond}
	a, b, err := sim.Pair(cfg, cfg)
	check(t, err)

	err = a.Inject(link.Fault{Do: link.Lose, To: link.DataFrame})
	check(t, err)
	err = a.Send(frame)
	check(t, err)
	sim.Settle(time.Second)

	got := b.Next(sim.Now(), link.ClassDefault) // until then it occupies b's buffer
	replays := a.Counters().LLR.TxReplay        // 1
	want(t, "bytes delivered", len(got), len(frame))
	want(t, "replays", replays, 1)
}

func TestRoCEv2AndUETPages(t *testing.T) {
	f := fabrictest.New(t, fabric.Config{Wire: fabric.Sim})
	server := f.Hosts[0].Device
	listener, err := server.Listen(7471)
	check(t, err)
	serverCQ, err := server.NewCQ(1)
	check(t, err)
	f.Hosts[0].Go(func(ctx context.Context) error {
		call, err := listener.Next(ctx)
		if err == nil {
			_, err = call.Accept(qp.Config{PD: server.NewPD(), SendCQ: serverCQ, RecvCQ: serverCQ}, []byte("hello"))
		}
		return err
	})
	ctx, dev := t.Context(), f.Hosts[1].Device
	cq, err := dev.NewCQ(1)
	check(t, err)
	cfg := qp.Config{PD: dev.NewPD(), SendCQ: cq, RecvCQ: cq}

	cfg.Transport = rocev2.Config{}
	q, hello, err := dev.Dial(ctx, "198.18.0.1:7471", cfg, nil)
	check(t, err)
	want(t, "the peer's transport and greeting", q.Peer().Transport+" "+string(hello), "rocev2 hello")

	cfg.Transport = uet.Config{Ordering: uet.Relaxed, Job: 7}
	q, err = dev.NewQP(cfg)
	check(t, err)
	want(t, "the transport", q.Addr().Transport, "uet")
}
