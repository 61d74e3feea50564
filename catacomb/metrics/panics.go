package metrics

import (
	"errors"
	"maps"
	"weak"

	"github.com/sexton/sexton/catacomb"
)

// panicsIn returns the panics that err wraps: a worker's error has one for each task and
// cleanup that panicked. It runs user code.
func panicsIn(err error) (all []*catacomb.PanicError) {
	first, ok := errors.AsType[*catacomb.PanicError](err)
	if !ok {
		return nil
	}
	for ; err != nil && err != error(first); err = errors.Unwrap(err) { //nolint:errorlint // one link at a time
		if joined, ok := err.(interface{ Unwrap() []error }); ok {
			for _, branch := range joined.Unwrap() {
				all = append(all, panicsIn(branch)...)
			}
			return all
		}
	}
	return append(all, first)
}

// A panicSet holds the panics that have been counted. One panic comes in several
// events: its worker's failure, the retry, and the failure of each owner.
type panicSet struct {
	seen map[weak.Pointer[catacomb.PanicError]]struct{}
	kept int // by the last purge
}

// add reports whether p is new.
func (s *panicSet) add(p *catacomb.PanicError) bool {
	key := weak.Make(p)
	if _, ok := s.seen[key]; ok {
		return false
	}
	if s.seen == nil {
		s.seen = make(map[weak.Pointer[catacomb.PanicError]]struct{})
	}
	if len(s.seen) > 2*s.kept {
		// A panic that has been collected cannot come again.
		maps.DeleteFunc(s.seen, func(p weak.Pointer[catacomb.PanicError], _ struct{}) bool { return p.Value() == nil })
		s.kept = len(s.seen)
	}
	s.seen[key] = struct{}{}
	return true
}
