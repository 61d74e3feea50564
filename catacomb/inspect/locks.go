package inspect

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/sexton/sexton/internal/lifecycle"
	"github.com/sexton/sexton/internal/lockcheck/hook"
	"github.com/sexton/sexton/lockorder"
)

// A lockState is what the lock checker knows of the whole program.
type lockState struct {
	violations []violation     // oldest first
	hung       []hook.HungWait // past their limit, behind a holder that will not unlock
}

// A violation is one that was found at some time, and may be over.
type violation struct {
	lockorder.Violation
	stands bool // its goroutines are still blocked; only of a Deadlock or a Stuck
}

func readLocks() (s lockState) {
	if hook.Locks == nil {
		return s
	}
	for _, v := range lockorder.Violations() {
		stands := v.Kind == lockorder.Stuck || v.Kind == lockorder.Deadlock && hook.Locks.DeadlockStands(&v)
		s.violations = append(s.violations, violation{v, stands})
	}
	s.hung = hook.Locks.HungWaits()
	return s
}

// needsRestart leaves out a Stuck outside every worker, which may be a harmless leak.
func (v violation) needsRestart() bool {
	return v.stands && (v.Kind == lockorder.Deadlock || len(v.Workers) > 0)
}

// outcome says whether a hang is over. It is empty for other violations.
func (v violation) outcome() string {
	switch {
	case v.stands:
		return "still blocked"
	case v.Kind == lockorder.Deadlock:
		return "since broken"
	}
	return ""
}

// describe names the locks and the workers of a hang.
func (v violation) describe() string {
	name := func(s string) string { return s }
	text := "deadlock"
	if v.Kind == lockorder.Stuck {
		text = "can never wake"
	}
	if len(v.Locks) > 0 {
		text += ": " + joinFirst(v.Locks, maxHeld, name)
	}
	if len(v.Workers) > 0 {
		text += "; in " + joinFirst(v.Workers, maxHeld, name)
	}
	return text
}

// A hang is why a worker is deadlocked.
type hang struct {
	reason string
	since  time.Time
}

// markHung marks the workers that locks will never let go on.
func (t *tree) markHung(locks lockState) {
	mark := func(label string, h hang) {
		samePath := t.index().findWorker(label)
		if len(samePath) == 0 || samePath[0].entry.hung {
			return
		}
		samePath[0].entry.hung = true
		if len(samePath) > 1 {
			h.reason += " (not all the workers with this path need be in it)"
		}
		for _, n := range samePath {
			// One that has started since has only the path of the one that hung.
			if n.isStopping() || n.hasGoroutines() && !n.Since.After(h.since) {
				n.kind, n.hang = deadlocked, &h
			}
		}
	}
	for _, w := range locks.hung {
		mark(w.Worker, hang{w.Text, time.Unix(0, w.Since)})
	}
	for _, v := range slices.Backward(locks.violations) {
		if v.stands {
			h := hang{v.describe(), v.Time}
			for _, label := range v.Workers {
				mark(label, h)
			}
		}
	}
}

// hasGoroutines is false between the runs of a worker that is restarted.
func (n *node) hasGoroutines() bool {
	switch n.State {
	case lifecycle.StateWaiting, lifecycle.StateBackingOff, lifecycle.StateResting, lifecycle.StateFailed, lifecycle.StateStopped:
		return false
	}
	return true
}

// rankViolations puts hangs that stand first, then past deadlocks. Each distinct violation
// comes before any repeat, so that one bug on a thousand locks does not hide another.
func rankViolations(all []violation) []violation {
	type ranked struct {
		violation
		rank int
	}
	list := make([]ranked, len(all))
	seen := make(map[string]int)
	for i, v := range all {
		key := v.Kind.String() + v.outcome()
		for _, lock := range v.Locks {
			// The number in "Mutex#7 (cache.go:42)" tells only instances apart.
			name, rest, _ := strings.Cut(lock, "#")
			key += "\n" + name + strings.TrimLeft(rest, "0123456789")
		}
		list[i] = ranked{v, 4 * seen[key]}
		if !v.stands {
			list[i].rank += 2
		}
		if v.Kind != lockorder.Deadlock {
			list[i].rank++
		}
		seen[key]++
	}
	slices.SortStableFunc(list, func(a, b ranked) int { return cmp.Compare(a.rank, b.rank) })
	for i, r := range list {
		all[i] = r.violation
	}
	return all
}
