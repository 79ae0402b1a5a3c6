package link_test

import (
	"fmt"
	"log"
	"time"

	"github.com/taprdma/taprdma/link"
)

// Two ports repair a scripted loss.
func Example() {
	var sim link.Simulation
	cfg := link.Config{Rate: 100 * link.Gbps, Delay: time.Microsecond}
	a, b, err := sim.Pair(cfg, cfg)
	if err != nil {
		log.Fatal(err)
	}
	if err := a.Inject(link.Fault{Do: link.Lose, To: link.DataFrame, Nth: 5}); err != nil {
		log.Fatal(err)
	}
	for range 10 {
		if err := a.Send(make([]byte, 1000)); err != nil {
			log.Fatal(err)
		}
	}
	sim.Settle(time.Second)

	llr := a.Counters().LLR
	fmt.Println("the link is", a.Status())
	fmt.Println(b.Counters().RxFrames, "frames delivered;", llr.TxReplay, "replay of", llr.TxReplayedFrames)
	// Output:
	// the link is up with llr,cbfc
	// 10 frames delivered; 1 replay of 6
}

// A receiver that takes nothing holds up a lossless class, and no frame is dropped.
func ExampleQueue() {
	var sim link.Simulation
	cfg := link.Config{Rate: 100 * link.Gbps, Delay: time.Microsecond, Features: link.CBFC, Buffer: 16 << 10}
	a, b, err := sim.Pair(cfg, cfg)
	if err != nil {
		log.Fatal(err)
	}
	for range 100 {
		if err := a.SendClass(link.ClassData, make([]byte, 1020)); err != nil {
			log.Fatal(err)
		}
	}
	sim.Run(time.Millisecond)
	fmt.Println(a.Unsent(link.ClassData), "frames wait for credit")

	taken := 0
	for b.Next(sim.Now(), link.ClassData) != nil {
		taken++
		sim.Run(time.Microsecond)
	}
	fmt.Println(taken, "taken,", b.Counters().BufferDrops, "dropped")
	// Output:
	// 88 frames wait for credit
	// 100 taken, 0 dropped
}
