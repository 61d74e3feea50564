package inspect

import (
	"bytes"
	"cmp"
	_ "embed" // for the template
	"fmt"
	"html/template"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/sexton/sexton/internal/lifecycle"
)

var (
	//go:embed page.html
	pageHTML string
	//go:embed page.css
	pageCSS string

	pageTemplate = sync.OnceValue(func() *template.Template {
		return template.Must(template.New("page").Parse(pageHTML))
	})
)

// The most that the page shows of a text, in characters.
const (
	maxName  = 60
	maxPath  = 120
	maxLine  = 400
	maxBlock = 20_000
)

// The most that the page shows of a list.
const (
	maxCards       = 12
	maxGroupRows   = 5 // workers listed for a group
	maxHeld        = 5
	maxViolations  = 10
	maxDiagrams    = 4
	maxStackGroups = 100
	maxCrumbs      = 8
)

const unnamed = "(unnamed)"

// A page is the data for page.html.
type page struct {
	Style           template.CSS
	Title, Time     string
	Crumbs          []link
	Formats         []link
	Search          string
	Headline, Class string
	Totals          string
	Missing         template.HTML // why there is no such worker
	Back            []link        // where to go instead
	SamePath        *pager
	Cards           []card
	MoreCards       *link
	Violations      []violationCard
	MoreViolations  *link
	Facts           []fact
	Diagrams        []diagram
	MoreDiagrams    int
	ListTitle       string
	Rows            []*row
	Pager           *pager
	ShowStacks      bool
	Stacks          []textBlock
	MoreStacks      *link
}

// A textBlock is a heading with preformatted text under it.
type textBlock struct {
	Class, Heading, Body string
	Open                 bool
}

type fact struct {
	Name, Text string
	Links      []link
}

func (p page) write(b *bytes.Buffer) error { return pageTemplate().Execute(b, p) }

// newPage returns a page that has only its header.
func (v *view) newPage() page {
	return page{
		Style:  template.CSS(pageCSS),
		Title:  truncateMiddle(cmp.Or(v.focus.Name, unnamed), maxName),
		Time:   v.now.UTC().Format(timeLayout),
		Crumbs: crumbs(v.focus),
		Search: v.search,
		Formats: []link{
			{"stacks", href(v.focus, "stacks", "1") + "#stacks"},
			{"text", href(v.focus, "format", "text")},
			{"json", href(v.focus, "format", "json")},
			{"dot", href(v.focus, "format", "dot")},
		},
	}
}

func writePage(b *bytes.Buffer, v *view) error {
	p := v.newPage()
	p.Headline, p.Class = v.headline()
	p.Totals = plural(v.focus.size, "worker") + " · " + plural(v.focus.entry.total, "goroutine")
	if samePath := v.focus.entry.nodes; len(samePath) > 1 {
		text := fmt.Sprintf("%s of %s workers with this path", formatInt(v.focus.ordinal+1), formatInt(len(samePath)))
		p.SamePath = newPager(text, v.focus.ordinal, len(samePath), func(i int) string { return href(samePath[i]) })
	}
	if v.search != "" || v.like != "" || v.box != "" {
		v.addList(&p)
	} else {
		v.addProblems(&p)
		v.addViolations(&p, v.violations)
		v.addDiagrams(&p)
		v.addTree(&p)
	}
	v.addStacks(&p)
	return p.write(b)
}

// longText returns s for a <pre>.
func longText(s string) string {
	if len(s) > maxBlock {
		s = strings.ToValidUTF8(s[:maxBlock], "") + "\n… (the text format has the rest)"
	}
	return printableLines(s, "")
}

func (v *view) addDiagrams(p *page) {
	var owners []*node
	for _, n := range v.under(v.focus) {
		if n.hasGraph {
			owners = append(owners, n)
		}
	}
	owners = worstFirst(owners)
	if len(v.focus.Inputs)+len(v.focus.neededBy) > 0 && v.focus.owner != nil {
		owners = slices.Insert(owners, 0, v.focus.owner)
	}
	for _, owner := range first(owners, maxDiagrams) {
		p.Diagrams = append(p.Diagrams, v.draw(owner))
	}
	p.MoreDiagrams = len(owners) - len(p.Diagrams)
}

func (v *view) addTree(p *page) {
	children := v.focus.children
	if len(children) > maxChildren {
		children = worstFirst(children)
	}
	children, p.Pager = v.paginate(children)
	p.Rows = []*row{v.outline(children)}
	if v.path != "" || v.focus.hasLongName() {
		p.Facts = v.factsOf(v.focus)
	}
}

// paginate returns the requested page of nodes, or the last page if there are fewer.
func (v *view) paginate(nodes []*node) ([]*node, *pager) {
	if len(nodes) <= pageSize {
		return nodes, nil
	}
	pages := (len(nodes) + pageSize - 1) / pageSize
	at := min(v.page, pages-1)
	shown := first(nodes[at*pageSize:], pageSize)
	text := fmt.Sprintf("%s–%s of %s: %s", formatInt(at*pageSize+1), formatInt(at*pageSize+len(shown)), formatInt(len(nodes)), countStates(nodes))
	return shown, newPager(text, at, pages, func(i int) string {
		return href(v.focus, "q", v.search, "like", v.like, "box", v.box, "centre", v.centre, "page", strconv.Itoa(i+1)) + "#workers"
	})
}

// hasLongName reports whether links shorten n's name.
func (n *node) hasLongName() bool {
	return utf8.RuneCountInString(lifecycle.Printable(n.Name)) > maxName
}

// factsOf lists n's fields in full, where its row truncates them.
func (v *view) factsOf(n *node) []fact {
	var facts []fact
	add := func(name, text string, nodes ...*node) {
		f := fact{Name: truncate(name, maxName), Text: longText(text)}
		for _, n := range first(nodes, maxChildren) {
			f.Links = append(f.Links, nameLink(n))
		}
		if more := len(nodes) - maxChildren; more > 0 {
			f.Text = strings.TrimSpace("and " + formatInt(more) + " more " + f.Text)
		}
		if f.Text != "" || len(f.Links) > 0 {
			facts = append(facts, f)
		}
	}
	if n.hasLongName() {
		add("name", n.Name)
	}
	if n.owner != nil {
		add("path", n.path())
	}
	if n.Since.IsZero() {
		add("state", n.State)
	} else {
		add("state", n.State+" since "+plainText(n.Since))
	}
	add("status", n.Status)
	add("error", n.Error)
	add("needs", "", n.needs...)
	add(notInstalled, strings.Join(n.absent(n.Inputs), ", "))
	add("needed by", "", n.neededBy...)
	for _, key := range slices.Sorted(maps.Keys(n.Details)) {
		add(key, plainText(n.Details[key]))
	}
	return facts
}

func (v *view) addStacks(p *page) {
	p.ShowStacks = v.stacks
	for _, g := range first(v.stackGroups, maxStackGroups) {
		p.Stacks = append(p.Stacks, textBlock{Class: g.worst.String(), Heading: g.heading(), Body: longText(g.Stack), Open: true})
	}
	if more := len(v.stackGroups) - maxStackGroups; more > 0 {
		p.MoreStacks = &link{formatInt(more) + " more in the text format", href(v.focus, "format", "text", "stacks", "1")}
	}
}
