package inspect

import (
	"cmp"
	"slices"

	"github.com/sexton/sexton/internal/lifecycle"
	"github.com/sexton/sexton/internal/stacks"
)

// A goroutineProfile is the goroutines that a response may show.
type goroutineProfile struct {
	workers       map[string][]stacks.Group // by their worker label
	reportCallers []stacks.Group            // those that are calling the root's Report
}

func takeProfile(sourceID string) goroutineProfile {
	p := stacks.Take()
	return goroutineProfile{p.By(lifecycle.Label), p.With(callerLabel, sourceID)}
}

// counts returns how many goroutines carry each worker label.
func (p goroutineProfile) counts() map[string]int {
	counts := make(map[string]int, len(p.workers))
	for label, groups := range p.workers {
		for _, g := range groups {
			counts[label] += g.Count
		}
	}
	return counts
}

// A stackGroup is the goroutines, of any workers, that have the same stack.
type stackGroup struct {
	Goroutines int      `json:"goroutines"`
	Workers    []string `json:"workers"` // their labels
	Stack      string   `json:"stack"`

	worst severity
}

// gatherStacks returns the stacks of the nodes: those with problems first, and then the
// most common. With reportCallers, it includes the goroutines that are calling the
// root's Report.
func gatherStacks(p goroutineProfile, nodes []*node, reportCallers bool) []*stackGroup {
	var stackGroups []*stackGroup
	byStack := make(map[int]*stackGroup)
	add := func(label string, groups []stacks.Group, worst severity) {
		for _, g := range groups {
			sg := byStack[g.StackID]
			if sg == nil {
				sg = &stackGroup{Stack: stacks.Group{Frames: g.Frames}.String()}
				byStack[g.StackID], stackGroups = sg, append(stackGroups, sg)
			}
			sg.Goroutines, sg.Workers, sg.worst = sg.Goroutines+g.Count, append(sg.Workers, label), max(sg.worst, worst)
		}
	}

	if reportCallers {
		add("the call of Report", p.reportCallers, critical+1)
	}
	seen := make(map[*pathEntry]bool)
	for _, n := range nodes {
		if stack := n.reportedStack(); len(parseFrames(stack)) > 0 {
			stackGroups = append(stackGroups, &stackGroup{Goroutines: 1, Workers: []string{n.path()}, Stack: stack, worst: n.kind.severity()})
		}
		if !seen[n.entry] {
			seen[n.entry] = true
			for _, label := range n.entry.labels {
				add(label, p.workers[label], n.kind.severity())
			}
		}
	}
	slices.SortStableFunc(stackGroups, func(a, b *stackGroup) int {
		return cmp.Or(cmp.Compare(b.worst, a.worst), cmp.Compare(b.Goroutines, a.Goroutines))
	})
	for _, sg := range stackGroups {
		slices.Sort(sg.Workers)
		sg.Workers, sg.worst = slices.Compact(sg.Workers), min(sg.worst, critical)
	}
	return stackGroups
}

// maxHeadingNames is how many of a group's workers its heading names.
const maxHeadingNames = 3

func (sg *stackGroup) heading() string {
	list := joinFirst(sg.Workers, maxHeadingNames, func(label string) string { return truncateMiddle(label, maxPath) })
	return plural(sg.Goroutines, "goroutine") + " of " + list
}
