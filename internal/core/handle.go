package core

import (
	"errors"
)

// These are catacomb's errors of the same names.
var (
	ErrNotInvoked   = errors.New("catacomb has not been invoked")
	ErrUnregistered = errors.New("not registered")
)

// Worker is catacomb.Worker.
type Worker interface {
	Kill()
	Wait() error
}

// A Site is a *catacomb.Catacomb.
type Site interface {
	Worker
	Dying() <-chan struct{}
}

// A Handle leads from a worker of this module to its catacomb. It exports
// nothing, because whatever it exported the worker would too.
type Handle struct{ parts Parts }

// Parts is what a [Handle] leads to.
type Parts struct {
	Self  Worker // its Kill must do no more than Site's: an owner calls either
	Site  Site
	Inert *Inert // nil if the worker runs from birth
}

// NewHandle returns the handle for self to embed.
func NewHandle(self Worker, site Site, inert *Inert) Handle {
	return Handle{Parts{self, site, inert}}
}

func (h *Handle) unwrap() Parts { return h.parts }

// PartsOf returns the parts of w, if w embeds a [Handle].
func PartsOf(w Worker) (Parts, bool) {
	if h, ok := w.(interface{ unwrap() Parts }); ok {
		return h.unwrap(), true
	}
	return Parts{}, false
}
