package core

import (
	"fmt"
	"strings"
)

// A Failure is the error of a dead catacomb. It has been judged already, so
// it is never a clean end, whatever it wraps.
type Failure struct {
	Errs    []error // at least one, and the first cause first
	Dropped int     // how many more there were
}

func (f *Failure) Error() string {
	var b strings.Builder
	for i, err := range f.Errs {
		if i > 0 {
			b.WriteString("; also ")
		}
		fmt.Fprint(&b, err)
	}
	if f.Dropped > 0 {
		fmt.Fprintf(&b, "; and %d more", f.Dropped)
	}
	return b.String()
}

func (f *Failure) Unwrap() []error { return f.Errs }
