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
	recipe     *recipe       // nil unless installed
	inputs     []edge[*node] // one for each of recipe.needs
	dependents edges[*node]  // of installed nodes
	place                    // in the graph's order
	slot                     // what the supervisor keeps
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

// A graph is who depends on whom. It never has a cycle. It is plain data.
type graph struct {
	nodes map[string]*node
	order order // inputs before their dependents
}

func (g *graph) init() {
	g.nodes = make(map[string]*node)
	g.order.init()
}

// install adds all of the recipes, or none.
func (g *graph) install(recipes []*recipe) ([]*node, error) {
	added := make([]*node, 0, len(recipes))
	for _, r := range recipes {
		n, err := g.add(r)
		if n != nil {
			added = append(added, n)
		}
		if err != nil {
			for _, n := range added {
				g.uninstall(n)
			}
			return nil, fmt.Errorf("manifold %q: %w", r.name, err)
		}
	}
	return added, nil
}

// add installs r. If it fails with a node, that is installed in part.
func (g *graph) add(r *recipe) (*node, error) {
	n, err := g.node(r.typedName, g.order.tail.before)
	if err != nil {
		return nil, err
	}
	if n.recipe != nil {
		return nil, errors.New("it is installed already")
	}
	n.recipe, n.inputs = r, make([]edge[*node], 0, len(r.needs))
	for _, need := range r.needs {
		input, err := g.node(need.typedName, &g.order.head)
		if err != nil {
			return n, err
		}
		if cycle := g.order.precede(input, n); cycle != nil {
			return n, cycleError(cycle)
		}
		n.inputs = append(n.inputs, edge[*node]{from: input, to: n, optional: need.optional})
		input.dependents.add(&n.inputs[len(n.inputs)-1])
	}
	return n, nil
}

// node finds a node, or makes it and puts it in the order after another.
func (g *graph) node(t typedName, after *node) (*node, error) {
	n := g.nodes[t.name]
	switch {
	case n == nil:
		n = &node{name: t.name}
		g.nodes[t.name] = n
		g.order.insert(after, n)
	case n.recipe != nil || len(n.dependents) > 0:
		return n, typedName{n.name, n.typ}.check(t)
	}
	n.typ = t.typ
	return n, nil
}

// uninstall takes away n's recipe, and with it n's edges from its inputs.
func (g *graph) uninstall(n *node) {
	for i := range n.inputs {
		e := &n.inputs[i]
		e.from.dependents.remove(e)
		g.prune(e.from)
	}
	n.recipe, n.inputs = nil, nil
	g.prune(n)
}

// prune forgets n if nothing needs it.
func (g *graph) prune(n *node) {
	if n.recipe == nil && len(n.dependents) == 0 && n.run == nil && g.nodes[n.name] == n {
		delete(g.nodes, n.name)
		g.order.remove(n)
		n.forgotten()
	}
}

// cycleError names a path in which each node needs the next.
func cycleError(path []*node) error {
	return fmt.Errorf("it would close a cycle: %s", strings.Join(abridge(namesOf(path), 50), " -> "))
}

func namesOf(nodes []*node) []string {
	names := make([]string, len(nodes))
	for i, n := range nodes {
		names[i] = n.name
	}
	return names
}

// abridge keeps the ends of a list that is longer than limit.
func abridge(list []string, limit int) []string {
	if len(list) <= limit+1 {
		return list
	}
	gap := fmt.Sprintf("(%d more)", len(list)-limit)
	return slices.Concat(list[:limit/2], []string{gap}, list[len(list)-(limit-limit/2):])
}
