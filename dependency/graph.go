package dependency

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// A node is a name in an engine, or a key in a set. It exists while it is
// installed, is declared as an input, or has a run.
type node struct {
	name       string
	typ        reflect.Type
	def        *definition   // nil unless installed
	inputs     []edge[*node] // one for each of def.declared
	dependents edges[*node]  // of installed nodes
	position                 // in the graph's order
	nodeState                // owned by the supervisor
}

// An edge leads from an input to what depends on it.
type edge[T any] struct {
	from, to T
	optional bool
	index    int // in from's edges
}

// edges is an unordered set that adds and removes in constant time.
type edges[T any] []*edge[T]

func (s *edges[T]) add(e *edge[T]) {
	e.index = len(*s)
	*s = append(*s, e)
}

func (s *edges[T]) remove(e *edge[T]) {
	last := len(*s) - 1
	moved := (*s)[last]
	(*s)[e.index], moved.index = moved, e.index
	(*s)[last] = nil
	*s = (*s)[:last]
}

// A graph is the dependency graph: plain data, and never cyclic.
type graph struct {
	nodes map[string]*node
	order order // inputs before their dependents
}

func (g *graph) init() {
	g.nodes = make(map[string]*node)
	g.order.init()
}

// install adds all of the definitions, or none.
func (g *graph) install(defs []*definition) ([]*node, error) {
	added := make([]*node, 0, len(defs))
	for _, def := range defs {
		n, err := g.add(def)
		if n != nil {
			added = append(added, n)
		}
		if err != nil {
			for _, n := range added {
				g.uninstall(n)
			}
			return nil, fmt.Errorf("manifold %q: %w", def.name, err)
		}
	}
	return added, nil
}

// add installs def. A node returned with an error is partly installed.
func (g *graph) add(def *definition) (*node, error) {
	n, err := g.node(def.typedName, g.order.tail.before)
	if err != nil {
		return nil, err
	}
	if n.def != nil {
		return nil, errors.New("it is installed already")
	}
	n.def, n.inputs = def, make([]edge[*node], 0, len(def.declared))
	for _, decl := range def.declared {
		input, err := g.node(decl.typedName, &g.order.head)
		if err != nil {
			return n, err
		}
		if cycle := g.order.precede(input, n); cycle != nil {
			return n, fmt.Errorf("it would close a cycle: %s", strings.Join(elide(namesOf(cycle), 50), " -> "))
		}
		n.inputs = append(n.inputs, edge[*node]{from: input, to: n, optional: decl.optional})
		input.dependents.add(&n.inputs[len(n.inputs)-1])
	}
	return n, nil
}

// node returns the named node. A new one goes into the order behind after.
func (g *graph) node(t typedName, after *node) (*node, error) {
	n := g.nodes[t.name]
	switch {
	case n == nil:
		n = &node{name: t.name}
		g.nodes[t.name] = n
		g.order.insert(after, n)
	case n.def != nil || len(n.dependents) > 0:
		return n, typedName{n.name, n.typ}.check(t)
	}
	n.typ = t.typ
	return n, nil
}

// uninstall removes n's definition, and the edges from its inputs.
func (g *graph) uninstall(n *node) {
	for i := range n.inputs {
		e := &n.inputs[i]
		e.from.dependents.remove(e)
		g.prune(e.from)
	}
	n.def, n.inputs = nil, nil
	g.prune(n)
}

// prune removes n from the graph if nothing refers to it.
func (g *graph) prune(n *node) {
	if n.def == nil && len(n.dependents) == 0 && n.run == nil && g.nodes[n.name] == n {
		delete(g.nodes, n.name)
		g.order.remove(n)
		n.stopTimer()
		if n.onRemove != nil {
			n.onRemove(n)
		}
	}
}

func namesOf(nodes []*node) []string {
	names := slices.Grow([]string(nil), len(nodes))
	for _, n := range nodes {
		names = append(names, n.name)
	}
	return names
}

// elide drops the middle of a list that is longer than limit.
func elide(list []string, limit int) []string {
	if len(list) <= limit+1 {
		return list
	}
	gap := fmt.Sprintf("(%d more)", len(list)-limit)
	return slices.Concat(list[:limit/2], []string{gap}, list[len(list)-(limit-limit/2):])
}
