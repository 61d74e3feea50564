package inspect

import (
	"slices"
	"strings"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/core"
)

// The states that mean something here. Any other is shown as it is.
const (
	stateRunning = core.StateRunning
	stateDying   = core.StateDying
	stateDead    = core.StateDead

	stateWaiting    = "waiting"
	stateStarting   = "starting"
	stateStopping   = "stopping"
	stateBackingOff = "backing off"
	stateResting    = "resting"
	stateFailed     = "failed"
	stateStopped    = "stopped"

	stateUnknown = "unknown" // of a root that gave no report
)

// A tree is a report with the links that it lacks: to owners, and between
// siblings.
type tree struct {
	now   time.Time
	nodes []*node // each before all that it owns; the root is first
}

// A node is a worker or a task.
type node struct {
	*catacomb.Report
	id, size int // it and all it owns are nodes[id : id+size]
	owner    *node
	kids     []*node

	needs, neededBy []*node // siblings, by Inputs
	waitsOn, holds  []*node // those of them where the input keeps the other from starting
	hasGraph        bool    // some of its kids have inputs

	trouble trouble  // its own; set by diagnose
	worst   severity // of it and all it owns; likewise
	below   int      // problems among what it owns; likewise

	place *place // set by newAtlas
	twin  int    // how many earlier nodes have its path; likewise
}

func newTree(root *catacomb.Report, now time.Time) *tree {
	t := &tree{now: now}
	t.add(root, nil)
	return t
}

func (t *tree) add(r *catacomb.Report, owner *node) *node {
	n := &node{Report: r, id: len(t.nodes), owner: owner, kids: make([]*node, len(r.Children))}
	t.nodes = append(t.nodes, n)
	for i := range r.Children {
		n.kids[i] = t.add(&r.Children[i], n)
		n.hasGraph = n.hasGraph || len(r.Children[i].Inputs) > 0
	}
	n.size = len(t.nodes) - n.id
	if n.hasGraph {
		linkInputs(n.kids)
	}
	return n
}

func linkInputs(siblings []*node) {
	byName := make(map[string]*node, len(siblings))
	for _, n := range slices.Backward(siblings) { // the first of a name wins
		byName[n.Name] = n
	}
	for _, n := range siblings {
		for _, name := range n.Inputs {
			input := byName[name]
			if input == nil || last(input.neededBy) == n {
				continue
			}
			n.needs, input.neededBy = append(n.needs, input), append(input.neededBy, n)
		}
		if n.State != stateWaiting {
			continue
		}
		for _, name := range n.required() {
			input := byName[name]
			if input != nil && input.State != stateRunning && last(input.neededBy) == n && last(input.holds) != n {
				n.waitsOn, input.holds = append(n.waitsOn, input), append(input.holds, n)
			}
		}
	}
}

func last(nodes []*node) *node {
	if len(nodes) == 0 {
		return nil
	}
	return nodes[len(nodes)-1]
}

// under returns n and all that it owns.
func (t *tree) under(n *node) []*node { return t.nodes[n.id : n.id+n.size] }

// age returns the time since a moment, or 0 if that is not known.
func (t *tree) age(since time.Time) time.Duration {
	if since.IsZero() {
		return 0
	}
	return max(0, t.now.Sub(since))
}

// lineage returns n's owners, outermost first, and then n.
func (n *node) lineage() []*node {
	var line []*node
	for ; n != nil; n = n.owner {
		line = append(line, n)
	}
	slices.Reverse(line)
	return line
}

// path is not stored: the paths of a chain take the square of its length.
func (n *node) path() string {
	var names []string
	for _, up := range n.lineage() {
		names = append(names, up.Name)
	}
	return strings.Join(names, "/")
}

// detail returns one of n's details, or zero if it has none of that type.
func detail[T any](n *node, key string) T {
	value, _ := n.Details[key].(T)
	return value
}

// absent returns the names that are not those of any of n's inputs.
func (n *node) absent(names []string) []string {
	if len(names) == 0 || len(n.needs) == len(n.Inputs) {
		return nil
	}
	present := make(map[string]bool, len(n.needs))
	for _, input := range n.needs {
		present[input.Name] = true
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return present[name] })
}

// required returns the names of the inputs that n may be waiting for.
func (n *node) required() []string {
	if names, ok := n.Details[core.DetailBlockedOn].([]string); ok {
		return names
	}
	return n.Inputs
}

// heldUp returns the workers that wait, through any depth, for any of the causes
// or for an owner of one.
func heldUp(causes []*node) []*node {
	var start []*node
	seen := make(map[*node]bool)
	for _, n := range causes {
		for ; n != nil && !seen[n]; n = n.owner {
			start, seen[n] = append(start, n), true
		}
	}
	return spread(start, func(n *node) []*node { return n.holds })
}

// bearingOn returns the workers that n waits for, through any depth, and n, each
// with all that it owns.
func (t *tree) bearingOn(n *node) []*node {
	var all []*node
	for _, top := range append(spread([]*node{n}, func(n *node) []*node { return n.waitsOn }), n) {
		all = append(all, t.under(top)...)
	}
	return all
}

// spread returns the other nodes that can be reached from start, nearest first.
func spread(start []*node, next func(*node) []*node) []*node {
	seen := make(map[*node]bool)
	for _, n := range start {
		seen[n] = true
	}
	queue := slices.Clone(start)
	for i := 0; i < len(queue); i++ {
		for _, to := range next(queue[i]) {
			if !seen[to] {
				seen[to] = true
				queue = append(queue, to)
			}
		}
	}
	return queue[len(start):]
}
