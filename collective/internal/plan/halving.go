package plan

// Up to these lengths it is quicker to exchange the whole vector at every step
// than to take twice the steps with parts of it. For two ranks it is no more traffic.
const (
	doublingLen     = 8 << 10
	pairDoublingLen = 128 << 10
)

func (p *Plan) doubles(v Vector) bool {
	return v.Len() <= doublingLen || p.Size == 2 && v.Len() <= pairDoublingLen
}

// A cube arranges the ranks at the corners of a hypercube. Where there are more
// ranks than corners, the first corners hold two: a leader, and after it a
// follower that talks only to the leader.
type cube struct {
	size, corners int
	corner        int // this rank's
	follows       bool
	leads         bool // this rank has a follower
}

func (p *Plan) cube() cube {
	c := cube{size: p.Size, corners: floorPowerOfTwo(p.Size)}
	if shared := c.size - c.corners; p.Rank < 2*shared {
		c.corner, c.follows, c.leads = p.Rank/2, p.Rank%2 == 1, p.Rank%2 == 0
	} else {
		c.corner = p.Rank - shared
	}
	return c
}

// leader returns the first rank at a corner.
func (c cube) leader(corner int) int { return corner + min(corner, c.size-c.corners) }

// partner returns the rank that this one meets in the step of a distance.
func (c cube) partner(distance int) int { return c.leader(c.corner ^ distance) }

// share returns the blocks of the aligned group of width corners that has corner in it.
func (c cube) share(v Vector, b Buffer, corner, width int) Span {
	first := corner &^ (width - 1)
	return v.blocks(b, c.leader(first), c.leader(first+width), c.size)
}

func (p *Plan) halvingAllReduce(v Vector) {
	c := p.cube()
	if c.follows {
		p.send(p.Rank-1, v.all(Src), Gate{})
		p.store(p.Rank-1, v.all(Dst), Gate{})
		return
	}
	input, ready := p.takeFollower(c, v, Dst)
	if p.doubles(v) {
		ready = p.reduceDoubling(c, v, input, ready)
	} else {
		ready = p.gatherDoubling(c, v, p.reduceHalving(c, v, Dst, input, ready))
	}
	if c.leads {
		p.send(p.Rank+1, v.all(Dst), ready.whole())
	}
}

func (p *Plan) halvingReduceScatter(v Vector) {
	c, own := p.cube(), v.blocks(Scratch, p.Rank, p.Rank+1, p.Size)
	result := Span{Dst, 0, own.Len}
	if c.follows {
		sent := p.send(p.Rank-1, v.all(Src), Gate{})
		p.at(p.store(p.Rank-1, result, Gate{})).Overwrites = sent.whole()
		return
	}
	p.ScratchLen, p.Last = v.Len(), Copy{result, own}
	input, ready := p.takeFollower(c, v, Scratch)
	ready = p.reduceHalving(c, v, Scratch, input, ready)
	if c.leads {
		p.send(p.Rank+1, v.blocks(Scratch, p.Rank+1, p.Rank+2, p.Size), ready.whole())
	}
}

func (p *Plan) halvingAllGather(v Vector) {
	c := p.cube()
	var ready Gate
	switch {
	case c.follows:
		p.send(p.Rank-1, v.blocks(Dst, p.Rank, p.Rank+1, p.Size), Gate{})
		p.store(p.Rank-1, v.all(Dst), Gate{})
	case c.leads:
		ready = p.store(p.Rank+1, v.blocks(Dst, p.Rank+1, p.Rank+2, p.Size), Gate{})
		p.send(p.Rank+1, v.all(Dst), p.gatherDoubling(c, v, ready).whole())
	default:
		p.gatherDoubling(c, v, ready)
	}
}

// agree adds a barrier of empty messages, which this rank enters once ready opens.
func (p *Plan) agree(ready Gate) {
	c := p.cube()
	if c.follows {
		p.send(p.Rank-1, Span{}, ready)
		p.store(p.Rank-1, Span{}, Gate{})
		return
	}
	if c.leads {
		ready = p.store(p.Rank+1, Span{}, ready)
	}
	ready = p.gatherDoubling(c, Vector{}, ready)
	if c.leads {
		p.send(p.Rank+1, Span{}, ready)
	}
}

// takeFollower reduces the follower's vector, if there is one, into work.
// It returns where the corner's input is, and when.
func (p *Plan) takeFollower(c cube, v Vector, work Buffer) (Buffer, Gate) {
	if !c.leads {
		return Src, Gate{}
	}
	return work, p.combine(p.Rank+1, v.all(work), v.all(Src), Gate{})
}

// reduceDoubling exchanges the whole vector with ever further partners.
func (p *Plan) reduceDoubling(c cube, v Vector, input Buffer, ready Gate) Gate {
	for distance := 1; distance < c.corners; distance *= 2 {
		sent := p.send(c.partner(distance), v.all(input), ready)
		ready = p.combine(c.partner(distance), v.all(Dst), v.all(input), ready)
		p.at(ready).Overwrites, input = sent, Dst
	}
	p.at(ready).Final = true
	return ready
}

// reduceHalving gives away half of what it holds at each step and reduces the
// other half, until work holds the corner's own share of the result.
func (p *Plan) reduceHalving(c cube, v Vector, work, input Buffer, ready Gate) Gate {
	for distance := c.corners / 2; distance > 0; distance /= 2 {
		theirs, mine := c.share(v, input, c.corner^distance, distance), c.share(v, input, c.corner, distance)
		p.send(c.partner(distance), theirs, p.within(ready, theirs))
		ready, input = p.combine(c.partner(distance), mine.in(work), mine, p.within(ready, mine)), work
	}
	p.at(ready).Final = true
	return ready
}

// gatherDoubling doubles the part of Dst that it holds at each step.
func (p *Plan) gatherDoubling(c cube, v Vector, ready Gate) Gate {
	for distance := 1; distance < c.corners; distance *= 2 {
		p.send(c.partner(distance), c.share(v, Dst, c.corner, distance), ready.whole())
		ready = p.store(c.partner(distance), c.share(v, Dst, c.corner^distance, distance), ready.whole())
	}
	return ready
}
