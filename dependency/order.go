package dependency

import (
	"cmp"
	"container/heap"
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
	steps      uint64 // of all searches so far, which also gives each its id
}

// A position is a node's links and rank in the order.
type position struct {
	rank          uint64 // grows along the list
	before, after *node

	// These belong to the last search that reached the node.
	search uint64
	via    *node
	edge   int // the next to follow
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
//
// One search goes down from n and one up from input, a step each in turn and
// nearest first, until they meet or have passed each other in the order.
func (o *order) precede(input, n *node) (cycle []*node) {
	if input.rank < n.rank {
		return nil
	}
	if input == n {
		return []*node{n, n}
	}
	down := &search{id: o.steps + 1, down: true}
	up := &search{id: o.steps + 2}
	o.steps += 2
	down.reach(n, nil)
	up.reach(input, nil)
	defer down.forget()
	defer up.forget()

	for s, other := down, up; down.Len() > 0 && up.Len() > 0 && down.front[0].rank < up.front[0].rank; s, other = other, s {
		o.steps++
		switch from, to := s.step(); {
		case to == nil, to.search == s.id:
		case to.search != other.id:
			if n.rank < to.rank && to.rank < input.rank {
				s.reach(to, from)
			}
		case s.down:
			return closeCycle(from, to)
		default:
			return closeCycle(to, from)
		}
	}

	// What was found on the wrong side of where they passed goes to that point.
	pivot, after := input, input
	if down.Len() > 0 {
		pivot = down.front[0]
	}
	moved := slices.Concat(up.beyond(pivot), down.beyond(pivot))
	for _, m := range moved {
		o.remove(m)
	}
	if pivot != input {
		after = pivot.before
	}
	o.insert(after, moved...)
	return nil
}

// closeCycle joins the two searches' paths, where below is an input of above.
func closeCycle(below, above *node) []*node {
	var path []*node
	for n := above; n != nil; n = n.via {
		path = append(path, n)
	}
	slices.Reverse(path)
	for n := below; n != nil; n = n.via {
		path = append(path, n)
	}
	return slices.Insert(path, 0, path[len(path)-1])
}

// A search goes from one end of a new edge towards the other.
type search struct {
	id    uint64
	down  bool // along dependents, and not inputs
	found []*node
	front []*node // those with edges left to follow: a heap, nearest first
}

func (s *search) Len() int           { return len(s.front) }
func (s *search) Less(i, j int) bool { return s.front[i].rank < s.front[j].rank == s.down }
func (s *search) Swap(i, j int)      { s.front[i], s.front[j] = s.front[j], s.front[i] }
func (s *search) Push(n any)         { s.front = append(s.front, n.(*node)) }

func (s *search) Pop() any {
	n := s.front[len(s.front)-1]
	s.front = s.front[:len(s.front)-1]
	return n
}

func (s *search) reach(n, via *node) {
	n.search, n.via, n.edge = s.id, via, 0
	s.found = append(s.found, n)
	heap.Push(s, n)
}

// forget keeps a path from holding on to nodes that are later removed.
func (s *search) forget() {
	for _, n := range s.found {
		n.via = nil
	}
}

// step follows the nearest node's next edge, or finds that it has none.
func (s *search) step() (from, to *node) {
	from = s.front[0]
	switch {
	case s.down && from.edge < len(from.dependents):
		to = from.dependents[from.edge].to
	case !s.down && from.edge < len(from.inputs):
		to = from.inputs[from.edge].from
	default:
		heap.Pop(s)
	}
	from.edge++
	return from, to
}

// beyond returns, in order, the nodes found that must cross pivot.
func (s *search) beyond(pivot *node) []*node {
	nodes := slices.DeleteFunc(slices.Clone(s.found), func(n *node) bool {
		return n == pivot || n.rank < pivot.rank != s.down
	})
	slices.SortFunc(nodes, func(a, b *node) int { return cmp.Compare(a.rank, b.rank) })
	return nodes
}
