package inspect

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/sexton/sexton/internal/core"
)

// These keep the tree readable however big it is. What they leave out is a
// link away.
const (
	maxRows   = 600
	maxDepth  = 10
	maxKids   = 30  // a worker with more shows only fewKids
	fewKids   = 4   // the most troubled
	pageSize  = 100 // of the chosen worker's children, and of a list
	smallTree = 40  // workers; a bigger tree starts with its healthy branches closed
	maxTally  = 4   // states named in a summary
)

// A row is a worker's line in the tree or in a list.
type row struct {
	link
	State, Tone string
	Note        string
	IsError     bool
	Extra       string
	Age         string
	Goroutines  string
	Shared      bool // with the workers that have the same path
	Stacks      string

	Inside, InsideTone string // what a closed row hides
	Open               bool
	Kids               []*row
	More               *link
}

// tone returns the class in the style sheet for n's state.
func (n *node) tone() string {
	switch {
	case n.trouble != untroubled:
		return n.trouble.severity().String()
	case n.State == stateRunning:
		return fine.String()
	case n.State == stateStarting || n.State == stateStopping || n.State == stateDying:
		return notice.String()
	}
	return "idle"
}

func (v *view) row(n *node) *row {
	r := &row{link: link{squeeze(cmp.Or(n.Name, unnamed), maxName), href(n)}, State: clip(n.State, maxLabel), Tone: n.tone()}
	if n.trouble == stuck || n.trouble == silent || n.trouble == backingOff || n.trouble == recovering {
		r.State = n.trouble.String()
	}
	switch complaint := n.complaint(); {
	case n.trouble != untroubled && complaint != "":
		r.Note, r.IsError = gist(complaint), n.trouble.severity() > notice
	case n.Status != "":
		r.Note = clip(n.Status, maxLine)
	case len(n.waitsOn) > 0:
		r.Note = "for " + names(n.waitsOn, maxHeld)
	}

	extra := v.history(n, false)
	if n.place.strays > 0 {
		extra = append(extra, count(n.place.strays, "goroutine")+" of workers not listed")
	}
	for _, key := range slices.Sorted(maps.Keys(n.Details)) {
		if !wellKnown[key] {
			extra = append(extra, key+"="+clip(strings.ReplaceAll(plainText(n.Details[key]), "\n", "; "), maxName))
		}
	}
	r.Extra = clip(strings.Join(extra, " · "), maxLine)

	if !n.Since.IsZero() {
		r.Age = span(v.age(n.Since))
	}
	if n.place.total > 0 {
		r.Goroutines, r.Shared = number(n.place.total), len(n.place.nodes) > 1
		r.Stacks = href(n, "stacks", "1") + "#stacks"
	}
	return r
}

// wellKnown are the details that a row tells in words of its own.
var wellKnown = map[string]bool{
	core.DetailWaitingSince: true,
	core.DetailStarts:       true,
	core.DetailFailures:     true,
	core.DetailNextStart:    true,
	core.DetailBlockedOn:    true,
	core.DetailNoAnswer:     true,
}

// outline returns the rows of the tree under the focus. When they run out,
// branches with problems have had theirs first, and then the shallow ones.
func (v *view) outline(topKids []*node) *row {
	type branch struct {
		*node
		row   *row
		depth int
	}
	top := v.row(v.focus)
	budget := maxRows
	troubled, healthy := []branch{{v.focus, top, 0}}, []branch(nil)
	for len(troubled)+len(healthy) > 0 {
		var b branch
		if len(troubled) > 0 {
			b, troubled = troubled[0], troubled[1:]
		} else {
			b, healthy = healthy[0], healthy[1:]
		}
		if len(b.kids) == 0 {
			continue
		}
		b.row.Inside, b.row.InsideTone = number(b.size-1), "idle"
		if b.below > 0 {
			b.row.Inside, b.row.InsideTone = count(b.below, "problem")+" in "+number(b.size-1), b.worst.String()
		}

		shown := b.kids
		switch {
		case b.depth == 0:
			shown = topKids
		case b.depth == maxDepth || budget < min(len(shown), maxKids):
			shown = nil
			b.row.More = &link{count(b.size-1, "worker") + " inside", href(b.node)}
			if b.below > 0 {
				b.row.More.Text += ", with " + count(b.below, "problem")
			}
		case len(shown) > maxKids:
			ranked := worstFirst(shown)
			if shown = ranked[:fewKids]; b.below > 0 {
				shown = slices.DeleteFunc(slices.Clone(shown), func(n *node) bool { return n.worst == fine })
			}
			rest := ranked[len(shown):]
			b.row.More = &link{number(len(rest)) + " more: " + tally(rest), href(b.node)}
		}
		budget -= len(shown)
		switch {
		case b.depth == 0 || v.focus.size <= smallTree:
			b.row.Open = true
		case len(b.owner.kids) <= maxKids:
			b.row.Open = b.below > 0 || b.depth == 1 && v.focus.below == 0
		}
		for _, kid := range shown {
			next := branch{kid, v.row(kid), b.depth + 1}
			b.row.Kids = append(b.row.Kids, next.row)
			if kid.below > 0 {
				troubled = append(troubled, next)
			} else {
				healthy = append(healthy, next)
			}
		}
	}
	return top
}

func worstFirst(nodes []*node) []*node {
	return slices.SortedStableFunc(slices.Values(nodes), func(a, b *node) int { return cmp.Compare(b.worst, a.worst) })
}

// tally writes "9 running, 2 failed".
func tally(nodes []*node) string {
	counts := make(map[string]int)
	for _, n := range nodes {
		counts[n.State]++
	}
	states := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	})
	var parts []string
	for _, state := range first(states, maxTally) {
		parts = append(parts, number(counts[state])+" "+clip(cmp.Or(state, stateUnknown), maxLabel))
	}
	if len(states) > maxTally {
		parts = append(parts, "…")
	}
	return strings.Join(parts, ", ")
}

// matches returns the workers that the query asks to have listed.
func (v *view) matches() []*node {
	var found []*node
	if v.like != "" {
		for _, p := range v.problems {
			if v.like == likeAll || v.like == p.key {
				found = append(found, p.workers...)
			}
		}
		return found
	}
	want := strings.ToLower(strings.TrimSpace(v.search))
	mentions := func(s string) bool { return strings.Contains(strings.ToLower(s), want) }
	for _, n := range v.under(v.focus) {
		if mentions(n.Name) || mentions(n.State) || mentions(n.Status) || mentions(n.Error) {
			found = append(found, n)
		}
	}
	return worstFirst(found)
}
