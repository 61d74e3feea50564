package inspect

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/lifecycle"
	"github.com/sexton/sexton/lockorder"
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

const textType = "text/plain; charset=utf-8"

// A format is a way to write a view.
type format struct {
	contentType string
	write       func(*bytes.Buffer, *view) error
	goroutines  bool // whether it shows goroutine counts
}

var formats = map[string]format{
	"html": {"text/html; charset=utf-8", writePage, true},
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
	ordinal int    // which of the workers that have the path; from 0
	search  string // list the workers that mention this
	like    string // list the workers of this problem, or of "all"
	page    int    // of the list, or of the worker's children; from 0
}

func parseQuery(raw string) (query, error) {
	values, err := url.ParseQuery(raw)
	if err != nil {
		return query{}, fmt.Errorf("bad query: %w", err)
	}
	q := query{path: values.Get("path"), search: values.Get("q"), like: values.Get("like")}
	var ok bool
	if q.format, ok = formats[cmp.Or(values.Get("format"), "html")]; !ok {
		return q, fmt.Errorf("unknown format %q: use html, json, text or dot", values.Get("format"))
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
	problems    []problem
	violations  []lockorder.Violation
	profile     goroutineProfile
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
	if snap.err != nil {
		snap.report.Details = snap.noAnswerDetails()
	}
	v := &view{tree: newTree(&snap.report, snap.at), query: q}
	index := newPathIndex(v.tree)
	found := index.find(cmp.Or(q.path, snap.report.Name))
	if found == nil && takeProfile(h.source.id()).workers[q.path] != nil {
		found = index.findLabelled(q.path)
	}
	switch {
	case q.ordinal < len(found):
		v.focus = found[q.ordinal]
	case snap.blank:
		writeError(w, http.StatusServiceUnavailable, fmt.Sprintf("cannot look for %q, because %s gave no report", q.path, snap.report.Name))
		return
	case len(found) > 0:
		writeError(w, http.StatusNotFound, fmt.Sprintf("n is %d, but the path %q has only %s", q.ordinal+1, q.path, plural(len(found), "worker")))
		return
	default:
		writeError(w, http.StatusNotFound, fmt.Sprintf("no worker has the path %q; it may have stopped. Paths start with %q", q.path, snap.report.Name))
		return
	}

	v.diagnose()
	v.problems = findProblems(v.relevantTo(v.focus))
	v.violations = rankViolations(lockorder.Violations())
	if q.format.goroutines {
		v.profile = takeProfile(h.source.id())
		if snap.blank {
			index.assignAllToRoot(v.profile.counts())
		} else {
			index.assignGoroutines(v.profile.counts())
		}
		if q.stacks {
			v.stackGroups = gatherStacks(v.profile, v.under(v.focus), snap.err != nil)
		}
	}

	var body bytes.Buffer
	if err := q.format.write(&body, v); err != nil {
		writeError(w, http.StatusInternalServerError, err.Error())
		return
	}
	setHeaders(w, q.format.contentType)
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
