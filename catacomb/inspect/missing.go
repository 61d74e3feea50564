package inspect

import (
	"fmt"
	"html/template"
	"net/http"
	"strings"

	"github.com/sexton/sexton/internal/lifecycle"
)

// A missing is why a request's worker cannot be shown.
type missing struct {
	code int
	why  string
}

// findFocus returns the worker that the query asks for.
func (v *view) findFocus(snap snapshot) (*node, *missing) {
	root := v.nodes[0]
	if v.path == "" && v.ordinal == 0 {
		return root, nil
	}
	found := v.index().find(v.wantedPath())
	if found == nil {
		found = v.findLabelled(v.path)
	}
	if n := pick(found, v.identity, v.ordinal); n != nil {
		return n, nil
	}
	m := &missing{code: http.StatusNotFound}
	switch {
	case snap.blank:
		m.code, m.why = http.StatusServiceUnavailable, fmt.Sprintf("cannot look for %q, because %s gave no report", v.path, root.Name)
	case len(found) == 0:
		m.why = fmt.Sprintf("no worker has the path %q; it may have stopped. Paths start with %q", v.path, root.Name)
	case v.identity != "":
		m.why = fmt.Sprintf("that one of the workers with the path %q has stopped, or has changed too much to be told from the others", v.path)
	default:
		m.why = fmt.Sprintf("n is %d, but the path %q has only %s", v.ordinal+1, v.path, plural(len(found), "worker"))
	}
	return nil, m
}

func (v *view) wantedPath() string {
	if v.path == "" {
		return v.nodes[0].Name
	}
	return v.path
}

// findLabelled returns the workers whose goroutines and log lines have a label.
func (v *view) findLabelled(label string) []*node {
	if v.profile().workers[label] == nil {
		return nil
	}
	return v.index().findLabelled(label)
}

// textEscaper is for text between tags. It leaves quotes alone, so that a script finds the
// same message on the page as in the other formats.
var textEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// page returns a page that gives the reason, and leads to what is left of the path.
func (m *missing) page(v *view) page {
	v.focus = v.index().nearestOwner(v.wantedPath())
	p := v.newPage()
	p.Headline, p.Class, p.Formats = "No such worker", "idle", nil
	p.Missing = template.HTML(textEscaper.Replace(lifecycle.Printable(m.why)))
	if p.Back = []link{pathLink(v.focus)}; v.focus.owner != nil {
		p.Back = append(p.Back, pathLink(v.nodes[0]))
	}
	if samePath := v.index().find(v.path); len(samePath) > 0 {
		p.ListTitle = plural(len(samePath), "worker") + " with this path"
		for _, n := range first(samePath, pageSize) {
			p.Rows = append(p.Rows, v.row(n))
		}
	}
	return p
}
