package inspect

import (
	"cmp"
	"slices"

	"github.com/sexton/sexton/internal/core"
	"github.com/sexton/sexton/internal/stacks"
)

// A pile is the goroutines, of any workers, that have one stack.
type pile struct {
	Goroutines int      `json:"goroutines"`
	Workers    []string `json:"workers"` // their labels
	Stack      string   `json:"stack"`

	worst severity
}

// gatherStacks returns the stacks of the nodes: those of troubled workers
// first, and then the most common. With askers, it includes the goroutines that
// are calling a root's Report.
func gatherStacks(profile *stacks.Profile, nodes []*node, askers bool) []*pile {
	var piles []*pile
	byTop := make(map[stacks.Frame][]int)
	var frames [][]stacks.Frame // of each pile
	add := func(label string, groups []stacks.Group, s severity) {
		for _, g := range groups {
			if len(g.Frames) == 0 {
				continue
			}
			top := g.Frames[0]
			i := slices.IndexFunc(byTop[top], func(i int) bool { return slices.Equal(frames[i], g.Frames) })
			if i < 0 {
				i = len(byTop[top])
				byTop[top], frames = append(byTop[top], len(piles)), append(frames, g.Frames)
				piles = append(piles, &pile{Stack: stacks.Group{Frames: g.Frames}.String()})
			}
			p := piles[byTop[top][i]]
			p.Goroutines, p.Workers, p.worst = p.Goroutines+g.Count, append(p.Workers, label), max(p.worst, s)
		}
	}

	if askers {
		add("(the call of Report)", profile.With(askerKey, askerValue), critical+1)
	}
	seen := make(map[*place]bool)
	for _, n := range nodes {
		if !seen[n.place] {
			seen[n.place] = true
			for _, label := range n.place.labels {
				add(label, profile.With(core.Label, label), n.trouble.severity())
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
