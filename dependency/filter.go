package dependency

import (
	"context"
	"fmt"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/errs"
	"github.com/sexton/sexton/internal/lifecycle"
)

// A filteredError is a result of Filter, which must not go through it again.
type filteredError struct{ err error }

func (e *filteredError) Error() string { return errs.Text(e.err) }
func (e *filteredError) Unwrap() error { return e.err }

// filters reports whether err goes through the run's Filter.
func (r *run) filters(err error) bool {
	_, filtered := err.(*filteredError) //nolint:errorlint // failStart adds it as it is
	return err != nil && r.def.filter != nil && !filtered
}

// filter passes first through the run's Filter, and calls then with the result. If
// Filter panics, the panic becomes the first cause and first a later error.
func (r *run) filter(first error, then func(first error, later []error)) {
	if !r.filters(first) {
		then(first, nil)
		return
	}

	r.s.mu.Lock()
	askedToStop := r.reason == stopRequested
	r.s.mu.Unlock()

	// Filter is user code, so it runs in a catacomb, which catches its panic. That is killed
	// at once, so that a Filter that blocks is logged as slow to stop.
	var mapped error
	c := new(catacomb.Catacomb)
	r.s.mustInvoke(c, lifecycle.Options{
		Name:     r.node.name,
		NoEvents: true,
		Work: func(ctx context.Context) error {
			mapped = r.callFilter(ctx, first, askedToStop)
			return nil
		},
		OnDead: func(panicked error) {
			if panicked != nil {
				then(panicked, []error{first})
			} else {
				then(mapped, nil)
			}
		},
	})
	c.Kill()
}

// callFilter returns what Filter makes of first, with the run's path.
func (r *run) callFilter(ctx context.Context, first error, askedToStop bool) error {
	catacomb.SetStatus(ctx, "in Filter")
	defer catacomb.SetStatus(ctx, "")
	switch mapped := r.def.filter(first); {
	case mapped == nil, errs.Is(mapped, first):
		return mapped
	case !classify(mapped).isRequest():
		return r.withPath(mapped)
	case askedToStop:
		return first // the request would be ignored, and the error lost with it
	default:
		return fmt.Errorf("%v: %w", first, mapped) //nolint:errorlint // only first's text: mapped's marks replace its own
	}
}
