// Package backoff holds what the packages that take a retry.Backoff share.
package backoff

import (
	"cmp"
	"fmt"
	"time"
)

// Fields is retry.Backoff, which converts to it.
type Fields struct {
	Initial, Max   time.Duration
	Factor, Jitter float64
	ResetAfter     time.Duration
}

// Check returns an error that names the first bad field, as one of name's.
func (b Fields) Check(name string) error {
	switch {
	case b.Initial < 0:
		return Negative(name+".Initial", b.Initial)
	case b.Max < 0:
		return Negative(name+".Max", b.Max)
	case b.ResetAfter < 0:
		return Negative(name+".ResetAfter", b.ResetAfter)
	case b.Max > 0 && b.Initial > b.Max:
		return fmt.Errorf("%s.Max is %v, which is less than Initial, %v", name, b.Max, b.Initial)
	case b.Factor != 0 && !(b.Factor >= 1):
		return fmt.Errorf("%s.Factor is %v: it must be at least 1", name, b.Factor)
	case b.Jitter != -1 && !(b.Jitter >= 0 && b.Jitter <= 1):
		return fmt.Errorf("%s.Jitter is %v: it must be from 0 to 1, or NoJitter", name, b.Jitter)
	}
	return nil
}

// Steady returns how long a run must last for its failures to be forgotten.
func (b Fields) Steady() time.Duration { return cmp.Or(b.ResetAfter, time.Minute) }

// Negative returns an error that names the field, if its value is negative.
func Negative[N ~int | ~int64](field string, value N) error {
	if value < 0 {
		return fmt.Errorf("%s is negative: %v", field, value)
	}
	return nil
}
