package inspect

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/sexton/sexton/internal/lifecycle"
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
	locks := len(v.violations)
	if locks > 0 && isDeadlock(v.violations[0]) {
		parts, worst, locks = append(parts, "Deadlock"), critical, locks-1
	}
	counts := make(map[problemKind]int)
	for _, p := range v.problems {
		counts[p.kind] += len(p.workers)
	}
	for _, k := range slices.Sorted(maps.Keys(counts)) {
		parts, worst = append(parts, formatInt(counts[k])+" "+k.String()), max(worst, k.severity())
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
	for _, problem := range first(v.problems, maxCards) {
		p.Cards = append(p.Cards, v.card(problem))
	}
	if more := len(v.problems) - maxCards; more > 0 {
		p.MoreCards = &link{formatInt(more) + " more; list every worker that has a problem", href(v.focus, "like", likeAll)}
	}
}

func (v *view) card(p problem) card {
	n, reason := p.workers[0], p.workers[0].reason()
	c := card{Kind: p.kind.String(), Class: p.kind.severity().String(), Who: pathLink(p.commonOwner()), Facts: v.facts(n)}
	if c.Line = firstParagraph(reason); c.Line != lifecycle.Printable(strings.TrimSpace(reason)) {
		c.Rest = longText(reason)
	}
	// The reason is either the error or the status, so show the other too.
	if err := n.ownError(); err != "" && err != reason {
		c.Also = "Last error: " + firstParagraph(err)
	} else if n.Status != reason {
		c.Also = firstParagraph(n.Status)
	}
	c.Where = truncate(v.blockedAt(n), maxLine)
	if held := heldUp(p.workers); len(held) > 0 {
		c.HoldsUp = names(held, maxHeld)
	}
	if n.entry.total > 0 || n.kind == unresponsive {
		c.Stacks = href(n, "stacks", "1") + "#stacks"
	}
	if len(p.workers) == 1 {
		return c
	}

	c.GroupSize = plural(len(p.workers), "worker")
	if !n.problemSince().IsZero() {
		c.Facts[0] = "the oldest " + c.Facts[0]
	}
	if c.Similarity = "All alike"; !p.uniform() {
		c.Similarity = "The others differ in names and numbers"
	}
	for _, worker := range first(p.workers, maxGroupRows) {
		c.Workers = append(c.Workers, v.listRow(worker, p.commonOwner()))
	}
	if len(p.workers) > maxGroupRows {
		c.MoreWorkers = &link{"list all " + formatInt(len(p.workers)), href(v.focus, "like", p.key)}
	}
	return c
}

// listRow returns n's row for a flat list, named by its path relative to from.
func (v *view) listRow(n, from *node) *row {
	r := v.row(n)
	r.Text = truncateMiddle(cmp.Or(strings.TrimPrefix(n.path(), from.path()+"/"), unnamed), maxName)
	return r
}

func (v *view) addViolations(p *page) {
	for i, violation := range first(v.violations, maxViolations) {
		kind := violation.Kind.String()
		heading, body, _ := strings.Cut(violation.Error(), "\n")
		entry := textBlock{
			Kind:    kind,
			Class:   warning.String(),
			Heading: truncate(strings.TrimPrefix(heading, "lockorder: "+kind+": "), maxLine),
			Body:    longText(strings.TrimLeft(body, "\n")),
		}
		if isDeadlock(violation) {
			entry.Class, entry.Open = critical.String(), i == 0
		}
		p.Violations = append(p.Violations, entry)
	}
	if more := len(v.violations) - maxViolations; more > 0 {
		p.MoreViolations = &link{formatInt(more) + " more in the text format", href(v.focus, "format", "text")}
	}
}
