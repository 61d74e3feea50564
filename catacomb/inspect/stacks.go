package inspect

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/sexton/sexton/internal/core"
	"github.com/sexton/sexton/internal/stacks"
)

// A census is the goroutines that a response may tell of.
type census struct {
	workers map[string][]stacks.Group // by their worker label
	askers  []stacks.Group            // those that are calling the root's Report
}

func takeCensus(sourceID string) census {
	p := stacks.Take()
	return census{p.By(core.Label), p.With(askerLabel, sourceID)}
}

// counts returns how many goroutines carry each worker label.
func (c census) counts() map[string]int {
	counts := make(map[string]int, len(c.workers))
	for label, groups := range c.workers {
		for _, g := range groups {
			counts[label] += g.Count
		}
	}
	return counts
}

// A pile is the goroutines, of any workers, that have one stack.
type pile struct {
	Goroutines int      `json:"goroutines"`
	Workers    []string `json:"workers"` // their labels
	Stack      string   `json:"stack"`

	worst severity
}

// gatherStacks returns the stacks of the nodes: those of troubled workers
// first, and then the most common. With askers, it includes the goroutines that
// are calling the root's Report.
func gatherStacks(c census, nodes []*node, askers bool) []*pile {
	var piles []*pile
	byStack := make(map[int]*pile)
	add := func(label string, groups []stacks.Group, worst severity) {
		for _, g := range groups {
			p := byStack[g.StackID]
			if p == nil {
				p = &pile{Stack: stacks.Group{Frames: g.Frames}.String()}
				byStack[g.StackID], piles = p, append(piles, p)
			}
			p.Goroutines, p.Workers, p.worst = p.Goroutines+g.Count, append(p.Workers, label), max(p.worst, worst)
		}
	}

	if askers {
		add("the call of Report", c.askers, critical+1)
	}
	seen := make(map[*place]bool)
	for _, n := range nodes {
		if !seen[n.place] {
			seen[n.place] = true
			for _, label := range n.place.labels {
				add(label, c.workers[label], n.trouble.severity())
			}
		}
	}
	slices.SortStableFunc(piles, func(a, b *pile) int {
		return cmp.Or(cmp.Compare(b.worst, a.worst), cmp.Compare(b.Goroutines, a.Goroutines))
	})
	for _, p := range piles {
		slices.Sort(p.Workers)
		p.Workers, p.worst = slices.Compact(p.Workers), min(p.worst, critical)
	}
	return piles
}

// maxPileNames is how many of a pile's workers its heading names.
const maxPileNames = 3

func (p *pile) heading() string {
	text := count(p.Goroutines, "goroutine") + " of "
	for i, label := range first(p.Workers, maxPileNames) {
		if i > 0 {
			text += ", "
		}
		text += squeeze(label, maxPath)
	}
	if more := len(p.Workers) - maxPileNames; more > 0 {
		text += " and " + number(more) + " more"
	}
	return text
}

// whereabouts says in a line where a worker is blocked that is stuck or silent,
// or whose Start has not returned.
func (v *view) whereabouts(n *node) string {
	var groups []stacks.Group
	for _, label := range n.place.labels {
		groups = append(groups, v.census.workers[label]...)
	}
	// Other goroutines may have the label; the culprit is the one that we called.
	caller := core.FuncRun
	switch {
	case len(n.place.nodes) > 1 && slices.ContainsFunc(n.place.nodes, func(twin *node) bool { return twin.trouble != n.trouble }):
		return "" // it cannot be told from its namesakes
	case n.trouble == silent && n.owner == nil:
		groups, caller = v.census.askers, "/inspect.(*source).run"
	case n.trouble == silent:
		caller = core.FuncAsk
	case n.trouble != stuck && (n.trouble != waiting || n.State != stateStarting):
		return ""
	}
	var places []string
	for _, g := range first(groups, maxPiles) {
		if g.Calls(caller) {
			places = append(places, locate(g.Frames))
		}
	}
	if slices.Sort(places); len(slices.Compact(places)) != 1 {
		return ""
	}
	return places[0]
}

const module = "github.com/sexton/sexton/"

// locate names the innermost frame that is the program's own.
func locate(frames []stacks.Frame) string {
	i := slices.IndexFunc(frames, func(f stacks.Frame) bool {
		if rest, ours := strings.CutPrefix(f.Func, module); ours {
			return strings.HasPrefix(rest, "examples/") || strings.Contains(rest, "_test.")
		}
		host, _, nested := strings.Cut(f.Func, "/")
		return host != "golang.org" && nested && strings.Contains(host, ".") || strings.HasPrefix(f.Func, "main.")
	})
	if i < 0 { // a module's path need not have a dot
		i = slices.IndexFunc(frames, func(f stacks.Frame) bool {
			return !slices.ContainsFunc([]string{"runtime.", "internal/", "sync.", "time."}, func(prefix string) bool {
				return strings.HasPrefix(f.Func, prefix)
			})
		})
	}
	f := frames[max(i, 0)]
	return fmt.Sprintf("%s (%s)", path.Base(f.Func), path.Base(f.Line))
}
