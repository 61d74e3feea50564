package inspect

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/lifecycle"
)

// maxTextDepth is the depth at which the tree is split and continued below, since the
// indentation of a chain grows quadratically.
const maxTextDepth = 40

// maxTraced is how many problems say what they hold up, as each may take a search of the
// whole graph.
const maxTraced = 100

func writeText(b *bytes.Buffer, v *view) error {
	for i, g := range splitByLocation(v.groups) {
		n := g.workers[0]
		who := truncateMiddle(n.path(), maxPath)
		if len(g.workers) > 1 {
			who = fmt.Sprintf("%s in %s, such as %s", plural(len(g.workers), "worker"), truncateMiddle(g.commonOwner().path(), maxPath), truncateMiddle(n.Name, maxName))
		}
		fmt.Fprintf(b, "%s: %s", strings.ToUpper(g.kind.String()), who)
		if facts := v.facts(n); len(facts) > 0 {
			fmt.Fprintf(b, " (%s)", strings.Join(facts, ", "))
		}
		b.WriteString("\n")
		if reason := n.reason(); reason != "" {
			fmt.Fprintln(b, printableLines(reason, "    "))
		}
		if n.blockedIn != "" {
			fmt.Fprintf(b, "    blocked in %s\n", n.blockedIn)
		}
		if i < maxTraced {
			if held := heldUp(g.workers); len(held) > 0 {
				fmt.Fprintf(b, "    holds up %s\n", names(held, maxHeld))
			}
		}
		b.WriteString("\n")
	}
	for _, violation := range v.violations {
		fmt.Fprintf(b, "LOCK VIOLATION:\n%s\n    (%s)\n\n", printableLines(violation.Error(), "    "), strings.Join(v.when(violation), ", "))
	}

	parts := []*node{v.focus}
	for i := 0; i < len(parts); i++ { //nolint:intrange // prune adds to parts
		if i > 0 {
			fmt.Fprintf(b, "\npart %d:\n", i+1)
		}
		fmt.Fprintln(b, prune(parts[i], maxTextDepth, &parts))
	}

	for _, g := range v.stackGroups {
		fmt.Fprintf(b, "\n%s:\n%s\n", lifecycle.Printable(g.heading()), printableLines(g.Stack, "    "))
	}
	return nil
}

// prune returns n's report down to a depth, and adds the nodes at which it was
// cut to parts.
func prune(n *node, depth int, parts *[]*node) catacomb.Report {
	r := *n.Report
	if depth == 0 && len(n.children) > 0 {
		*parts = append(*parts, n)
		return catacomb.Report{Name: n.Name, Status: fmt.Sprintf("(see part %d)", len(*parts))}
	}
	r.Children = make([]catacomb.Report, len(n.children))
	for i, child := range n.children {
		r.Children[i] = prune(child, depth-1, parts)
	}
	return r
}
