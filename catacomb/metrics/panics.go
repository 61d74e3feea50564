package metrics

import (
	"errors"
	"maps"
	"weak"

	"github.com/sexton/sexton/catacomb"
)

// panicIn returns the panic that err wraps, or nil. It runs user code.
func panicIn(err error) *catacomb.PanicError {
	p, _ := errors.AsType[*catacomb.PanicError](err)
	return p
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
