package graph

// A Cycle is a closed path of orders: each Step's To is the next one's From.
// It is a copy, which its receiver may read freely.
type Cycle []Step

// A Step is one edge of a Cycle.
type Step struct {
	Order
	Witness
	Edge *Edge
}

// searchBudget bounds the edges tried in looking for one cycle. Avoiding
// every pair of gated edges is NP-hard, and the graph is locked meanwhile.
const searchBudget = 1 << 18

// A search looks for a way back from the end of first to its start.
type search struct {
	epoch    Epoch
	first    *Edge
	distance map[*Vertex]int // a lower bound on the edges needed to get back
	path     []*Edge
	budget   int
	deeper   bool // a longer limit might find what this one did not
}

// shortestCycle returns the shortest cycle through e that can deadlock, or nil.
// now is the witness of e if it is being seen at this moment.
//
//go:norace
func (g *Graph) shortestCycle(e *Edge, now *Witness) Cycle {
	if !e.linked || e.From.rank != e.To.rank {
		return nil
	}
	s := search{epoch: g.Epoch(), first: e, path: []*Edge{e}, budget: searchBudget, deeper: true}
	if !s.current(e) || !s.findDistances() {
		return nil
	}
	for limit := s.distance[e.To]; s.deeper && s.budget > 0; limit++ {
		s.deeper = false
		if s.extend(limit) {
			return s.cycle(now)
		}
	}
	return nil
}

//go:norace
func (s *search) current(e *Edge) bool {
	return (e.epoch == s.epoch || e.Declared) && e.From.excluded != s.epoch && e.To.excluded != s.epoch
}

// blocks reports whether in's request can wait for out's hold.
//
//go:norace
func (s *search) blocks(in, out *Edge) bool {
	return in.Asked == Write || out.Held == Write || in.To.writer == s.epoch
}

// joins reports whether out can follow in on a cycle.
//
//go:norace
func (s *search) joins(in, out *Edge) bool { return s.blocks(in, out) || chained(in, out) }

// needsTwo reports whether two goroutines or more can make the closed path and block
// each other. Only a chain can fail this: its edges join without blocking, and do not
// exclude each other.
//
//go:norace
func (s *search) needsTwo() bool {
	var meet gateMeet
	blocking := 0
	for i, e := range s.path {
		if meet.add(e); s.blocks(e, s.path[(i+1)%len(s.path)]) {
			blocking++
		}
	}
	return blocking >= 2 && !meet.exclusive()
}

// findDistances fills in s.distance, and reports whether there is any way back.
//
//go:norace
func (s *search) findDistances() bool {
	start := s.first.From
	s.distance = map[*Vertex]int{start: 0}
	// A vertex is left once for each mode in which it can be held.
	type held struct {
		v    *Vertex
		mode Mode
	}
	seen := map[held]bool{{start, Write}: true, {start, Read}: true}
	level := []*Edge{s.first}
	// If needsTwo would fail for all the edges together, no path need be tried.
	var meet gateMeet
	meet.add(s.first)
	blocking := false
	for steps := 1; len(level) > 0; steps++ {
		var next []*Edge
		for _, out := range level {
			for e := out.From.edges[backward]; e != nil; e = e.links[backward].next {
				at := held{e.From, e.Held}
				if e.From.rank != start.rank || !s.current(e) || !s.joins(e, out) || exclusive(e, s.first) {
					continue
				}
				meet.add(e)
				if blocking = blocking || s.blocks(e, out); seen[at] {
					continue
				}
				seen[at] = true
				if _, ok := s.distance[e.From]; !ok {
					s.distance[e.From] = steps
				}
				if e.From != s.first.To {
					next = append(next, e)
				}
			}
		}
		level = next
	}
	return blocking && !meet.exclusive() && (seen[held{s.first.To, Write}] ||
		seen[held{s.first.To, Read}] && (s.first.Asked == Write || s.first.To.writer == s.epoch || s.first.chain != 0))
}

// extend reports whether at most limit more edges close the path.
//
//go:norace
func (s *search) extend(limit int) bool {
	last := s.path[len(s.path)-1]
	if last.To == s.first.From {
		return s.joins(last, s.first) && s.needsTwo()
	}
	v := last.To
	distance := s.distance[v]
	delete(s.distance, v) // a cycle passes each vertex once
	for e := v.edges[forward]; e != nil && s.budget > 0; e = e.links[forward].next {
		need, ok := s.distance[e.To]
		if !ok || !s.current(e) || !s.joins(last, e) {
			continue
		}
		if need >= limit {
			s.deeper = true
			continue
		}
		s.budget--
		if s.gated(e) {
			continue
		}
		s.path = append(s.path, e)
		if s.extend(limit - 1) {
			return true
		}
		s.path = s.path[:len(s.path)-1]
	}
	s.distance[v] = distance
	return false
}

//go:norace
func (s *search) gated(e *Edge) bool {
	if last := s.path[len(s.path)-1]; chained(last, e) && last.gates.Load() == e.gates.Load() {
		return false // or last would have been
	}
	for _, p := range s.path {
		if exclusive(e, p) {
			return true
		}
	}
	return false
}

// cycle copies the path, with one step for each stretch of a chain. Each step gets
// the latest witness that no gate kept apart from the other steps, since that is
// the code to mend.
//
//go:norace
func (s *search) cycle(now *Witness) Cycle {
	c := make(Cycle, 0, 4)
	for i, e := range s.path {
		if i > 0 && sameChain(s.path[i-1], e) && (len(c) > 1 || e.To != s.first.From) {
			c[len(c)-1].To, c[len(c)-1].Asked = e.To, e.Asked
		} else {
			c = append(c, Step{e.Order, e.witness, e})
		}
	}
	if now != nil && !c.guarded(0, now) {
		c[0].Witness = *now
	}
	if last := c[len(c)-1]; len(c) > 2 && sameChain(last.Edge, s.first) {
		c[0].From, c[0].Held, c[0].HeldAt, c = last.From, last.Held, last.HeldAt, c[:len(c)-1]
	}
	for i := len(c) - 1; i >= 0; i-- {
		for w := &c[i].Witness; w != nil; w = w.earlier {
			if !c.guarded(i, w) {
				c[i].Witness = *w
				break
			}
		}
		pcs := make([]uintptr, len(c[i].AskedAt))
		for j := range pcs {
			pcs[j] = c[i].AskedAt[j] // the race detector would see copy
		}
		c[i].AskedAt, c[i].earlier = pcs, nil
	}
	return c
}

// guarded reports whether a gate kept w, as the witness of c[i], apart from that
// of another step.
//
//go:norace
func (c Cycle) guarded(i int, w *Witness) bool {
	for j := range c {
		if j != i && gatesExclude(c[i].Edge, c[j].Edge, w.Under, c[j].Under) {
			return true
		}
	}
	return false
}

// Shortcuts returns the vertices of the shorter cycles that skip part of c:
// a step that was seen while another of c's locks was held also recorded an
// order from that lock.
//
//go:norace
func (c Cycle) Shortcuts() [][]*Vertex {
	var cycles [][]*Vertex
	for i := range c {
		if c[i].Under == nil {
			continue
		}
		cycle := []*Vertex{c[i].To}
		for n := 1; n < len(c)-1; n++ {
			v := c[(i+n)%len(c)].To
			cycle = append(cycle, v)
			for _, held := range c[i].Under.List {
				if held.ID == v.ID || held.Class == v.ID {
					cycles = append(cycles, cycle)
				}
			}
		}
	}
	return cycles
}

func shortestFirst(cycles []Cycle) []Cycle {
	return SortBy(cycles, func(c Cycle) int { return len(c) })
}
