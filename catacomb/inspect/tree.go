package inspect

import (
	"slices"
	"strings"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/lifecycle"
)

// A tree is a report with links added: to owners, and between siblings.
type tree struct {
	now   time.Time
	nodes []*node    // in preorder; the root is first
	paths *pathIndex // see index
}

// A node is a worker or a task.
type node struct {
	*catacomb.Report
	id, size int // it and all it owns are nodes[id : id+size]
	owner    *node
	children []*node
	joined   string // see path

	needs, neededBy  []*node // siblings, by Inputs
	waitsOn, holdsUp []*node // the subset where the input keeps its dependent from starting
	hasGraph         bool    // some of its children have inputs

	kind          problemKind // its own; set by diagnose
	worst         severity    // of it and all it owns; likewise
	problemsBelow int         // problems among what it owns; likewise
	hang          *hang       // if it is deadlocked; likewise
	blockedIn     string      // the lines that it is blocked on; set by locateBlocked

	entry   *pathEntry // set by newPathIndex
	ordinal int        // how many earlier nodes have its path; likewise
}

func newTree(root *catacomb.Report, now time.Time) *tree {
	t := &tree{now: now}
	t.add(root, nil)
	return t
}

func (t *tree) add(r *catacomb.Report, owner *node) *node {
	n := &node{Report: r, id: len(t.nodes), owner: owner, children: make([]*node, len(r.Children))}
	t.nodes = append(t.nodes, n)
	for i := range r.Children {
		n.children[i] = t.add(&r.Children[i], n)
		n.hasGraph = n.hasGraph || len(r.Children[i].Inputs) > 0
	}
	n.size = len(t.nodes) - n.id
	if n.hasGraph {
		linkInputs(n.children)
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
		if n.State != lifecycle.StateWaiting {
			continue
		}
		for _, name := range n.required() {
			input := byName[name]
			if input != nil && input.State != lifecycle.StateRunning && last(input.neededBy) == n && last(input.holdsUp) != n {
				n.waitsOn, input.holdsUp = append(n.waitsOn, input), append(input.holdsUp, n)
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

// index returns the workers by path. The first call also sets each node's entry.
func (t *tree) index() *pathIndex {
	if t.paths == nil {
		t.paths = newPathIndex(t)
	}
	return t.paths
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

// ancestry returns n's owners, outermost first, and then n.
func (n *node) ancestry() []*node {
	var line []*node
	for ; n != nil; n = n.owner {
		line = append(line, n)
	}
	slices.Reverse(line)
	return line
}

// path returns n's path, which is of bounded length, as in the log.
func (n *node) path() string {
	if n.joined == "" {
		switch {
		case n.owner == nil:
			n.joined = lifecycle.JoinPath("", n.Name)
		case n.owner.path() == "":
			n.joined = lifecycle.JoinPath("", "/"+n.Name)
		default:
			n.joined = lifecycle.JoinPath(n.owner.path(), n.Name)
		}
	}
	return n.joined
}

// isManifold reports whether n is an installed manifold, and not a set's member or a task.
func (n *node) isManifold() bool { return n.Inputs != nil }

// detail returns one of n's details, or zero if it has none of that type.
func detail[T any](n *node, key string) T {
	value, _ := n.Details[key].(T)
	return value
}

// absent returns the names that match none of n's installed inputs.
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
	if names, ok := n.Details[lifecycle.DetailBlockedOn].([]string); ok {
		return names
	}
	return n.Inputs
}

// heldUp returns the workers that wait, transitively, for any of the causes or for an
// owner that waits for one.
func heldUp(causes []*node) []*node {
	var start []*node
	seen := make(map[*node]bool)
	for _, n := range causes {
		for ; !seen[n]; n = n.owner {
			start, seen[n] = append(start, n), true
			if n.owner == nil || n.owner.startIgnores(n) {
				break
			}
		}
	}
	return reachable(start, func(n *node) []*node { return n.holdsUp })
}

// startIgnores reports whether n's Start is blocked on something other than its child, as a
// standby's is. A wait for an engine or a set has that worker's path in its status.
func (n *node) startIgnores(child *node) bool {
	return n.State == lifecycle.StateStarting && !strings.Contains(n.Status, n.Name+"/"+child.Name)
}

// relevantTo returns n and the workers that it transitively waits for, each with all that
// it owns.
func (t *tree) relevantTo(n *node) []*node {
	var all []*node
	for _, top := range append(reachable([]*node{n}, func(n *node) []*node { return n.waitsOn }), n) {
		all = append(all, t.under(top)...)
	}
	return all
}

// reachable returns the other nodes that can be reached from start, nearest first.
func reachable(start []*node, next func(*node) []*node) []*node {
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
