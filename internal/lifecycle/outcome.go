package lifecycle

import (
	"context"
	"fmt"
	"slices"

	"github.com/sexton/sexton/internal/errs"
)

// A stopReason is why a node began dying.
type stopReason uint8

const (
	ended    stopReason = iota // its work finished or something in it failed; also while it runs
	killed                     // by Kill, or with an owner
	canceled                   // by its context
	expired                    // by its context's deadline
)

// maxErrors is how many later causes, and how many errors of cleanups, are kept.
const maxErrors = 32

// An outcome is why a node is stopping, and what has gone wrong in it so far. Its
// slices are only appended to or replaced, so a copy can be read without the lock.
type outcome struct {
	reason           stopReason
	overLimit        bool // a Fatal has been kept beyond maxErrors
	dropped          int32
	causes, cleanups []error
	cleanEnd         error // what Work returned on being stopped, which may say how far it got
}

// isFatal runs the methods of err, so it is called before mu is taken.
func isFatal(err error) bool { return err != nil && errs.HasAnywhere(errs.Fatal, err) }

func (o *outcome) addCause(path string, err error, fatal bool) {
	if o.reason == expired && err == context.DeadlineExceeded { //nolint:errorlint // a wrapped one has more to say
		return
	}
	// Work often returns the very failure of a child that it was reading from.
	if f, ok := err.(*errs.Failure); ok && slices.Contains(o.causes, error(f)) { //nolint:errorlint // as above
		return
	}
	o.add(&o.causes, 1+maxErrors, withPath(path, err), fatal)
}

func (o *outcome) addFirstCause(path string, err error, fatal bool) {
	if o.reason == expired {
		o.addCause(path, err, fatal)
		return
	}
	later := o.causes
	o.causes = []error{withPath(path, err)}
	for _, err := range later {
		if err != o.causes[0] { //nolint:errorlint // withPath returns pointers
			o.causes = append(o.causes, err)
		}
	}
}

// add appends to a list that is not full. One Fatal is kept even then, since a
// supervisor must act on it.
func (o *outcome) add(list *[]error, limit int, err error, fatal bool) {
	if len(*list) >= limit {
		if !fatal || o.overLimit {
			o.dropped++
			return
		}
		o.overLimit = true
	}
	*list = append(*list, err)
}

func (o *outcome) failed() bool   { return len(o.causes)+len(o.cleanups) > 0 }
func (o *outcome) hasError() bool { return o.failed() || o.reason == expired }

// err returns what Wait would. It may call the errors' methods.
func (o *outcome) err() error {
	all := slices.Concat(o.causes, o.cleanups)
	switch {
	case !o.hasError():
		return nil
	case len(all) == 0:
		return context.DeadlineExceeded
	case o.reason == expired && !errs.Is(all[0], context.DeadlineExceeded):
		all = slices.Insert(all, 0, context.DeadlineExceeded)
	}
	return &errs.Failure{Errs: all, Dropped: int(o.dropped)}
}

// Interrupted reports whether n began dying because it was told to, and not
// because something in it failed or ended.
func (n *Node) Interrupted() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.outcome.reason != ended
}

// Failure returns what has gone wrong so far. The first cause is not final while
// it is that of a child whose Wait has yet to return.
func (n *Node) Failure() (err error, final bool) {
	n.mu.Lock()
	outcome, first := n.outcome, n.firstFailedChild
	n.mu.Unlock()
	if first == nil {
		return outcome.err(), true
	}
	if first.node != nil {
		err, _ = first.node.Failure()
	}
	return err, false
}

// A pathError is an error with the path of the worker it came from.
type pathError struct {
	path string
	err  error
}

func (e *pathError) Error() string {
	if e.path == "" {
		return fmt.Sprint(e.err)
	}
	return fmt.Sprintf("%s: %v", e.path, e.err)
}

func (e *pathError) Unwrap() error { return e.err }

// withPath adds a path to an error that does not start with one.
func withPath(path string, err error) error {
	if f, ok := err.(*errs.Failure); ok { //nolint:errorlint // a wrapped one has its own prefix
		return f
	}
	return &pathError{path, err}
}

// WithPath prefixes err with the path of s. Unlike fmt.Errorf it leaves Error, which may
// block, to whoever wants the text.
func (s *Scope) WithPath(err error) error { return &pathError{s.path, err} }
