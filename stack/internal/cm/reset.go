package cm

import (
	"github.com/taprdma/taprdma/internal/queue"
	"github.com/taprdma/taprdma/internal/transport"
)

// psnMask covers the smallest PSN space, which is RoCEv2's.
const psnMask = 1<<24 - 1

// Vet implements queue.Connection.
func (c *Conn) Vet(s *queue.Send) error {
	if vetter, ok := c.data.(transport.Vetter); ok {
		return vetter.Vet(s)
	}
	return nil
}

// Reset implements queue.Connection. The old peer is not told: it finds the
// QP gone when it next sends or pings.
func (c *Conn) Reset() (err error) {
	c.release()
	c.Pair.Renew(c.nextStartPSN())
	*c = Conn{Pair: c.Pair, m: c.m, protocol: c.protocol, cfg: c.cfg, timeout: c.timeout}
	if err = c.attach(); err != nil {
		c.Pair.End(queue.Ending{Cause: err})
		c.Pair.Released()
	}
	return err
}

// nextStartPSN is random, but far from the PSNs of packets that may still be on their
// way: between a quarter and three quarters of the smallest PSN space ahead.
func (c *Conn) nextStartPSN() uint32 {
	const quarter, half = (psnMask + 1) / 4, (psnMask + 1) / 2
	sent := c.Pair.Counted()
	reached := c.Pair.Settings().Local.StartPSN + uint32(sent.Packets-sent.Retransmits)
	return reached + quarter + c.m.env.Rand.Uint32()&^half
}
