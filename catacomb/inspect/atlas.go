package inspect

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// An atlas finds workers by path. It splits at every slash, in a name or
// between two, since a path does not say which is which.
type atlas struct {
	tree *tree
	top  *place
	ways map[way]*place
}

type way struct {
	from *place
	name string
}

// A place is a path, or the start of one.
type place struct {
	up    *place
	nodes []*node // those that have this path

	labels     []string // of the goroutines that are counted here
	own, total int      // goroutines, without and with those of what the nodes own
	strays     int      // those of own whose worker is not in the report
	claimed    bool     // a label is exactly this path, or one under it
}

func newAtlas(t *tree) *atlas {
	a := &atlas{tree: t, top: new(place), ways: make(map[way]*place, len(t.nodes))}
	for _, n := range t.nodes {
		p := a.top
		if n.owner != nil {
			p = n.owner.place
		}
		for name := range strings.SplitSeq(n.Name, "/") {
			w := way{p, name}
			if p = a.ways[w]; p == nil {
				p = &place{up: w.from}
				a.ways[w] = p
			}
		}
		n.place, n.twin = p, len(p.nodes)
		p.nodes = append(p.nodes, n)
	}
	return a
}

// find returns the workers that have a path.
func (a *atlas) find(path string) []*node {
	if p := a.exactly(path); p != nil {
		return p.nodes
	}
	return nil
}

// findLabelled is find for the path in a worker's log and on its goroutines, which
// also names the task, if any, whose context it was invoked with.
func (a *atlas) findLabelled(label string) []*node {
	root := a.tree.nodes[0]
	if path, inside := strings.CutPrefix(label, root.Name+"/"); inside {
		if p, found := a.nearest(root.place, path); found {
			return p.nodes
		}
	}
	return nil
}

func (a *atlas) exactly(path string) *place {
	p := a.top
	for name := range strings.SplitSeq(path, "/") {
		if p = a.ways[way{p, name}]; p == nil {
			return nil
		}
	}
	if len(p.nodes) == 0 {
		return nil
	}
	return p
}

// settle gives the goroutines of a census to the workers.
//
// A label is a path down the contexts, and the tree goes by owners. They differ
// if the root has an owner itself, or if a worker was invoked with a task's
// context or an unrelated one. Those labels are matched by name, and only to
// workers that have no goroutines under their own path.
func (a *atlas) settle(census map[string]int) {
	root := a.tree.nodes[0]
	prefix := a.prefix(census)
	var rest []string
	for label, n := range census {
		path, inside := strings.CutPrefix(label, prefix)
		if p := a.exactly(path); inside && p != nil {
			p.add(label, n, false)
			for ; p != nil && !p.claimed; p = p.up {
				p.claimed = true
			}
		} else {
			rest = append(rest, label)
		}
	}

	slices.Sort(rest)
	var unclaimed map[string]*place
	for _, label := range rest {
		from := root.place
		path, inside := strings.CutPrefix(label, prefix+root.Name+"/")
		if !inside {
			if unclaimed == nil {
				unclaimed = a.unclaimed()
			}
			var name string
			name, path, _ = strings.Cut(label, "/")
			if from = unclaimed[name]; from == nil {
				continue // of some other tree
			}
		}
		p, found := a.nearest(from, path)
		p.add(label, census[label], !found)
	}
	a.sum()
}

// settleAtRoot is settle for a root that has not said what it owns.
func (a *atlas) settleAtRoot(census map[string]int) {
	for label, n := range census {
		a.tree.nodes[0].place.add(label, n, false)
	}
	a.sum()
}

func (p *place) add(label string, goroutines int, stray bool) {
	p.labels = append(p.labels, label)
	p.own += goroutines
	if stray {
		p.strays += goroutines
	}
}

// sum counts the goroutines of workers that share a path only once.
func (a *atlas) sum() {
	totals := make([]int, len(a.tree.nodes))
	for _, n := range slices.Backward(a.tree.nodes) {
		if n.twin == 0 {
			totals[n.id] += n.place.own
		}
		n.place.total += totals[n.id]
		if n.owner != nil {
			totals[n.owner.id] += totals[n.id]
		}
	}
}

// prefix returns the path of the root's owner, with its slash: the one under
// which most labels are workers' paths.
func (a *atlas) prefix(census map[string]int) string {
	root := a.tree.nodes[0].Name
	votes := map[string]int{"": 0}
	for label := range census {
		for start := 0; ; {
			if strings.HasPrefix(label[start:], root) && a.exactly(label[start:]) != nil {
				votes[label[:start]]++
				break
			}
			slash := strings.IndexByte(label[start:], '/')
			if slash < 0 {
				break
			}
			start += slash + 1
		}
	}
	return slices.MinFunc(slices.Collect(maps.Keys(votes)), func(x, y string) int {
		return cmp.Or(cmp.Compare(votes[y], votes[x]), cmp.Compare(len(x), len(y)), cmp.Compare(x, y))
	})
}

// unclaimed returns the live workers that have no goroutines yet, by name.
// A name that several have leads to nil.
func (a *atlas) unclaimed() map[string]*place {
	places := make(map[string]*place)
	for _, n := range a.tree.nodes[1:] {
		if n.place.claimed || n.State != stateRunning && n.State != stateDying {
			continue
		}
		if p, again := places[n.Name]; again && p != n.place {
			places[n.Name] = nil
		} else {
			places[n.Name] = n.place
		}
	}
	return places
}

// nearest follows a path as far as it leads, and reports whether that was to
// its end. It steps over a task whose context a worker was invoked with.
func (a *atlas) nearest(from *place, path string) (best *place, found bool) {
	if path == "" {
		return from, true
	}
	p, best, lost := from, from, false
	for name := range strings.SplitSeq(path, "/") {
		next, guess := a.ways[way{p, name}], lost
		if next == nil && !lost && p != from {
			next, guess = a.ways[way{p.up, name}], true // the task's sibling
		}
		if lost = next == nil || guess && next.claimed; lost {
			continue
		}
		if p = next; len(p.nodes) > 0 {
			best = p
		}
	}
	return best, !lost && best == p
}
