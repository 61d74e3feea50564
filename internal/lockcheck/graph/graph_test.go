package graph

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// A modelEdge is an edge of the model, which keeps them in a list and searches them
// by brute force.
type modelEdge struct {
	Order
	gates map[uint64]Mode
}

type model struct {
	edges   []*modelEdge
	writers map[*Vertex]bool
}

// learn returns the modelEdge for o, and whether anything about it is new.
func (m *model) learn(o Order, gates map[uint64]Mode) (f *modelEdge, changed bool) {
	i := slices.IndexFunc(m.edges, func(f *modelEdge) bool { return f.Order == o })
	if i < 0 {
		f = &modelEdge{o, gates}
		m.edges = append(m.edges, f)
		return f, true
	}
	f = m.edges[i]
	for id, was := range f.gates {
		if now, ok := gates[id]; !ok {
			delete(f.gates, id)
			changed = true
		} else if now > was {
			f.gates[id], changed = now, true
		}
	}
	return f, changed
}

// shortest returns the length of the shortest cycle that starts with path, or 0.
func (m *model) shortest(path ...*modelEdge) (best int) {
	blocks := func(in, out *modelEdge) bool { return in.Asked == Write || out.Held == Write || m.writers[in.To] }
	last := path[len(path)-1]
	if last.To == path[0].From {
		if blocks(last, path[0]) {
			return len(path)
		}
		return 0
	}
	for _, f := range m.edges {
		clashes := func(p *modelEdge) bool {
			for id, mode := range p.gates {
				if other, ok := f.gates[id]; ok && (mode == Write || other == Write) {
					return true
				}
			}
			return p.To == f.To
		}
		if f.From == last.To && blocks(last, f) && !slices.ContainsFunc(path, clashes) {
			if n := m.shortest(append(slices.Clip(path), f)...); n > 0 && (best == 0 || n < best) {
				best = n
			}
		}
	}
	return best
}

func TestGraphAgreesWithBruteForce(t *testing.T) {
	cycles := 0
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 0))
		var g Graph
		m := model{writers: map[*Vertex]bool{}}
		vertices := make([]*Vertex, 4+random.IntN(12))
		id := uint64(100)
		for i := range vertices {
			id++
			vertices[i] = &Vertex{ID: id}
		}
		for range 45 {
			pick := random.Perm(len(vertices))
			v := vertices[pick[0]]
			switch n := random.IntN(40); {
			case n == 0:
				g.Reset()
				m = model{writers: map[*Vertex]bool{}}
			case n < 3:
				g.Remove(v)
				m.edges = slices.DeleteFunc(m.edges, func(f *modelEdge) bool { return f.From == v || f.To == v })
				id++
				vertices[pick[0]] = &Vertex{ID: id}
			case n < 6:
				m.writers[v] = true
				want := 0
				for _, f := range m.edges {
					if f.To == v && f.Asked == Read && m.shortest(f) > 0 {
						want++
					}
				}
				require.Len(t, g.AddWriter(v), want, "seed %d", seed)
			default:
				o := Order{From: v, To: vertices[pick[1]], Held: Mode(random.IntN(2)), Asked: Mode(random.IntN(2))}
				gates, under := map[uint64]Mode{}, new(Gates)
				for gate := range uint64(3) {
					if mode := Mode(random.IntN(6)); mode <= Read {
						gates[gate+1] = mode
						under.List = append(under.List, Gate{ID: gate + 1, Mode: mode})
					}
				}
				want, got := 0, 0
				if f, changed := m.learn(o, gates); changed {
					want = m.shortest(f)
				}
				for _, c := range g.Record([]Observation{{Order: o, Witness: Witness{Under: under}}}) {
					got = len(c)
					c[0].Edge.SetChecked(g.Epoch())
					cycles++
				}
				require.Equal(t, want, got, "seed %d", seed)
			}
			requireRanked(t, vertices)
		}
	}
	require.Greater(t, cycles, 500)
}

func requireRanked(t *testing.T, vertices []*Vertex) {
	for _, v := range vertices {
		for e := v.edges[forward]; e != nil; e = e.links[forward].next {
			if e.To.rank < v.rank || e.To.removed {
				t.Fatalf("an edge leads from rank %d to rank %d (removed: %t)", v.rank, e.To.rank, e.To.removed)
			}
		}
	}
}

// Accounts that are always locked in order of their number: a dense graph with
// no cycle, in which a search for each new edge would be quadratic.
func TestRanksSpareMostEdgesASearch(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	vertices := make([]*Vertex, 200)
	for i, id := range random.Perm(len(vertices)) {
		vertices[i] = &Vertex{ID: uint64(id + 1)}
	}
	var g Graph
	const edges = 10_000
	for range edges {
		if i, j := random.IntN(len(vertices)), random.IntN(len(vertices)); i != j {
			require.Empty(t, g.Record([]Observation{{Order: Order{From: vertices[min(i, j)], To: vertices[max(i, j)]}}}))
		}
	}
	requireRanked(t, vertices)
	require.Less(t, g.visit, uint64(edges/4))
}

func TestRemovingOlderVerticesShrinksTheOwnersTable(t *testing.T) {
	var g Graph
	owner := &Vertex{ID: 1000}
	var older []*Vertex
	for id := range uint64(500) {
		older = append(older, &Vertex{ID: id + 1})
		seen := []Observation{{Order: Order{From: owner, To: older[id]}}}
		g.Record(seen)
		require.True(t, seen[0].NeedsRemove[1])
	}
	for _, v := range older[5:] {
		g.Remove(v)
	}
	for _, v := range older[:5] {
		require.NotNil(t, Find(owner, v, Write, Write, false))
	}
	require.LessOrEqual(t, len(owner.owned.Load().buckets), 64)
}
