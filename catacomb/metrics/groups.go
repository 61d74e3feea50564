package metrics

import (
	"maps"
	"slices"
	"strings"
)

const (
	// maxSiblings is how many names below one owner have series of their own. It keeps
	// a program that names a child after each tenant from using up maxGroups.
	maxSiblings = 100
	maxGroups   = 1000

	anyName  = "*"       // for a key, as in Event.Group, and for names past maxSiblings
	overflow = "(other)" // for groups past maxGroups
)

// A group is a value of the label "group", and a node in the tree of those.
type group struct {
	label    string
	children map[string]*group
	moved    map[string]*group // by name, what ownerOf has found
	counted  bool              // it has series, and is not just a prefix of groups that do
	counts   [numCounters]uint64
}

// A groupTable is a bounded tree of the groups seen so far. None is ever removed,
// since its counters must not start again.
type groupTable struct {
	top, other group
	all        []*group // but for those two
}

// forEvent returns the group that counts the events with this Event.Group.
func (t *groupTable) forEvent(name string) *group {
	g := t.descend(&t.top, name)
	g.counted = true
	return g
}

// forQueue returns the label of the queue that a tree of reports has at path. Reports
// do not tell keys from names, so it goes by the groups of the events.
func (t *groupTable) forQueue(path []string) string {
	g := &t.top
	for _, name := range path {
		switch first, _, _ := strings.Cut(validLabel(name), "/"); {
		case g.children[first] != nil || g == &t.other:
		case g.children[anyName] != nil:
			name = anyName // all of it, since a key can have slashes
		default:
			g = t.ownerOf(first, g)
		}
		g = t.descend(g, name)
	}
	// Its keys give no event until one fails, which should be an increase from zero.
	t.descend(g, anyName).counted = true
	if g == &t.other {
		return overflow
	}
	return g.label
}

// ownerOf returns the group that the events have a worker in, which a report has in g.
// Events follow contexts and reports follow owners, so the two differ for a worker that was
// started with a task's context or an outer one, and for a watched root that has an owner.
func (t *groupTable) ownerOf(name string, g *group) *group {
	if owner := g.moved[name]; owner != nil {
		return owner
	}
	candidates := t.all // oldest first, so owners come before what they own
	if g != &t.top {
		candidates = slices.SortedFunc(maps.Values(g.children), func(a, b *group) int { return strings.Compare(a.label, b.label) })
		candidates = append(candidates, &t.top)
	}
	i := slices.IndexFunc(candidates, func(owner *group) bool { return owner.children[name] != nil })
	if i < 0 {
		return g
	}
	if g.moved == nil {
		g.moved = make(map[string]*group)
	}
	g.moved[name] = candidates[i]
	return candidates[i]
}

// descend returns the group at a path below g, adding it if the limits allow.
func (t *groupTable) descend(g *group, path string) *group {
	for name := range strings.SplitSeq(validLabel(path), "/") {
		if g == &t.other || g == &t.top && name == overflow {
			return &t.other
		}
		g = t.child(g, name)
	}
	return g
}

func (t *groupTable) child(g *group, name string) *group {
	if g.children[name] == nil && len(g.children) >= maxSiblings {
		name = anyName
	}
	if child := g.children[name]; child != nil {
		return child
	}
	if len(t.all) >= maxGroups {
		return &t.other
	}
	child := &group{label: name}
	if g != &t.top {
		child.label = g.label + "/" + name
	}
	if g.children == nil {
		g.children = make(map[string]*group)
	}
	g.children[name], t.all = child, append(t.all, child)
	return child
}

// counts returns a copy of the counters, by label.
func (t *groupTable) counts() map[string][numCounters]uint64 {
	counts := map[string][numCounters]uint64{overflow: t.other.counts}
	for _, g := range t.all {
		if g.counted {
			counts[g.label] = g.counts
		}
	}
	return counts
}

func validLabel(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
