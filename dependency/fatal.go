package dependency

import (
	"slices"

	"github.com/sexton/sexton/internal/errs"
	"github.com/sexton/sexton/internal/lifecycle"
)

// isFatal reports whether err has a [Fatal] anywhere, also among a catacomb's later errors.
func isFatal(err error) bool { return err != nil && errs.HasAnywhere(errs.Fatal, err) }

// findFatal returns the first of a catacomb's errors that is [Fatal], or nil.
func findFatal(err error) (found error) {
	errs.Walk(err, func(err error, _ bool) bool {
		_, several := err.(*errs.Failure) //nolint:errorlint // a wrapped one is a single cause
		if found == nil && !several && isFatal(err) {
			found = err
		}
		return found == nil && several
	})
	return found
}

// without returns a catacomb's errors less one that findFatal found among them.
func without(err, found error) error {
	f, several := err.(*errs.Failure) //nolint:errorlint // as in findFatal
	switch {
	case !several && lifecycle.Comparable(found) && err == found: //nolint:errorlint // a wrapped one has more to say
		return nil
	case !several:
		return err
	}
	rest := slices.Clone(f.Errs)
	for i := range rest {
		rest[i] = without(rest[i], found)
	}
	if rest = slices.DeleteFunc(rest, func(err error) bool { return err == nil }); len(rest) == 0 {
		return nil
	}
	return &errs.Failure{Errs: rest, Dropped: f.Dropped}
}

// fail adds err, if there is one, to what the supervisor's Wait returns.
func (s *supervisor) fail(err error) {
	if err != nil {
		s.c.Fail(errs.Join(err, nil)) // joined, so that Fail adds no path and does not drop it as clean
	}
}

// failFatally stops the supervisor, without waiting for the text of err.
func (s *supervisor) failFatally(err error) {
	if err == nil {
		return
	}
	err = errs.ConsumeAll(err)
	s.mu.Lock()
	if s.fatal == nil {
		s.fatal = err
	}
	s.mu.Unlock()
	s.fail(err)
}

// withFatal adds the Fatal error to the result of Wait, if that lacks it: a catacomb
// keeps only so many errors, and in a large shutdown others may have come first.
func (s *supervisor) withFatal(err error) error {
	s.mu.Lock()
	fatal := s.fatal
	s.mu.Unlock()
	if fatal == nil || errs.Is(err, fatal) {
		return err
	}
	return errs.Join(fatal, []error{err})
}
