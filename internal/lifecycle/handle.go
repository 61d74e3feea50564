package lifecycle

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
)

// Worker is catacomb.Worker.
type Worker interface {
	Kill()
	Wait() error
}

// A Builtin is a worker that has a node, by embedding a [Site] or a [Handle].
// Those export nothing, because whatever they exported the worker would too, and
// are embedded under an alias that is not exported.
type Builtin interface {
	Worker
	lifecycleNode() *Node
}

// The linter cannot see that other packages' types get this method by embedding.
var _, _ interface{ lifecycleNode() *Node } = (*Site)(nil), (*Handle)(nil)

// NodeOf returns w's node.
func NodeOf(w Builtin) *Node { return w.lifecycleNode() }

// A Site holds the node of a catacomb.Catacomb.
type Site struct{ node Node }

func (s *Site) lifecycleNode() *Node { return &s.node }
func (s *Site) siteNode() *Node      { return &s.node }

// A Handle leads to the node of a worker that keeps its Catacomb private.
type Handle struct{ node *Node }

func (h *Handle) lifecycleNode() *Node { return h.node }

// findNode returns w's node, unless w is foreign. In a type that embeds both a Catacomb
// and a watcher, the Catacomb counts, however deep it is.
func findNode(w Worker) (n *Node, builtin bool) {
	switch w := w.(type) {
	case interface{ siteNode() *Node }:
		return w.siteNode(), true
	case Builtin:
		return w.lifecycleNode(), true
	}
	return nil, false
}

// NewHandle returns the handle for self to embed. Self's Kill must do no more than
// site's, since an owner calls either. Inert is nil if self runs from the start.
func NewHandle(self Worker, site Builtin, inert *Inert) Handle {
	n := NodeOf(site)
	n.self, n.inert = self, inert
	return Handle{n}
}

// newChild returns w as an entry that has no owner yet.
func newChild(w Worker) (e *Entry, err error) {
	if IsNil(w) {
		return nil, errors.New("the worker is nil")
	}
	e = &Entry{role: roleChild, worker: w}
	defer func() {
		if recover() != nil { // it has no node, or the way there is through a nil pointer
			e, err = nil, fmt.Errorf("%s was not made by its constructor", nameOf(w))
		}
	}()
	if n, builtin := findNode(w); builtin {
		e.node, e.killIsBuiltin = n, (n.inert != nil || n.phase().invoked()) && w == n.self
	}
	return e, nil
}

// nameOf names a worker that has no path. It calls none of its methods.
func nameOf(w Worker) string {
	if t, ok := w.(*tombWorker); ok {
		return t.name
	}
	name, _, _ := strings.Cut(reflect.TypeOf(w).String(), "[")
	return strings.TrimPrefix(name, "*")
}

func (n *Node) pathOrName(w Worker) string {
	if n.phase().invoked() {
		return n.scope.path
	}
	return nameOf(w)
}
