package dependency

import (
	"cmp"
	"math"
	"slices"
)

// An order is a list of nodes in which every input comes before its dependents.
//
// It is what keeps the check for cycles cheap. An edge that agrees with the order
// cannot close one, and an edge that does not concerns only the nodes between its
// ends. Why not just search from the new edge: in a graph installed in random
// order, most of the graph lies on both sides of it.
type order struct {
	head, tail node
	searches   uint64
}

// A place is a node's part of the order.
type place struct {
	rank          uint64 // grows along the list
	before, after *node
	seen          uint64 // the last search that reached it
}

func (o *order) init() {
	o.head.after, o.tail.before = &o.tail, &o.head
	o.tail.rank = math.MaxUint64
}

func (o *order) remove(n *node) {
	n.before.after, n.after.before = n.after, n.before
	n.before, n.after = nil, nil
}

// insert puts nodes, in their order, after prev.
func (o *order) insert(prev *node, nodes ...*node) {
	lo, hi := prev, prev.after
	for _, n := range nodes {
		n.before, n.after = prev, hi
		prev.after, hi.before = n, n
		prev = n
	}
	// Widen the stretch to renumber until it is sparse for its length, which
	// keeps the average cost logarithmic.
	count := uint64(len(nodes))
	for (hi.rank-lo.rank)/(count+1) < count && (lo != &o.head || hi != &o.tail) {
		for range count {
			if lo != &o.head {
				lo, count = lo.before, count+1
			}
			if hi != &o.tail {
				hi, count = hi.after, count+1
			}
		}
	}
	step := (hi.rank - lo.rank) / (count + 1)
	for n := lo.after; n != hi; n = n.after {
		n.rank = n.before.rank + step
	}
}

// precede moves nodes so that input comes before n. If input depends on n, it
// returns the cycle that the edge would close, from n round to n.
func (o *order) precede(input, n *node) (cycle []*node) {
	if input.rank < n.rank {
		return nil
	}
	if input == n {
		return []*node{n, n}
	}
	// Either n's dependents go after input, or input's inputs go before n.
	// The two searches take turns, so the smaller move is the one paid for.
	o.searches += 2
	down := search{id: o.searches, goal: input, found: []visit{{n, -1}}, down: true}
	up := search{id: o.searches + 1, goal: n, found: []visit{{input, -1}}}
	for s, other := &down, &up; ; s, other = other, s {
		switch s.step() {
		case reached:
			return s.cycle()
		case exhausted:
			o.move(s)
			return nil
		}
	}
}

// move puts all that s found on the far side of its goal.
func (o *order) move(s *search) {
	nodes := make([]*node, len(s.found))
	for i, v := range s.found {
		nodes[i] = v.node
		o.remove(v.node)
	}
	slices.SortFunc(nodes, func(a, b *node) int { return cmp.Compare(a.rank, b.rank) })
	if s.down {
		o.insert(s.goal, nodes...)
	} else {
		o.insert(s.goal.before, nodes...)
	}
}

// A search goes breadth first from one end of a new edge towards the other,
// among the nodes that lie between them.
type search struct {
	id         uint64
	goal       *node
	down       bool // along dependents, and not inputs
	found      []visit
	node, edge int // the next edge to follow
}

type visit struct {
	node *node
	from int // index in found
}

type progress int

const (
	searching progress = iota
	reached
	exhausted
)

// step follows one edge.
func (s *search) step() progress {
	if s.node == len(s.found) {
		return exhausted
	}
	var next *node
	switch n := s.found[s.node].node; {
	case s.down && s.edge < len(n.dependents):
		next = n.dependents[s.edge].to
	case !s.down && s.edge < len(n.inputs):
		next = n.inputs[s.edge].from
	default:
		s.node, s.edge = s.node+1, 0
		return searching
	}
	s.edge++
	if next == s.goal {
		return reached
	}
	// A node that both searches find is on a cycle, which one of them will
	// reach, so it does no harm that each overwrites the other's mark.
	if between := next.rank < s.goal.rank == s.down; between && next.seen != s.id {
		next.seen = s.id
		s.found = append(s.found, visit{next, s.node})
	}
	return searching
}

// cycle returns the path that reached the goal, closed by the new edge.
func (s *search) cycle() []*node {
	path := []*node{s.goal}
	for i := s.node; i >= 0; i = s.found[i].from {
		path = append(path, s.found[i].node)
	}
	if !s.down {
		slices.Reverse(path)
	}
	return slices.Insert(path, 0, path[len(path)-1])
}
