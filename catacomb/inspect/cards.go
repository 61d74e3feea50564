package inspect

import (
	"maps"
	"slices"
	"strings"

	"github.com/sexton/sexton/internal/lifecycle"
	"github.com/sexton/sexton/lockorder"
)

// A card is a problem as the page shows it.
type card struct {
	Kind, Class string
	GroupSize   string
	Who         link
	Facts       []string
	Line, Rest  string // the reason's first paragraph, and all of it
	Where, Also string
	Similarity  string // how alike a group's reasons are
	HoldsUp     string
	Stacks      string
	Workers     []*row
	MoreWorkers *link
}

// headline summarizes the page in one line.
func (v *view) headline() (text, cssClass string) {
	var parts []string
	worst := healthy
	counts := make(map[problemKind]int)
	for _, g := range v.groups {
		counts[g.kind] += len(g.workers)
	}
	locks := len(v.violations)
	if locks > 0 && v.violations[0].stands {
		text := v.violations[0].Kind.String()
		if v.violations[0].Kind == lockorder.Stuck {
			text = "Stuck goroutines"
		}
		if n := counts[deadlocked]; n > 0 {
			text += " in " + plural(n, "worker")
			delete(counts, deadlocked)
		}
		parts, worst, locks = append(parts, text), critical, locks-1
	}
	for _, k := range slices.Sorted(maps.Keys(counts)) {
		parts, worst = append(parts, formatInt(counts[k])+" "+k.headline()), max(worst, k.severity())
	}
	if locks > 0 {
		parts, worst = append(parts, plural(locks, "lock violation")), max(worst, warning)
	}
	switch worst {
	case healthy:
		if v.focus.State != lifecycle.StateRunning && v.focus.State != "" {
			return "No problems; " + truncate(v.focus.State, maxLabel), "idle"
		}
		return "No problems", worst.String()
	case notice:
		return "Nothing is failing; " + strings.Join(parts, ", "), worst.String()
	}
	return strings.Join(parts, ", "), worst.String()
}

func (v *view) addProblems(p *page) {
	groups := splitByLocation(v.groups)
	for _, g := range first(groups, maxCards) {
		p.Cards = append(p.Cards, v.card(g))
	}
	if more := len(groups) - maxCards; more > 0 {
		p.MoreCards = &link{formatInt(more) + " more; list every worker that has a problem", href(v.focus, "like", likeAll)}
	}
}

func (v *view) card(g group) card {
	n, reason := g.workers[0], g.workers[0].reason()
	c := card{Kind: g.kind.String(), Class: g.kind.severity().String(), Who: pathLink(g.commonOwner()), Facts: v.facts(n)}
	if c.Line = firstParagraph(reason); c.Line != lifecycle.Printable(strings.TrimSpace(reason)) {
		c.Rest = longText(reason)
	}
	// The reason is either the error or the status, so show the other too.
	if err := n.withoutOwnPath(n.Error); err != "" && err != reason {
		c.Also = "Last error: " + firstParagraph(err)
	} else if n.Status != reason {
		c.Also = firstParagraph(n.Status)
	}
	c.Where = n.blockedIn
	if held := heldUp(g.workers); len(held) > 0 {
		c.HoldsUp = names(held, maxHeld)
	}
	if n.entry.total > 0 || n.kind == unresponsive || n.blockedIn != "" {
		c.Stacks = href(n, "stacks", "1") + "#stacks"
	}
	if len(g.workers) == 1 {
		return c
	}

	c.GroupSize = plural(len(g.workers), "worker")
	if !n.problemSince().IsZero() {
		c.Facts[0] = "the oldest " + c.Facts[0]
	}
	switch {
	case !g.uniform():
		c.Similarity = "The others differ in names and numbers"
	case n.isBlocked() && (n.blockedIn == "" || strings.Contains(n.blockedIn, ", ")):
		c.Similarity = "List them" // they may be on different lines
	default:
		c.Similarity = "All alike"
	}
	for _, worker := range first(g.workers, maxGroupRows) {
		c.Workers = append(c.Workers, v.listRow(worker, g.commonOwner()))
	}
	if len(g.workers) > maxGroupRows {
		c.MoreWorkers = &link{"list all " + formatInt(len(g.workers)), href(v.focus, "like", g.key)}
	}
	return c
}

// A violationCard is a lock violation as the page shows it.
type violationCard struct {
	textBlock
	Kind    string
	Facts   []string
	Workers []link // with no Href if the worker is not in the tree
}

func (v *view) addViolations(p *page, violations []violation) {
	for i, x := range first(violations, maxViolations) {
		c := violationCard{Kind: x.Kind.String(), Facts: v.when(x)}
		heading, body, _ := strings.Cut(x.Error(), "\n")
		c.textBlock = textBlock{
			Class:   warning.String(),
			Heading: truncate(strings.TrimPrefix(heading, "lockorder: "+c.Kind+": "), maxLine),
			Body:    longText(strings.TrimLeft(body, "\n")),
		}
		if x.stands {
			c.Class, c.Open = critical.String(), i == 0
		}
		for _, label := range first(x.Workers, maxChildren) {
			worker := link{Text: truncateMiddle(label, maxPath)}
			if found := v.index().findWorker(label); len(found) > 0 {
				worker.Href = href(found[0])
			}
			c.Workers = append(c.Workers, worker)
		}
		p.Violations = append(p.Violations, c)
	}
	if more := len(violations) - maxViolations; more > 0 {
		p.MoreViolations = &link{formatInt(more) + " more in the text format", href(v.focus, "format", "text")}
	}
}

// when says when a violation was found, and whether it is over.
func (t *tree) when(v violation) []string {
	facts := []string{formatDuration(t.age(v.Time)) + " ago", plainText(v.Time)}
	if outcome := v.outcome(); outcome != "" {
		facts = append(facts, outcome)
	}
	return facts
}
