//go:build !lockorder_off

package lockorder

import (
	"slices"
	"time"

	"github.com/sexton/sexton/internal/lockcheck"
	"github.com/sexton/sexton/internal/lockcheck/hook"
)

func init() { hook.Locks = lockcheck.GroupChecker{} }

func newViolation(r *lockcheck.Report) Violation {
	return Violation{Kind(r.Kind), slices.Clone(r.Locks), slices.Clone(r.Workers), time.Unix(0, r.Time), r.Details}
}

type details = lockcheck.Details

func (v Violation) text() string {
	r := lockcheck.Report{Kind: lockcheck.Kind(v.Kind), Locks: v.Locks, Details: v.details}
	if !v.Time.IsZero() {
		r.Time = v.Time.UnixNano()
	}
	return r.Text()
}

// SetHandler sets the function that is told of each violation, and returns one
// that restores the previous handler. With nil, the default, violations are
// logged through [log/slog.Default], once for each set of call sites; a LongWait or
// Stuck that recurs is logged again.
//
// The handler runs on the offending goroutine, under its locks, before it
// blocks; for [LongWait] and [Stuck], on a goroutine of its own. It may run on
// several at once. If it panics the lock is left untaken, and the goroutine's
// deferred unlocks can end a [Deadlock]. Nothing can recover a panic on a LongWait
// or a Stuck.
func SetHandler(h func(Violation)) (restore func()) {
	if h == nil {
		return lockcheck.SetHandler(nil)
	}
	return lockcheck.SetHandler(func(r *lockcheck.Report) { h(newViolation(r)) })
}

// Violations returns the first 10,000 violations, oldest first, whatever the
// handler. If the first [Deadlock] comes after those, it takes the last place.
// Violations never waits for a checked lock or for a handler.
//
// It is a history: a Deadlock stays in it even if a handler has broken the cycle
// by panicking.
func Violations() []Violation {
	var all []Violation
	for _, r := range lockcheck.CurrentScope().Reports() {
		all = append(all, newViolation(r))
	}
	return all
}

// SetLongWait sets how long a goroutine may wait for a mutex before that is a
// [LongWait], and returns a function that restores the previous limit. Zero
// means the default of 30 seconds, and a negative limit turns the check off.
// The limit is in real time, even in a [testing/synctest] bubble. Waits that
// have begun keep the limit that they began with.
func SetLongWait(d time.Duration) (restore func()) {
	old := lockcheck.LongWaitLimit.Swap(int64(d))
	return func() { lockcheck.LongWaitLimit.Store(old) }
}
