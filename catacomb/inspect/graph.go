package inspect

import (
	"cmp"
	"fmt"
	"slices"
)

// A graph of more than maxBoxes is collapsed, and then trimmed to that many boxes, in at
// most maxColumns columns of at most maxStacked boxes.
const (
	maxBoxes   = 40
	maxColumns = 7
	maxStacked = 7
)

const notInstalled = "not installed"

// A vertex is a worker, a group of similar ones, or an input that is not installed.
type vertex struct {
	name    string
	nodes   []*node // none if it is not installed
	in, out []*vertex
	column  int  // to the right of all its inputs, unless there is a cycle
	wanted  bool // not installed, and something waits for it
	partial bool // some of its neighbours were trimmed away
}

func connect(from, to *vertex) { from.out, to.in = append(from.out, to), append(to.in, from) }

// graphOf returns the dependency graph of a worker's children, sorted by column.
func graphOf(owner *node) []*vertex {
	var graph []*vertex
	vertices := make(map[*node]*vertex)
	for _, n := range owner.children {
		vertices[n] = &vertex{name: n.Name, nodes: []*node{n}}
		graph = append(graph, vertices[n])
	}
	absent := make(map[string]*vertex)
	for _, n := range owner.children {
		for _, input := range n.needs {
			connect(vertices[input], vertices[n])
		}
		for _, name := range n.absent(n.Inputs) {
			if absent[name] == nil {
				absent[name] = &vertex{name: name}
				graph = append(graph, absent[name])
			}
			connect(absent[name], vertices[n])
		}
		for _, name := range n.required() {
			if n.kind == missingInput && absent[name] != nil {
				absent[name].wanted = true
			}
		}
	}
	return assignColumns(graph)
}

// assignColumns returns the graph sorted by column. An engine has no cycles, but
// any Reporter can name inputs; an edge that would close one is not counted.
func assignColumns(graph []*vertex) []*vertex {
	done := make(map[*vertex]bool, len(graph)) // false while it is being visited
	var visit func(*vertex)
	visit = func(v *vertex) {
		if _, seen := done[v]; seen {
			return
		}
		done[v], v.column = false, 0
		for _, input := range v.in {
			if visit(input); done[input] {
				v.column = max(v.column, input.column+1)
			}
		}
		done[v] = true
	}
	for _, v := range graph {
		visit(v)
	}
	// A vertex with no inputs goes next to its first dependent, to keep edges short.
	for _, v := range graph {
		if len(v.in) == 0 && len(v.out) > 0 {
			v.column = slices.MinFunc(v.out, byColumn).column - 1
		}
	}
	slices.SortStableFunc(graph, byColumn)
	return graph
}

func byColumn(a, b *vertex) int { return cmp.Compare(a.column, b.column) }

// collapse merges the vertices that have the same state and the same merged inputs. The
// focus and a few of its neighbours are never merged.
func collapse(graph []*vertex, focus *node) []*vertex {
	apart := slices.Concat([]*node{focus}, first(focus.needs, maxStacked/2), first(focus.neededBy, maxStacked/2))
	var collapsed []*vertex
	into := make(map[*vertex]int, len(graph))
	for len(graph) > 0 {
		size := 1
		for size < len(graph) && graph[size].column == graph[0].column {
			size++
		}
		keys, groupSize := make([]string, size), make(map[string]int)
		for i, v := range graph[:size] {
			var inputs []int
			for _, input := range v.in {
				inputs = append(inputs, into[input])
			}
			slices.Sort(inputs)
			if len(v.nodes) > 0 && !slices.Contains(apart, v.nodes[0]) {
				keys[i] = fmt.Sprint(slices.Compact(inputs), v.nodes[0].cssClass(), v.nodes[0].State, len(v.out) >= minGroup)
				groupSize[keys[i]]++
			}
		}
		index := make(map[string]int)
		for i, v := range graph[:size] {
			at, again := index[keys[i]]
			if !again || groupSize[keys[i]] < minGroup {
				at, index[keys[i]] = len(collapsed), len(collapsed)
				collapsed = append(collapsed, &vertex{name: v.name, column: v.column, wanted: v.wanted})
			}
			into[v], collapsed[at].nodes = at, append(collapsed[at].nodes, v.nodes...)
		}
		graph = graph[size:]
	}

	var edges [][2]int
	for v, to := range into {
		for _, input := range v.in {
			edges = append(edges, [2]int{into[input], to})
		}
	}
	slices.SortFunc(edges, func(a, b [2]int) int { return slices.Compare(a[:], b[:]) })
	for _, e := range slices.Compact(edges) {
		connect(collapsed[e[0]], collapsed[e[1]])
	}
	return collapsed
}

// urgency ranks a vertex for trimGraph: the highest are kept.
func (v *vertex) urgency(focus *node) int {
	switch {
	case len(v.nodes) == 0 && v.wanted:
		return int(critical)
	case len(v.nodes) == 0:
		return int(healthy)
	case v.nodes[0] == focus:
		return int(critical) + 1
	}
	return int(v.nodes[0].worst)
}

// trimGraph keeps the most urgent vertices, and their nearest inputs and dependents.
func trimGraph(graph []*vertex, focus *node) []*vertex {
	if len(graph) <= maxBoxes && graph[len(graph)-1].column < maxColumns {
		return graph
	}
	byUrgency := func(a, b *vertex) int {
		return cmp.Or(cmp.Compare(b.urgency(focus), a.urgency(focus)), cmp.Compare(len(b.out), len(a.out)))
	}
	ranked := slices.SortedStableFunc(slices.Values(graph), byUrgency)

	var kept []*vertex
	isKept, filled := make(map[*vertex]bool), make(map[int]int)
	type step struct {
		*vertex
		up, down bool // whether to follow its inputs, and its dependents
	}
	var queue []step
	keep := func(s step) {
		fits := filled[s.column] > 0 || len(filled) < maxColumns
		if !isKept[s.vertex] && len(kept) < maxBoxes && fits && filled[s.column] < maxStacked {
			kept, isKept[s.vertex], queue = append(kept, s.vertex), true, append(queue, s)
			filled[s.column]++
		}
	}
	keep(step{ranked[0], true, true})
	if chosen := ranked[0].urgency(focus) > int(critical); !chosen {
		for _, v := range first(ranked, maxStacked) {
			if v.urgency(focus) > int(healthy) && len(filled) < maxColumns/2 {
				keep(step{v, true, true})
			}
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		if queue[0].up {
			for _, v := range slices.SortedStableFunc(slices.Values(queue[0].in), byUrgency) {
				keep(step{v, true, false})
			}
		}
		if queue[0].down {
			for _, v := range slices.SortedStableFunc(slices.Values(queue[0].out), byUrgency) {
				keep(step{v, false, true})
			}
		}
	}
	for _, v := range kept {
		before := len(v.in) + len(v.out)
		gone := func(v *vertex) bool { return !isKept[v] }
		v.in, v.out = slices.DeleteFunc(v.in, gone), slices.DeleteFunc(v.out, gone)
		v.partial = len(v.in)+len(v.out) < before
	}
	return assignColumns(kept)
}
