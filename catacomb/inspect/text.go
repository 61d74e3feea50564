package inspect

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/core"
)

// maxTextDepth is where a drawing is cut and carried on below, since the
// indentation of a chain takes the square of its length.
const maxTextDepth = 40

func writeText(b *bytes.Buffer, v *view) error {
	for _, p := range v.problems {
		n := p.workers[0]
		who := squeeze(n.path(), maxPath)
		if len(p.workers) > 1 {
			who = fmt.Sprintf("%s in %s, such as %s", count(len(p.workers), "worker"), squeeze(p.home().path(), maxPath), squeeze(n.Name, maxName))
		}
		fmt.Fprintf(b, "%s: %s", strings.ToUpper(p.trouble.String()), who)
		if facts := v.facts(n); len(facts) > 0 {
			fmt.Fprintf(b, " (%s)", strings.Join(facts, ", "))
		}
		b.WriteString("\n")
		if complaint := n.complaint(); complaint != "" {
			fmt.Fprintln(b, block(complaint, "    "))
		}
		if where := v.whereabouts(n); where != "" {
			fmt.Fprintf(b, "    blocked in %s\n", core.Printable(where))
		}
		if held := heldUp(p.workers); len(held) > 0 {
			fmt.Fprintf(b, "    holds up %s\n", names(held, maxHeld))
		}
		b.WriteString("\n")
	}
	for _, violation := range v.violations {
		fmt.Fprintf(b, "LOCK VIOLATION:\n%s\n\n", block(violation.Error(), "    "))
	}

	parts := []*node{v.focus}
	for i := 0; i < len(parts); i++ { //nolint:intrange // prune adds to parts
		if i > 0 {
			fmt.Fprintf(b, "\npart %d:\n", i+1)
		}
		fmt.Fprintln(b, prune(parts[i], maxTextDepth, &parts))
	}

	for _, p := range v.piles {
		fmt.Fprintf(b, "\n%s:\n%s\n", core.Printable(p.heading()), block(p.Stack, "    "))
	}
	return nil
}

// prune returns n's report down to a depth, and adds the nodes at which it was
// cut to parts.
func prune(n *node, depth int, parts *[]*node) catacomb.Report {
	r := *n.Report
	if depth == 0 && len(n.kids) > 0 {
		*parts = append(*parts, n)
		return catacomb.Report{Name: n.Name, Status: fmt.Sprintf("(see part %d)", len(*parts))}
	}
	r.Children = make([]catacomb.Report, len(n.kids))
	for i, kid := range n.kids {
		r.Children[i] = prune(kid, depth-1, parts)
	}
	return r
}
