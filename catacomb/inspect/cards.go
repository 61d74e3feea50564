package inspect

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/sexton/sexton/internal/core"
)

// A card is a problem.
type card struct {
	Kind, Tone  string
	Crowd       string
	Who         link
	Facts       []string
	Line, Rest  string // of the complaint
	Where, Also string
	Likeness    string // of a crowd
	HoldsUp     string
	Stacks      string
	Members     []*row
	MoreMembers *link
}

// verdict sums the page up in a line.
func (v *view) verdict() (text, tone string) {
	var parts []string
	worst := fine
	locks := len(v.violations)
	if locks > 0 && isDeadlock(v.violations[0]) {
		parts, worst, locks = append(parts, "Deadlock"), critical, locks-1
	}
	counts := make(map[trouble]int)
	for _, p := range v.problems {
		counts[p.trouble] += len(p.workers)
	}
	for _, k := range slices.Sorted(maps.Keys(counts)) {
		parts, worst = append(parts, number(counts[k])+" "+k.String()), max(worst, k.severity())
	}
	if locks > 0 {
		parts, worst = append(parts, count(locks, "lock violation")), max(worst, warning)
	}
	switch worst {
	case fine:
		if v.focus.State != stateRunning && v.focus.State != "" {
			return "No problems; " + clip(v.focus.State, maxLabel), "idle"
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
		p.MoreCards = &link{number(more) + " more; list every worker that has a problem", href(v.focus, "like", likeAll)}
	}
}

func (v *view) card(p problem) card {
	n, complaint := p.workers[0], p.workers[0].complaint()
	c := card{Kind: p.trouble.String(), Tone: p.trouble.severity().String(), Who: pathLink(p.home()), Facts: v.facts(n)}
	if c.Line = gist(complaint); c.Line != core.Printable(strings.TrimSpace(complaint)) {
		c.Rest = longText(complaint)
	}
	// A complaint is the error or the status; the other may matter too.
	if err := n.ownError(); err != "" && err != complaint {
		c.Also = "Last error: " + gist(err)
	} else if n.Status != complaint {
		c.Also = gist(n.Status)
	}
	c.Where = clip(v.whereabouts(n), maxLine)
	if held := heldUp(p.workers); len(held) > 0 {
		c.HoldsUp = names(held, maxHeld)
	}
	if n.place.total > 0 || n.trouble == silent {
		c.Stacks = href(n, "stacks", "1") + "#stacks"
	}
	if len(p.workers) == 1 {
		return c
	}

	c.Crowd = count(len(p.workers), "worker")
	if !n.troubledSince().IsZero() {
		c.Facts[0] = "the oldest " + c.Facts[0]
	}
	if c.Likeness = "All alike"; !p.uniform() {
		c.Likeness = "The others differ in names and numbers"
	}
	for _, member := range first(p.workers, maxMembers) {
		c.Members = append(c.Members, v.listed(member, p.home()))
	}
	if len(p.workers) > maxMembers {
		c.MoreMembers = &link{"list all " + number(len(p.workers)), href(v.focus, "like", p.key)}
	}
	return c
}

// listed returns n's row for a flat list, with its path from a worker that owns it.
func (v *view) listed(n, from *node) *row {
	r := v.row(n)
	r.Text = squeeze(cmp.Or(strings.TrimPrefix(n.path(), from.path()+"/"), unnamed), maxName)
	return r
}

func (v *view) addViolations(p *page) {
	for i, violation := range first(v.violations, maxViolations) {
		kind := violation.Kind.String()
		heading, body, _ := strings.Cut(violation.Error(), "\n")
		entry := passage{
			Kind:    kind,
			Tone:    warning.String(),
			Heading: clip(strings.TrimPrefix(heading, "lockorder: "+kind+": "), maxLine),
			Body:    longText(strings.TrimLeft(body, "\n")),
		}
		if isDeadlock(violation) {
			entry.Tone, entry.Open = critical.String(), i == 0
		}
		p.Violations = append(p.Violations, entry)
	}
	if more := len(v.violations) - maxViolations; more > 0 {
		p.MoreViolations = &link{number(more) + " more in the text format", href(v.focus, "format", "text")}
	}
}
