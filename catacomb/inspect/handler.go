package inspect

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"sync"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/lifecycle"
)

// Handler returns a handler that shows root and all that it owns: what is wrong,
// the program's lock violations, the ownership tree and each engine's
// dependency graph. It takes these query parameters:
//
//	format=json   a [catacomb.Report], with goroutine counts and the problems added
//	format=text   the problems and the tree, for a terminal
//	format=dot    owners and dependencies, for Graphviz
//	path=a/b      only that worker and what it owns
//	stacks=1      also the stacks of the goroutines
//
// The other parameters in the page's links are its own, and may change.
//
// It answers 400 to a bad parameter, 404 to a path that no worker has, and 405
// to any method but GET and HEAD. It ignores the path of the URL and its links
// are relative, so it can be mounted anywhere.
//
// Errors and statuses can hold secrets. Serve it only behind the program's own
// authentication.
func Handler(root catacomb.Reporter) http.Handler {
	if lifecycle.IsNil(root) {
		return noRoot("Handler")
	}
	return &handler{source{root: root, prepare: new(detailSanitizer).sanitize}}
}

func noRoot(caller string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "inspect: "+caller+" was given a nil root", http.StatusInternalServerError)
	})
}

type handler struct{ source source }

const (
	textType = "text/plain; charset=utf-8"
	htmlType = "text/html; charset=utf-8"
)

// A format is a way to write a view.
type format struct {
	contentType string
	write       func(*bytes.Buffer, *view) error
	goroutines  bool // whether it shows goroutine counts
}

var formats = map[string]format{
	"html": {htmlType, writePage, true},
	"json": {"application/json", writeJSON, true},
	"text": {textType, writeText, true},
	"dot":  {"text/vnd.graphviz; charset=utf-8", writeDot, false},
}

// A query is what a request asks for.
type query struct {
	format format
	path   string
	stacks bool

	// These are for the page's own links.
	ordinal  int    // which of the workers that have the path; from 0
	identity string // which of them more surely; see node.identity
	box      string // list the workers in the graph's box that has the child with this digest
	centre   string // the digest of the child that that graph was drawn around
	search   string // list the workers that mention this
	like     string // list the workers of this problem, or of "all"
	page     int    // of the list, or of the worker's children; from 0
}

func parseQuery(raw string) (query, error) {
	values, err := url.ParseQuery(raw)
	if err != nil {
		return query{}, fmt.Errorf("bad query: %w", err)
	}
	q := query{path: values.Get("path"), search: values.Get("q"), like: values.Get("like")}
	q.identity, q.box, q.centre = values.Get("id"), values.Get("box"), values.Get("centre")
	var ok bool
	if q.format, ok = formats[cmp.Or(values.Get("format"), "html")]; !ok {
		return q, fmt.Errorf("unknown format %q: use html, json, text or dot", values.Get("format"))
	}
	if q.search != "" && q.format.contentType == htmlType {
		q.path, q.identity = "", "" // a search is of everything
		values.Del("n")
	}
	if q.stacks, err = strconv.ParseBool(cmp.Or(values.Get("stacks"), "0")); err != nil {
		return q, fmt.Errorf("stacks is %q: use 1 or 0", values.Get("stacks"))
	}
	if q.ordinal, err = parseOrdinal(values, "n"); err != nil {
		return q, err
	}
	q.page, err = parseOrdinal(values, "page")
	return q, err
}

// parseOrdinal reads a parameter that counts from 1, and returns it counted from 0.
func parseOrdinal(values url.Values, key string) (int, error) {
	n, err := strconv.Atoi(cmp.Or(values.Get(key), "1"))
	if err != nil || n < 1 {
		return 0, fmt.Errorf("%s is %q: use a whole number from 1", key, values.Get(key))
	}
	return n - 1, nil
}

// A view is the content of a response, in any format.
type view struct {
	*tree
	query
	focus       *node
	groups      []group
	violations  []violation
	profile     func() goroutineProfile // takes one at the first call
	stackGroups []*stackGroup
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		writeError(w, http.StatusMethodNotAllowed, "only GET and HEAD are allowed")
		return
	}
	q, err := parseQuery(r.URL.RawQuery)
	if err != nil {
		writeError(w, http.StatusBadRequest, err.Error())
		return
	}

	snap := h.source.fetch()
	v := &view{tree: snap.tree(), query: q}
	v.index() // every format needs the nodes' entries
	v.profile = sync.OnceValue(func() goroutineProfile { return takeProfile(h.source.id()) })
	locks := readLocks()
	v.diagnose(locks)
	v.violations = rankViolations(locks.violations)

	var absent *missing
	switch v.focus, absent = v.findFocus(snap); {
	case absent == nil:
		v.gather(snap)
		respond(w, http.StatusOK, q.format.contentType, func(b *bytes.Buffer) error { return q.format.write(b, v) })
	case q.format.contentType == htmlType:
		respond(w, absent.code, htmlType, absent.page(v).write)
	default:
		writeError(w, absent.code, absent.why)
	}
}

// gather finds all that the format shows of the focus.
func (v *view) gather(snap snapshot) {
	v.groups = findGroups(v.relevantTo(v.focus))
	if !v.format.goroutines {
		return
	}
	profile := v.profile()
	if snap.blank {
		v.index().assignAllToRoot(profile.counts())
	} else {
		v.index().assignGoroutines(profile.counts())
	}
	v.locateBlocked(profile)
	if v.stacks {
		v.stackGroups = gatherStacks(profile, v.under(v.focus), snap.err != nil)
	}
}

func respond(w http.ResponseWriter, code int, contentType string, write func(*bytes.Buffer) error) {
	var body bytes.Buffer
	if err := write(&body); err != nil {
		writeError(w, http.StatusInternalServerError, err.Error())
		return
	}
	setHeaders(w, contentType)
	w.WriteHeader(code)
	_, _ = body.WriteTo(w) // fails only if the client has gone
}

func writeError(w http.ResponseWriter, code int, why string) {
	setHeaders(w, textType)
	http.Error(w, "inspect: "+lifecycle.Printable(why), code)
}

func setHeaders(w http.ResponseWriter, contentType string) {
	h := w.Header()
	h.Set("Content-Type", contentType)
	h.Set("Cache-Control", "no-store")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'; base-uri 'none'")
}
