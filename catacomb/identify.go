package catacomb

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/sexton/sexton/internal/core"
)

// identify returns w as a member that has no owner yet, and its inert part.
func identify(w Worker) (m *member, inert *core.Inert, err error) {
	if core.IsNil(w) {
		return nil, nil, errors.New("the worker is nil")
	}
	foreign := false
	defer func() {
		// The way to its catacomb may lead through a nil embedded pointer.
		if recover() != nil || !foreign && m.site == nil {
			m, inert, err = nil, nil, fmt.Errorf("%s was not made by its constructor", nameOf(w))
		}
	}()
	m = &member{role: child, worker: w}
	if embeds, ok := w.(interface{ catacomb() *Catacomb }); ok {
		m.site = embeds.catacomb()
		_, m.ours = w.(*Catacomb)
	} else if parts, ok := core.PartsOf(w); ok {
		m.site, _ = parts.Site.(*Catacomb)
		m.ours, inert = core.Worker(w) == parts.Self, parts.Inert
	} else {
		foreign = true
	}
	return m, inert, nil
}

// nameOf names a worker that has no path. It calls none of its methods.
func nameOf(w Worker) string {
	if t, ok := w.(*tombWorker); ok {
		return t.name
	}
	name, _, _ := strings.Cut(reflect.TypeOf(w).String(), "[")
	return strings.TrimPrefix(name, "*")
}

func (c *Catacomb) pathOr(w Worker) string {
	if c.invoked.Load() {
		return c.scope.path
	}
	return nameOf(w)
}
