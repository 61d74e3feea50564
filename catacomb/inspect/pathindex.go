package inspect

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/sexton/sexton/internal/lifecycle"
)

// A pathIndex is a trie that finds workers by path. It splits at every slash, also
// inside a name, since a path does not distinguish the two.
type pathIndex struct {
	tree    *tree
	top     *pathEntry
	entries map[pathKey]*pathEntry
	elided  map[string]*pathEntry // see elidedPaths; made on first use
	byName  map[string]*pathEntry // see unlabelled; likewise
}

type pathKey struct {
	from *pathEntry
	name string
}

// A pathEntry is a node of the trie: a path, or a prefix of one.
type pathEntry struct {
	parent *pathEntry
	nodes  []*node // those that have this path

	labels     []string // of the goroutines that are counted here
	own, total int      // goroutine counts; total includes what the nodes own
	unlisted   int      // how many of own belong to a worker that is not in the report
	labelled   bool     // some label equals this path, or one under it
	hung       bool     // markHung has been here
}

func newPathIndex(t *tree) *pathIndex {
	x := &pathIndex{tree: t, top: new(pathEntry), entries: make(map[pathKey]*pathEntry, len(t.nodes))}
	for _, n := range t.nodes {
		p := x.top
		if n.owner != nil {
			p = n.owner.entry
		}
		for name := range strings.SplitSeq(n.Name, "/") {
			key := pathKey{p, name}
			if p = x.entries[key]; p == nil {
				p = &pathEntry{parent: key.from}
				x.entries[key] = p
			}
		}
		n.entry, n.ordinal = p, len(p.nodes)
		p.nodes = append(p.nodes, n)
	}
	return x
}

// find returns the workers that have a path.
func (x *pathIndex) find(path string) []*node {
	if p := x.lookup(path); p != nil {
		return p.nodes
	}
	if x.elided == nil {
		x.elided = x.elidedPaths("")
	}
	if p := x.elided[path]; p != nil {
		return p.nodes
	}
	return nil
}

// elidedPaths returns the workers whose paths are too long to be written out, by the
// shortened form that they have if the root's owner has a given path.
func (x *pathIndex) elidedPaths(owner string) map[string]*pathEntry {
	entries := make(map[string]*pathEntry)
	var visit func(n *node, path string, length int)
	visit = func(n *node, path string, length int) {
		if len(path) < length {
			entries[path] = n.entry
		}
		for _, child := range n.children {
			visit(child, lifecycle.JoinPath(path, child.Name), length+1+len(child.Name))
		}
	}
	root := x.tree.nodes[0]
	visit(root, lifecycle.JoinPath(owner, root.Name), len(strings.TrimPrefix(owner+"/"+root.Name, "/")))
	return entries
}

// nearestOwner returns the innermost worker whose path is a proper prefix of path, or
// else the root.
func (x *pathIndex) nearestOwner(path string) *node {
	nearest, p := x.tree.nodes[0], x.top
	for name := range strings.SplitSeq(path, "/") {
		if len(p.nodes) > 0 {
			nearest = p.nodes[0]
		}
		if p = x.entries[pathKey{p, name}]; p == nil {
			break
		}
	}
	return nearest
}

// findLabelled is find for a path from a log or a pprof label, which also includes the
// task, if any, whose context the worker was invoked with.
func (x *pathIndex) findLabelled(label string) []*node {
	root := x.tree.nodes[0]
	if path, inside := strings.CutPrefix(label, root.Name+"/"); inside {
		if p, found := x.longestMatch(root.entry, path); found {
			return p.nodes
		}
	}
	return nil
}

// findWorker is findLabelled for a label that may also start above the root, or at a
// worker that was invoked with an unrelated context.
func (x *pathIndex) findWorker(label string) []*node {
	if label == "" {
		return nil
	}
	if i := strings.Index("/"+label+"/", "/"+x.tree.nodes[0].Name+"/"); i >= 0 {
		if found := x.find(label[i:]); found != nil {
			return found
		}
		return x.findLabelled(label[i:])
	}
	if x.byName == nil {
		x.byName = x.unlabelled()
	}
	name, path, _ := strings.Cut(label, "/")
	if from := x.byName[name]; from != nil {
		if p, found := x.longestMatch(from, path); found {
			return p.nodes
		}
	}
	return nil
}

func (x *pathIndex) lookup(path string) *pathEntry {
	p := x.top
	for name := range strings.SplitSeq(path, "/") {
		if p = x.entries[pathKey{p, name}]; p == nil {
			return nil
		}
	}
	if len(p.nodes) == 0 {
		return nil
	}
	return p
}

// assignGoroutines assigns goroutine counts, keyed by label, to the workers.
//
// A label follows the chain of contexts, and the tree follows owners. They differ if the
// root has an owner itself, or if a worker was invoked with a task's context or an
// unrelated one. Those labels are matched by name, and only to workers that have no
// goroutines under their own path.
func (x *pathIndex) assignGoroutines(counts map[string]int) {
	root := x.tree.nodes[0]
	prefix := x.prefix(counts)
	elided := x.elidedPaths(strings.TrimSuffix(prefix, "/"))
	var rest []string
	for label, n := range counts {
		p := elided[label]
		if path, inside := strings.CutPrefix(label, prefix); inside && p == nil {
			p = x.lookup(path)
		}
		if p != nil {
			p.add(label, n, false)
			for ; p != nil && !p.labelled; p = p.parent {
				p.labelled = true
			}
		} else {
			rest = append(rest, label)
		}
	}

	slices.Sort(rest)
	var unlabelled map[string]*pathEntry
	for _, label := range rest {
		from := root.entry
		path, inside := strings.CutPrefix(label, prefix+root.Name+"/")
		if !inside {
			if unlabelled == nil {
				unlabelled = x.unlabelled()
			}
			var name string
			name, path, _ = strings.Cut(label, "/")
			if from = unlabelled[name]; from == nil {
				continue // of some other tree
			}
		}
		p, found := x.longestMatch(from, path)
		p.add(label, counts[label], !found)
	}
	x.sum()
}

// assignAllToRoot assigns every goroutine to a root that gave no report.
func (x *pathIndex) assignAllToRoot(counts map[string]int) {
	for label, n := range counts {
		x.tree.nodes[0].entry.add(label, n, false)
	}
	x.sum()
}

func (p *pathEntry) add(label string, goroutines int, unlisted bool) {
	p.labels = append(p.labels, label)
	p.own += goroutines
	if unlisted {
		p.unlisted += goroutines
	}
}

// sum computes the totals. Workers that share a path are counted once.
func (x *pathIndex) sum() {
	totals := make([]int, len(x.tree.nodes))
	for _, n := range slices.Backward(x.tree.nodes) {
		if n.ordinal == 0 {
			totals[n.id] += n.entry.own
		}
		n.entry.total += totals[n.id]
		if n.owner != nil {
			totals[n.owner.id] += totals[n.id]
		}
	}
}

// maxPrefixTries keeps the cost linear for a label that repeats the root's name.
const maxPrefixTries = 4

// prefix infers the path of the root's owner, with a trailing slash: the prefix under
// which the most labels match a worker's path.
func (x *pathIndex) prefix(counts map[string]int) string {
	root := x.tree.nodes[0].Name
	votes := map[string]int{"": 0}
	for label := range counts {
		for start, tries := 0, 0; tries < maxPrefixTries; {
			if strings.HasPrefix(label[start:], root) {
				if tries++; x.lookup(label[start:]) != nil {
					votes[label[:start]]++
					break
				}
			}
			slash := strings.IndexByte(label[start:], '/')
			if slash < 0 {
				break
			}
			start += slash + 1
		}
	}
	return slices.MinFunc(slices.Collect(maps.Keys(votes)), func(a, b string) int {
		return cmp.Or(cmp.Compare(votes[b], votes[a]), cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
	})
}

// unlabelled returns the live workers that have no goroutines yet, by name. An ambiguous
// name maps to nil.
func (x *pathIndex) unlabelled() map[string]*pathEntry {
	entries := make(map[string]*pathEntry)
	for _, n := range x.tree.nodes[1:] {
		if n.entry.labelled || n.State != lifecycle.StateRunning && n.State != lifecycle.StateDying {
			continue
		}
		if p, again := entries[n.Name]; again && p != n.entry {
			entries[n.Name] = nil
		} else {
			entries[n.Name] = n.entry
		}
	}
	return entries
}

// longestMatch returns the longest match of path below from, and whether it is complete. It
// skips a task whose context a worker was invoked with.
func (x *pathIndex) longestMatch(from *pathEntry, path string) (best *pathEntry, found bool) {
	if path == "" {
		return from, true
	}
	p, best, lost := from, from, false
	for name := range strings.SplitSeq(path, "/") {
		next, guess := x.entries[pathKey{p, name}], lost
		if next == nil && !lost && p != from {
			next, guess = x.entries[pathKey{p.parent, name}], true // the task's sibling
		}
		if lost = next == nil || guess && next.labelled; lost {
			continue
		}
		if p = next; len(p.nodes) > 0 {
			best = p
		}
	}
	return best, !lost && best == p
}
