package errs

import "time"

// HasAnywhere is [Has], but also looks at a catacomb's later errors.
func HasAnywhere(kind Kind, err error) bool {
	has := Has(kind, err)
	eachLater(kind, err, func(later error) { has = has || Has(kind, later) })
	return has
}

// LongestDelay is [Delay], but also looks at a catacomb's later errors.
func LongestDelay(err error) time.Duration {
	delay := Delay(err)
	eachLater(After, err, func(later error) { delay = max(delay, Delay(later)) })
	return delay
}

// eachLater visits the later errors of each [Failure] in err, except where marks of
// the kind are hidden.
func eachLater(kind Kind, err error, visit func(later error)) {
	Walk(err, func(err error, _ bool) bool {
		switch e := err.(type) { //nolint:errorlint // Walk does the unwrapping
		case *PanicError, *StuckError:
			return false
		case *consumed:
			return e.kind != kind && e.kind != all
		case *Failure:
			for _, later := range e.Errs[1:] {
				visit(later)
			}
		}
		return true
	})
}
