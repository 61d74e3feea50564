package inspect

import (
	"cmp"
	"hash/fnv"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// minCrowd is how many workers must be alike to be told as one problem.
const minCrowd = 4

// A problem is a troubled worker, or a crowd with much the same complaint.
type problem struct {
	trouble trouble
	key     string  // names a crowd from one request to the next
	workers []*node // the longest troubled first
}

// findProblems returns the problems of the nodes, most urgent first.
func findProblems(nodes []*node) []problem {
	var crowds []*problem
	byKey := make(map[string]*problem)
	for _, n := range nodes {
		if n.trouble == untroubled {
			continue
		}
		key := n.likeness()
		if byKey[key] == nil {
			byKey[key] = &problem{trouble: n.trouble, key: key}
			crowds = append(crowds, byKey[key])
		}
		byKey[key].workers = append(byKey[key].workers, n)
	}

	var problems []problem
	for _, p := range crowds {
		if len(p.workers) >= minCrowd {
			slices.SortStableFunc(p.workers, byTroubledSince)
			problems = append(problems, *p)
			continue
		}
		for _, n := range p.workers {
			problems = append(problems, problem{p.trouble, p.key, []*node{n}})
		}
	}
	slices.SortStableFunc(problems, func(a, b problem) int {
		return cmp.Or(
			cmp.Compare(a.trouble, b.trouble),
			cmp.Compare(len(b.workers), len(a.workers)),
			cmp.Compare(len(b.workers[0].neededBy), len(a.workers[0].neededBy)),
			byTroubledSince(a.workers[0], b.workers[0]))
	})
	return problems
}

func byTroubledSince(a, b *node) int { return a.troubledSince().Compare(b.troubledSince()) }

// likeness is equal for workers whose complaints differ only in their own names
// and in words with digits, such as addresses and IDs. A status code counts.
func (n *node) likeness() string {
	h := fnv.New64a()
	text := []byte{byte(n.trouble)}
	paragraph, _, _ := strings.Cut(n.complaint(), "\n\n")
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

// uniform reports whether all the workers have the very same complaint.
func (p problem) uniform() bool {
	first := p.workers[0].complaint()
	return !slices.ContainsFunc(p.workers, func(n *node) bool { return n.complaint() != first })
}

// home returns the innermost worker that is, or owns, all of p's.
func (p problem) home() *node {
	home := p.workers[0]
	for _, n := range p.workers {
		for n.id < home.id || n.id >= home.id+home.size {
			home = home.owner
		}
	}
	return home
}
