package inspect

import (
	"bytes"
	"cmp"
	_ "embed" // for the template
	"fmt"
	"html/template"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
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
	maxCards      = 12
	maxMembers    = 5 // of a crowd
	maxHeld       = 5
	maxViolations = 10
	maxPictures   = 4
	maxPiles      = 100
	maxCrumbs     = 8
)

const (
	unnamed = "(unnamed)"
	likeAll = "all"
)

// A page is a view in the words of page.html.
type page struct {
	Style          template.CSS
	Title, Time    string
	Crumbs         []link
	Formats        []link
	Path, Search   string
	Twin           int
	Verdict, Tone  string
	Totals         string
	Twins          *pager
	Cards          []card
	MoreCards      *link
	Violations     []passage
	MoreViolations *link
	Facts          []fact
	Pictures       []picture
	MorePictures   int
	ListTitle      string
	Rows           []*row
	Pager          *pager
	ShowStacks     bool
	Stacks         []passage
	MoreStacks     *link
}

type link struct{ Text, Href string }

// A passage is a heading with lines under it.
type passage struct {
	Kind, Tone, Heading, Body string
	Open                      bool
}

type fact struct {
	Name, Text string
	Links      []link
}

type pager struct{ Text, Previous, Next string }

func writePage(b *bytes.Buffer, v *view) error {
	p := page{
		Style:  template.CSS(pageCSS),
		Title:  squeeze(cmp.Or(v.focus.Name, unnamed), maxName),
		Time:   v.now.UTC().Format(timeLayout),
		Crumbs: crumbs(v.focus),
		Path:   v.path,
		Twin:   v.focus.twin + 1,
		Search: v.search,
		Totals: count(v.focus.size, "worker") + " · " + count(v.focus.place.total, "goroutine"),
		Formats: []link{
			{"stacks", href(v.focus, "stacks", "1") + "#stacks"},
			{"text", href(v.focus, "format", "text")},
			{"json", href(v.focus, "format", "json")},
			{"dot", href(v.focus, "format", "dot")},
		},
	}
	p.Verdict, p.Tone = v.verdict()
	if twins := v.focus.place.nodes; len(twins) > 1 {
		text := fmt.Sprintf("%s of %s workers with this path", number(p.Twin), number(len(twins)))
		p.Twins = newPager(text, v.focus.twin, len(twins), func(i int) string { return href(twins[i]) })
	}
	if v.search != "" || v.like != "" {
		v.addList(&p)
	} else {
		v.addProblems(&p)
		v.addViolations(&p)
		v.addPictures(&p)
		v.addTree(&p)
	}
	v.addStacks(&p)
	return pageTemplate().Execute(b, p)
}

// href returns the relative URL of n, with further keys and values.
func href(n *node, more ...string) string {
	values := make(url.Values)
	if n.owner != nil {
		values.Set("path", n.path())
	}
	if n.twin > 0 {
		values.Set("n", strconv.Itoa(n.twin+1))
	}
	for pair := range slices.Chunk(more, 2) {
		if pair[1] != "" {
			values.Set(pair[0], pair[1])
		}
	}
	return "?" + strings.ReplaceAll(values.Encode(), "%2F", "/")
}

func pathLink(n *node) link { return link{squeeze(cmp.Or(n.path(), unnamed), maxPath), href(n)} }

func crumbs(n *node) []link {
	var links []link
	line := n.lineage()
	for i, up := range line {
		switch left := len(line) - i; {
		case i < 2 || left < maxCrumbs-2:
			links = append(links, link{squeeze(cmp.Or(up.Name, unnamed), maxName), href(up)})
		case left == maxCrumbs-2:
			links = append(links, link{"…", href(up)})
		}
	}
	return links
}

func newPager(text string, at, length int, to func(int) string) *pager {
	p := &pager{Text: text}
	if at > 0 {
		p.Previous = to(at - 1)
	}
	if at < length-1 {
		p.Next = to(at + 1)
	}
	return p
}

// longText returns s for a <pre>.
func longText(s string) string {
	if len(s) > maxBlock {
		s = strings.ToValidUTF8(s[:maxBlock], "") + "\n… (the text format has the rest)"
	}
	return block(s, "")
}

func (v *view) addPictures(p *page) {
	var engines []*node
	for _, n := range v.under(v.focus) {
		if n.hasGraph {
			engines = append(engines, n)
		}
	}
	engines = worstFirst(engines)
	if len(v.focus.Inputs)+len(v.focus.neededBy) > 0 && v.focus.owner != nil {
		engines = slices.Insert(engines, 0, v.focus.owner)
	}
	for _, engine := range first(engines, maxPictures) {
		p.Pictures = append(p.Pictures, v.draw(engine))
	}
	p.MorePictures = len(engines) - len(p.Pictures)
}

func (v *view) addTree(p *page) {
	kids := v.focus.kids
	if len(kids) > maxKids {
		kids = worstFirst(kids)
	}
	kids, p.Pager = v.turn(kids)
	p.Rows = []*row{v.outline(kids)}
	if v.path != "" {
		p.Facts = v.factsOf(v.focus)
	}
}

func (v *view) addList(p *page) {
	found := v.matches()
	if p.ListTitle = count(len(found), "worker"); v.like == "" {
		p.ListTitle += " matching “" + clip(v.search, maxName) + "”"
	} else if len(found) > 0 && v.like != likeAll {
		p.ListTitle += " " + found[0].trouble.String()
	}
	found, p.Pager = v.turn(found)
	for _, n := range found {
		p.Rows = append(p.Rows, v.listed(n, v.focus))
	}
}

// turn returns the page of nodes that was asked for, or the last if they have
// since become fewer.
func (v *view) turn(nodes []*node) ([]*node, *pager) {
	if len(nodes) <= pageSize {
		return nodes, nil
	}
	pages := (len(nodes) + pageSize - 1) / pageSize
	at := min(v.page, pages-1)
	shown := first(nodes[at*pageSize:], pageSize)
	text := fmt.Sprintf("%s–%s of %s: %s", number(at*pageSize+1), number(at*pageSize+len(shown)), number(len(nodes)), tally(nodes))
	return shown, newPager(text, at, pages, func(i int) string {
		return href(v.focus, "q", v.search, "like", v.like, "page", strconv.Itoa(i+1)) + "#workers"
	})
}

// factsOf tells in full what a row cuts short.
func (v *view) factsOf(n *node) []fact {
	var facts []fact
	add := func(name, text string, nodes ...*node) {
		f := fact{Name: clip(name, maxName), Text: longText(text)}
		for _, n := range first(nodes, maxKids) {
			f.Links = append(f.Links, link{squeeze(n.Name, maxName), href(n)})
		}
		if more := len(nodes) - maxKids; more > 0 {
			f.Text = strings.TrimSpace("and " + number(more) + " more " + f.Text)
		}
		if f.Text != "" || len(f.Links) > 0 {
			facts = append(facts, f)
		}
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
	for _, pile := range first(v.piles, maxPiles) {
		p.Stacks = append(p.Stacks, passage{Tone: pile.worst.String(), Heading: pile.heading(), Body: longText(pile.Stack), Open: true})
	}
	if more := len(v.piles) - maxPiles; more > 0 {
		p.MoreStacks = &link{number(more) + " more in the text format", href(v.focus, "format", "text", "stacks", "1")}
	}
}
