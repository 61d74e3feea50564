package inspect

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
)

// minGroup is how many similar workers are shown as one.
const minGroup = 4

// A group is one unhealthy worker, or several with much the same reason.
type group struct {
	kind    problemKind
	key     string  // identifies it across requests
	workers []*node // the oldest problem first
}

// findGroups returns the problems of the nodes, most urgent first.
func findGroups(nodes []*node) []group {
	groups := groupBy(slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return n.kind == noProblem }), (*node).groupKey)
	for _, g := range groups {
		slices.SortStableFunc(g.workers, byProblemSince)
	}
	slices.SortStableFunc(groups, func(a, b group) int {
		return cmp.Or(
			cmp.Compare(a.kind, b.kind),
			cmp.Compare(len(b.workers), len(a.workers)),
			cmp.Compare(len(b.workers[0].neededBy), len(a.workers[0].neededBy)),
			byProblemSince(a.workers[0], b.workers[0]))
	})
	return groups
}

// splitByLocation parts the workers of a group that are blocked on different lines. It is
// a step of its own because only a goroutine profile can tell.
func splitByLocation(groups []group) []group {
	var split []group
	for _, g := range groups {
		split = append(split, groupBy(g.workers, func(n *node) string { return digest(g.key + n.blockedIn) })...)
	}
	return split
}

// groupBy groups the nodes that have the same key, where there are enough of them.
func groupBy(nodes []*node, key func(*node) string) []group {
	var keys []string
	byKey := make(map[string][]*node)
	for _, n := range nodes {
		k := key(n)
		if byKey[k] == nil {
			keys = append(keys, k)
		}
		byKey[k] = append(byKey[k], n)
	}
	var groups []group
	for _, k := range keys {
		size := len(byKey[k])
		if size < minGroup {
			size = 1
		}
		for workers := range slices.Chunk(byKey[k], size) {
			groups = append(groups, group{workers[0].kind, k, workers})
		}
	}
	return groups
}

func byProblemSince(a, b *node) int { return a.problemSince().Compare(b.problemSince()) }

// groupKey is equal for workers whose reasons differ only in their own names and in
// words with digits, such as addresses and IDs. HTTP error codes do count.
func (n *node) groupKey() string {
	text := []byte{byte(n.kind)}
	paragraph, _, _ := strings.Cut(n.reason(), "\n\n")
	for word := range strings.FieldsSeq(paragraph) {
		word = strings.TrimFunc(word, unicode.IsPunct)
		own := word == n.Name || strings.HasSuffix(word, "/"+n.Name) || len(n.Name) > 2 && strings.Contains(word, n.Name)
		code := len(word) == 3 && word >= "400" && word <= "599"
		if !own && (code || !strings.ContainsAny(word, "0123456789")) {
			text = append(append(text, word...), ' ')
		}
	}
	return digest(string(text))
}

// uniform reports whether all the workers have exactly the same reason.
func (g group) uniform() bool {
	first := g.workers[0].reason()
	return !slices.ContainsFunc(g.workers, func(n *node) bool { return n.reason() != first })
}

// commonOwner returns the innermost worker that is, or owns, all of g's.
func (g group) commonOwner() *node {
	owner := g.workers[0]
	for _, n := range g.workers {
		for n.id < owner.id || n.id >= owner.id+owner.size {
			owner = owner.owner
		}
	}
	return owner
}
