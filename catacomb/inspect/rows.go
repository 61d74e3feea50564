package inspect

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/sexton/sexton/internal/lifecycle"
)

// These keep the tree readable however big it is. What they leave out is a
// link away.
const (
	maxRows     = 600
	maxDepth    = 10
	maxChildren = 30  // a worker with more shows only fewChildren
	fewChildren = 4   // the worst ones
	pageSize    = 100 // of the chosen worker's children, and of a list
	smallTree   = 40  // workers; a bigger tree starts with its healthy branches closed
	maxStates   = 4   // states named in a summary
)

// A row is a worker's line in the tree or in a list.
type row struct {
	link
	State, Class string
	Note         string
	IsError      bool
	Extra        string
	Age          string
	Goroutines   string
	Shared       bool // the count covers all workers that have this path
	Stacks       string

	Inside, InsideClass string // what a closed row hides
	Open                bool
	Children            []*row
	More                *link
}

// cssClass returns the class in the style sheet for n's state.
func (n *node) cssClass() string {
	switch {
	case n.kind != noProblem:
		return n.kind.severity().String()
	case n.State == lifecycle.StateRunning:
		return healthy.String()
	case n.State == lifecycle.StateStarting || n.State == lifecycle.StateStopping || n.State == lifecycle.StateDying:
		return notice.String()
	}
	return "idle"
}

func (v *view) row(n *node) *row {
	r := &row{link: nameLink(n), State: truncate(n.State, maxLabel), Class: n.cssClass()}
	since := n.Since
	switch n.kind {
	case deadlocked, stuck, unresponsive, backingOff, restarting, recovering, overdue:
		r.State, since = n.kind.String(), n.problemSince()
	}
	if !since.IsZero() {
		r.Age = formatDuration(v.age(since))
	}
	if reason := n.reason(); n.kind != noProblem && reason != "" {
		r.Note, r.IsError = firstParagraph(reason), n.kind.severity() > notice
	} else {
		r.Note = truncate(cmp.Or(n.Status, n.inputNote()), maxLine)
	}
	r.Extra = truncate(strings.Join(v.extras(n), " · "), maxLine)
	if n.entry.total > 0 {
		r.Goroutines, r.Shared = formatInt(n.entry.total), len(n.entry.nodes) > 1
		r.Stacks = href(n, "stacks", "1") + "#stacks"
	}
	return r
}

// inputNote says which inputs n waits for.
func (n *node) inputNote() string {
	if len(n.waitsOn) == 0 {
		return ""
	}
	return "for " + names(n.waitsOn, maxHeld)
}

// extras returns the lesser facts at the end of n's row.
func (t *tree) extras(n *node) []string {
	extras := t.history(n, false)
	if n.blockedIn != "" {
		extras = append(extras, "blocked in "+n.blockedIn)
	}
	if n.entry.unlisted > 0 {
		extras = append(extras, plural(n.entry.unlisted, "goroutine")+" of workers not listed")
	}
	for _, key := range slices.Sorted(maps.Keys(n.Details)) {
		if !n.shownOtherwise(key) {
			extras = append(extras, key+"="+truncate(strings.ReplaceAll(plainText(n.Details[key]), "\n", "; "), maxName))
		}
	}
	return extras
}

// shownOtherwise reports whether a row leaves a detail out, and does not print key=value.
func (n *node) shownOtherwise(key string) bool {
	switch key {
	case lifecycle.DetailRestarts:
		return n.keepsRestarting()
	case lifecycle.DetailStack:
		return strings.Contains(n.reportedStack(), "\n\t")
	}
	return wellKnown[key]
}

// wellKnown are the details that are put into words, or only used in the diagnosis.
var wellKnown = map[string]bool{
	lifecycle.DetailWaitingSince:    true,
	lifecycle.DetailStarts:          true,
	lifecycle.DetailFailures:        true,
	lifecycle.DetailNextStart:       true,
	lifecycle.DetailBlockedOn:       true,
	lifecycle.DetailNoAnswer:        true,
	lifecycle.DetailStopsAfter:      true,
	lifecycle.DetailUnblockedAt:     true,
	lifecycle.DetailNextTry:         true,
	lifecycle.DetailOverdue:         true,
	lifecycle.DetailFailingSince:    true,
	lifecycle.DetailRestartingSince: true,
	lifecycle.DetailRestartCause:    true,
}

// outline returns the rows of the tree under the focus. It spends maxRows breadth first,
// on branches with problems before healthy ones.
func (v *view) outline(topChildren []*node) *row {
	type branch struct {
		*node
		row   *row
		depth int
	}
	top := v.row(v.focus)
	budget := maxRows
	unhealthy, others := []branch{{v.focus, top, 0}}, []branch(nil)
	for len(unhealthy)+len(others) > 0 {
		var b branch
		if len(unhealthy) > 0 {
			b, unhealthy = unhealthy[0], unhealthy[1:]
		} else {
			b, others = others[0], others[1:]
		}
		if len(b.children) == 0 {
			continue
		}
		b.row.Inside, b.row.InsideClass = formatInt(b.size-1), "idle"
		if b.problemsBelow > 0 {
			b.row.Inside, b.row.InsideClass = plural(b.problemsBelow, "problem")+" in "+formatInt(b.size-1), b.worst.String()
		}

		shown := b.children
		switch {
		case b.depth == 0:
			shown = topChildren
		case b.depth == maxDepth || budget < min(len(shown), maxChildren):
			shown = nil
			b.row.More = &link{plural(b.size-1, "worker") + " inside", href(b.node)}
			if b.problemsBelow > 0 {
				b.row.More.Text += ", with " + plural(b.problemsBelow, "problem")
			}
		case len(shown) > maxChildren:
			ranked := worstFirst(shown)
			if shown = ranked[:fewChildren]; b.problemsBelow > 0 {
				shown = slices.DeleteFunc(slices.Clone(shown), func(n *node) bool { return n.worst == healthy })
			}
			rest := ranked[len(shown):]
			b.row.More = &link{formatInt(len(rest)) + " more: " + countStates(rest), href(b.node)}
		}
		budget -= len(shown)
		switch {
		case b.depth == 0 || v.focus.size <= smallTree:
			b.row.Open = true
		case len(b.owner.children) <= maxChildren:
			b.row.Open = b.problemsBelow > 0 || b.depth == 1 && v.focus.problemsBelow == 0
		}
		for _, child := range shown {
			next := branch{child, v.row(child), b.depth + 1}
			b.row.Children = append(b.row.Children, next.row)
			if child.problemsBelow > 0 {
				unhealthy = append(unhealthy, next)
			} else {
				others = append(others, next)
			}
		}
	}
	return top
}

func worstFirst(nodes []*node) []*node {
	return slices.SortedStableFunc(slices.Values(nodes), func(a, b *node) int { return cmp.Compare(b.worst, a.worst) })
}

// countStates writes "9 running, 2 failed".
func countStates(nodes []*node) string {
	counts := make(map[string]int)
	for _, n := range nodes {
		counts[n.State]++
	}
	states := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	})
	var parts []string
	for _, state := range first(states, maxStates) {
		parts = append(parts, formatInt(counts[state])+" "+truncate(cmp.Or(state, stateUnknown), maxLabel))
	}
	if len(states) > maxStates {
		parts = append(parts, "…")
	}
	return strings.Join(parts, ", ")
}
