package inspect

import (
	"cmp"
	"hash/fnv"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// minGroup is how many similar workers are grouped into one problem.
const minGroup = 4

// A problem is one unhealthy worker, or a group with much the same reason.
type problem struct {
	kind    problemKind
	key     string  // identifies a group across requests
	workers []*node // the oldest problem first
}

// findProblems returns the problems of the nodes, most urgent first.
func findProblems(nodes []*node) []problem {
	var groups []*problem
	byKey := make(map[string]*problem)
	for _, n := range nodes {
		if n.kind == noProblem {
			continue
		}
		key := n.groupKey()
		if byKey[key] == nil {
			byKey[key] = &problem{kind: n.kind, key: key}
			groups = append(groups, byKey[key])
		}
		byKey[key].workers = append(byKey[key].workers, n)
	}

	var problems []problem
	for _, p := range groups {
		if len(p.workers) >= minGroup {
			slices.SortStableFunc(p.workers, byProblemSince)
			problems = append(problems, *p)
			continue
		}
		for _, n := range p.workers {
			problems = append(problems, problem{p.kind, p.key, []*node{n}})
		}
	}
	slices.SortStableFunc(problems, func(a, b problem) int {
		return cmp.Or(
			cmp.Compare(a.kind, b.kind),
			cmp.Compare(len(b.workers), len(a.workers)),
			cmp.Compare(len(b.workers[0].neededBy), len(a.workers[0].neededBy)),
			byProblemSince(a.workers[0], b.workers[0]))
	})
	return problems
}

func byProblemSince(a, b *node) int { return a.problemSince().Compare(b.problemSince()) }

// groupKey is equal for workers whose reasons differ only in their own names and in
// words with digits, such as addresses and IDs. HTTP error codes do count.
func (n *node) groupKey() string {
	h := fnv.New64a()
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
	h.Write(text)
	return strconv.FormatUint(h.Sum64(), 36)
}

// uniform reports whether all the workers have exactly the same reason.
func (p problem) uniform() bool {
	first := p.workers[0].reason()
	return !slices.ContainsFunc(p.workers, func(n *node) bool { return n.reason() != first })
}

// commonOwner returns the innermost worker that is, or owns, all of p's.
func (p problem) commonOwner() *node {
	commonOwner := p.workers[0]
	for _, n := range p.workers {
		for n.id < commonOwner.id || n.id >= commonOwner.id+commonOwner.size {
			commonOwner = commonOwner.owner
		}
	}
	return commonOwner
}
