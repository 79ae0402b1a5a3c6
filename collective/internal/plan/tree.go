package plan

// A node is one rank's place in a tree. Every subtree is a run of consecutive
// ranks, counted from the root, that starts with its own top.
type node struct {
	parent   int // negative at the root
	end      int // the rank after this subtree
	fanOut   int
	children [32]child // smallest subtree first
}

type child struct{ rank, end int32 }

// adopt adds the subtree from first up to end, counted from root, unless it is empty.
func (p *Plan) adopt(n *node, root, first, end int) {
	if first < end {
		n.children[n.fanOut] = child{int32(p.wrap(root + first)), int32(root + end)}
		n.fanOut++
	}
}

// chain is a ring, cut open before the root.
func (p *Plan) chain(root int) node {
	me, n := p.wrap(p.Rank-root), node{parent: -1, end: root + p.Size}
	if me > 0 {
		n.parent = p.wrap(p.Rank - 1)
	}
	p.adopt(&n, root, me+1, p.Size)
	return n
}

// binomial is the tree in which the ranks that hold the data double at each step.
func (p *Plan) binomial(root int) node {
	me, width, n := p.wrap(p.Rank-root), p.Size, node{parent: -1}
	if me > 0 {
		width = me & -me
		n.parent = p.wrap(p.Rank - width)
	}
	n.end = root + min(me+width, p.Size)
	for distance := 1; distance < width; distance *= 2 {
		p.adopt(&n, root, me+distance, min(me+2*distance, p.Size))
	}
	return n
}

// binary is a balanced tree with two children to a rank.
func (p *Plan) binary(root int) node {
	me, n := p.wrap(p.Rank-root), node{parent: -1}
	for top, end := 0, p.Size; ; {
		middle := (top + 1 + end) / 2
		if top == me {
			n.end = root + end
			p.adopt(&n, root, top+1, middle)
			p.adopt(&n, root, middle, end)
			return n
		}
		n.parent = p.wrap(root + top)
		if me < middle {
			top, end = top+1, middle
		} else {
			top = middle
		}
	}
}

// reduceUp reduces Src and the children's vectors into work, and sends that to the parent.
func (p *Plan) reduceUp(n *node, v Vector, work Buffer) (reduced, sent Gate) {
	input := v.all(Src)
	for _, c := range n.children[:n.fanOut] {
		reduced = p.combine(int(c.rank), v.all(work), input, reduced)
		input = v.all(work)
	}
	if input.Buffer == Scratch {
		p.ScratchLen = v.Len()
	}
	if n.parent < 0 {
		p.at(reduced).Final = true
		return reduced, Gate{}
	}
	return reduced, p.send(n.parent, input, reduced)
}

// broadcastDown passes data from the parent to the children. The root has it once ready opens.
func (p *Plan) broadcastDown(n *node, data Span, ready Gate) {
	if n.parent >= 0 {
		ready = p.store(n.parent, data, Gate{})
	}
	for i := n.fanOut - 1; i >= 0; i-- {
		p.send(int(n.children[i].rank), data, ready)
	}
}

// treeReduceScatter reduces at rank 0, which hands each subtree its blocks.
func (p *Plan) treeReduceScatter(v Vector) {
	n := p.rooted(Tree, v, 0)
	ready, sent := p.reduceUp(&n, v, Scratch)
	if n.parent >= 0 {
		ready = p.store(n.parent, v.blocks(Scratch, p.Rank, n.end, p.Size), Gate{})
		p.at(ready).Overwrites = sent.whole()
	}
	for _, c := range n.children[:n.fanOut] {
		p.send(int(c.rank), v.blocks(Scratch, int(c.rank), int(c.end), p.Size), ready.whole())
	}
	own := v.blocks(Scratch, p.Rank, p.Rank+1, p.Size)
	p.ScratchLen, p.Last = v.Len(), Copy{Span{Dst, 0, own.Len}, own}
}

// treeAllGather gathers at rank 0, which broadcasts.
func (p *Plan) treeAllGather(v Vector) {
	n := p.rooted(Tree, v, 0)
	var gathered Gate
	for _, c := range n.children[:n.fanOut] {
		gathered = p.store(int(c.rank), v.blocks(Dst, int(c.rank), int(c.end), p.Size), gathered.whole())
	}
	if n.parent >= 0 {
		p.send(n.parent, v.blocks(Dst, p.Rank, n.end, p.Size), gathered.whole())
	}
	p.broadcastDown(&n, v.all(Dst), gathered.whole())
}
