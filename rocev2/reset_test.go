package rocev2_test

import (
	"testing"

	"github.com/taprdma/taprdma/internal/stacktest"
	"github.com/taprdma/taprdma/memreg"
	"github.com/taprdma/taprdma/qp"
	"github.com/taprdma/taprdma/rocev2"
)

func TestResetsStartFarFromThePacketsThatWereSent(t *testing.T) {
	const (
		space, margin = 1 << 24, 1 << 21
		mtu, packets  = 256, 8192 // of a READ's response
		resets        = 20_000    // enough to come within a few hundred PSNs of the margin
	)
	for name, tc := range map[string]struct {
		config         rocev2.Config
		reader, target []uint32 // the PSNs that each of its streams uses
	}{
		"go-back-N": {rocev2.Config{GoBackN: true}, []uint32{packets}, nil},
		"selective": {rocev2.Config{}, []uint32{1}, []uint32{packets}},
	} {
		t.Run(name, func(t *testing.T) {
			r := stacktest.New(t, stacktest.Options{Transport: tc.config, MTU: mtu}).Connect()
			r.A.Post(qp.SendRequest{
				ID: 1, Op: qp.Read,
				Local:  r.A.Register(make([]byte, mtu*packets), memreg.LocalWrite).All(),
				Remote: r.B.Register(make([]byte, mtu*packets), memreg.RemoteRead).Remote(),
			})
			r.A.Sent(1, qp.Success)
			check := func(q *qp.QP, used []uint32) {
				start := q.Addr().StartPSN
				for i := range resets {
					for _, state := range []qp.State{qp.Reset, qp.Init} {
						if err := q.Modify(state, qp.Addr{}); err != nil {
							t.Fatal(err)
						}
					}
					for _, n := range used {
						if ahead := (q.Addr().StartPSN - start - n) % space; ahead < margin || ahead > space-margin {
							t.Fatalf("reset %d starts at %#x, and the traffic ended at %#x", i+1, q.Addr().StartPSN, start+n)
						}
					}
				}
			}
			check(r.A.QP, tc.reader)
			check(r.B.QP, tc.target)
		})
	}
}
