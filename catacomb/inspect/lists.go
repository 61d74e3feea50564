package inspect

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sexton/sexton/internal/lifecycle"
)

// likeAll asks for the list of every worker that has a problem.
const likeAll = "all"

// addList shows a flat list of workers in place of the tree.
func (v *view) addList(p *page) {
	var found []*node
	var what string
	switch {
	case v.box != "":
		if found = v.boxed(); len(found) > 0 {
			what = " " + truncate(found[0].State, maxLabel)
		}
	case v.like != "":
		for _, g := range splitByLocation(v.groups) {
			if v.like == likeAll || v.like == g.key {
				found = append(found, g.workers...)
			}
		}
		if len(found) > 0 && v.like != likeAll {
			what = " " + found[0].kind.String()
		}
	default:
		terms := parseSearch(v.search)
		found, what = v.matches(terms), " matching “"+truncate(v.search, maxName)+"”"
		v.addViolations(p, slices.DeleteFunc(slices.Clone(v.violations), func(x violation) bool { return !terms.in(x.outcome() + " " + x.Error()) }))
	}
	p.ListTitle = plural(len(found), "worker") + what
	found, p.Pager = v.paginate(found)
	for _, n := range found {
		p.Rows = append(p.Rows, v.listRow(n, v.focus))
	}
}

// listRow returns n's row for a flat list, named by its path relative to from.
func (v *view) listRow(n, from *node) *row {
	r := v.row(n)
	r.Text = truncateMiddle(cmp.Or(strings.TrimPrefix(n.path(), from.path()+"/"), unnamed), maxPath)
	return r
}

// boxed returns the workers in a stacked box of the focus's graph.
func (v *view) boxed() []*node {
	centre := v.focus
	if i := slices.IndexFunc(centre.children, func(n *node) bool { return digest(n.Name) == v.centre }); i >= 0 {
		centre = centre.children[i]
	}
	for _, x := range collapse(graphOf(v.focus), centre) {
		if slices.ContainsFunc(x.nodes, func(n *node) bool { return digest(n.Name) == v.box }) {
			return x.nodes
		}
	}
	return nil
}

// matches returns the workers of which the page shows the text that is searched for.
func (v *view) matches(terms searchTerms) []*node {
	path := strings.Trim(v.search, ` "`)
	exact := make(map[*node]bool)
	for _, n := range slices.Concat(v.index().find(path), v.findLabelled(path)) {
		exact[n] = true
	}
	var found []*node
	for _, n := range v.nodes {
		if exact[n] || terms.inPath(n) || slices.ContainsFunc(v.searchable(n), terms.in) {
			found = append(found, n)
		}
	}
	return worstFirst(found)
}

// searchable returns, in full, what n's row, its card and its own page say of it.
func (v *view) searchable(n *node) []string {
	texts := []string{n.Name, n.State, n.Status, n.Error, n.inputNote(), strings.Join(v.extras(n), " · ")}
	if n.kind != noProblem {
		texts = append(texts, n.kind.headline(), n.reason(), strings.Join(v.facts(n), " · "))
	}
	for key, value := range n.Details {
		texts = append(texts, key+"="+plainText(value))
	}
	return texts
}

// searchTerms are the pieces of a search between its ellipses, so that a text is found by
// the shortened form that the page shows of it.
type searchTerms []string

func parseSearch(search string) searchTerms { return strings.Split(fold(search), "…") }

// fold drops what a search ignores: case, and how white space and line ends are shown.
func fold(s string) string {
	s = strings.Join(strings.Fields(strings.ReplaceAll(s, "↵", " ")), " ")
	return strings.ToLower(lifecycle.Printable(s))
}

// in reports whether text has all the terms, in order.
func (terms searchTerms) in(text string) bool {
	text = fold(text)
	for _, term := range terms {
		var found bool
		if _, text, found = strings.Cut(text, term); !found {
			return false
		}
	}
	return true
}

// inPath reports whether the terms are in n's path and reach its own name. Otherwise a
// search for one worker would list all that it owns.
func (terms searchTerms) inPath(n *node) bool {
	return n.owner != nil && terms.in(n.path()) && !terms.in(n.owner.path())
}
