package graph

// Ranks spare most edges a search. No linked edge leads to a lower rank, so the
// vertices of a cycle all have the same one, and an edge that climbs is on no
// cycle. Equal ranks off a cycle cost time, but are never wrong.
const rankStep = 1 << 24

// rerank makes room for an edge between two vertices.
//
//go:norace
func (g *Graph) rerank(from, to *Vertex) {
	switch {
	case from.rank < to.rank:
	case from.edges[backward] == nil:
		from.rank = to.rank - rankStep
	case to.edges[forward] == nil:
		to.rank = from.rank + rankStep
	default:
		g.raise(to, from)
	}
}

// raise raises v, and whatever must stay above it, past floor. If that includes
// floor itself they are on a cycle, and come to share its rank.
//
//go:norace
func (g *Graph) raise(v, floor *Vertex) {
	moved, ceiling := g.reach(v, floor.rank)
	if floor.visited == g.visit {
		for _, m := range moved {
			m.rank = floor.rank
		}
		return
	}
	// Take in more of what lies above until they all fit with room to spare.
	for span := int64(64); (ceiling-floor.rank)/int64(len(moved)+1) < 16; span *= 4 {
		moved, ceiling = g.reach(v, floor.rank+span)
	}
	step := min(rankStep, (ceiling-floor.rank)/int64(len(moved)+1))
	rank, last := floor.rank, int64(-1<<63)
	for _, m := range byRank(moved) {
		if m.rank != last {
			rank, last = rank+step, m.rank
		}
		m.v.rank = rank
	}
}

// reach visits and returns all that can be reached from v without climbing
// above limit, with the lowest rank at which it had to stop.
//
//go:norace
func (g *Graph) reach(v *Vertex, limit int64) (found []*Vertex, ceiling int64) {
	g.visit++
	v.visited = g.visit
	found, ceiling = []*Vertex{v}, 1<<62
	for i := 0; i < len(found); i++ {
		for e := found[i].edges[forward]; e != nil; e = e.links[forward].next {
			switch next := e.To; {
			case next.rank > limit:
				ceiling = min(ceiling, next.rank)
			case next.visited != g.visit:
				next.visited = g.visit
				found = append(found, next)
			}
		}
	}
	return found, ceiling
}

type ranked struct {
	v    *Vertex
	rank int64
}

//go:norace
func byRank(vs []*Vertex) []ranked {
	out := make([]ranked, len(vs))
	for i, v := range vs {
		out[i] = ranked{v, v.rank}
	}
	return SortBy(out, func(r ranked) int64 { return r.rank })
}

// SortBy is a stable merge sort, in place. Package slices cannot be imported here.
func SortBy[T any, K int | int64 | string](s []T, key func(T) K) []T {
	if len(s) < 2 {
		return s
	}
	a, b := SortBy(s[:len(s)/2], key), SortBy(s[len(s)/2:], key)
	if key(a[len(a)-1]) <= key(b[0]) {
		return s
	}
	a = append([]T(nil), a...)
	for i := 0; len(a) > 0; i++ {
		if len(b) > 0 && key(b[0]) < key(a[0]) {
			s[i], b = b[0], b[1:]
		} else {
			s[i], a = a[0], a[1:]
		}
	}
	return s
}
