package inspect

import (
	"slices"
	"strings"
	"time"

	"github.com/sexton/sexton/internal/core"
)

// A shutdown or a wait is a problem once it has lasted as long as it takes to
// be logged.
const (
	slowStop = 5 * time.Second
	longWait = 10 * time.Second
)

// A severity is how much attention something needs.
type severity uint8

const (
	fine     severity = iota
	notice            // may be just as it should be, like a standby
	warning           // failing, and trying again
	critical          // will not mend by itself
)

// String returns the severity's class in the style sheet.
func (s severity) String() string { return [...]string{"ok", "notice", "warning", "critical"}[s] }

// A trouble is a kind of problem. The most urgent come first.
type trouble uint8

const (
	untroubled trouble = iota
	dead
	stuck
	failed
	silent
	missingInput
	backingOff
	failing
	recovering
	waiting
)

func (k trouble) String() string {
	return [...]string{
		dead:         "dead",
		stuck:        "stuck stopping",
		failed:       "failed",
		silent:       "not answering",
		missingInput: "missing an input",
		backingOff:   "backing off",
		failing:      "failing",
		recovering:   "recovering",
		waiting:      "waiting",
	}[k]
}

func (k trouble) severity() severity {
	switch {
	case k == untroubled:
		return fine
	case k <= missingInput:
		return critical
	case k <= failing:
		return warning
	}
	return notice
}

// diagnose gives each node its trouble. Only causes have one: a worker that
// merely waits for a troubled input or child does not.
func (t *tree) diagnose() {
	for _, n := range t.stuck(slowStop) {
		n.trouble = stuck
	}
	for _, n := range slices.Backward(t.nodes) {
		if n.trouble == untroubled {
			n.trouble = t.troubleOf(n)
		}
		n.worst = max(n.worst, n.trouble.severity())
		if n.owner != nil {
			n.owner.worst = max(n.owner.worst, n.worst)
			n.owner.below += n.below
			if n.trouble != untroubled {
				n.owner.below++
			}
		}
	}
}

// troubleOf is called after all that n owns has been diagnosed.
func (t *tree) troubleOf(n *node) trouble {
	starts, failures := detail[int](n, core.DetailStarts), detail[int](n, core.DetailFailures)
	// A worker that is restarted keeps its last error after it has got over it.
	hasError := n.Error != "" && (failures > 0 || starts == 0)
	idle := n.State == stateWaiting || n.State == stateStarting || n.State == stateResting
	longIdle := idle && t.age(n.Since) >= longWait
	switch {
	case n.State == stateDead && (n.owner == nil || n.Error != ""):
		return dead
	case n.State == stateFailed:
		return failed
	case n.Details[core.DetailNoAnswer] != nil:
		return silent
	case n.State == stateBackingOff, n.Error != "" && !detail[time.Time](n, core.DetailNextStart).IsZero():
		return backingOff
	case n.State == stateWaiting && len(n.absent(n.required())) > 0:
		return missingInput
	case n.State == stateStopped, len(n.waitsOn) > 0:
		return untroubled
	case n.State == stateRunning && failures > 0 && starts > 1: // not a counter of the program's own
		return recovering
	case n.State == stateResting, longIdle && failures <= 1: // such as a leader that is now the standby
	case hasError && !slices.ContainsFunc(n.kids, n.repeats):
		return failing
	}
	if t.age(detail[time.Time](n, core.DetailWaitingSince)) >= longWait || longIdle && n.below == 0 {
		return waiting
	}
	return untroubled
}

// repeats reports whether n's error is only its kid's, passed up.
func (n *node) repeats(kid *node) bool {
	return kid.Error != "" && strings.HasSuffix(n.Error, kid.Error)
}

// stuck returns the workers that have been stopping for longer than limit,
// without those that own such a worker.
func (t *tree) stuck(limit time.Duration) []*node {
	var found []*node
	excused := make([]bool, len(t.nodes))
	for _, n := range slices.Backward(t.nodes) {
		if !excused[n.id] && t.age(n.toldToStop()) > limit {
			found, excused[n.id] = append(found, n), true
		}
		if excused[n.id] && n.owner != nil {
			excused[n.owner.id] = true
		}
	}
	slices.Reverse(found)
	return found
}

// toldToStop returns when n was told to stop, or zero if it has not been.
func (n *node) toldToStop() time.Time {
	if n.State == stateDying {
		return n.Since
	}
	if n.State != stateStopping {
		return time.Time{}
	}
	// A manifold is "stopping" from when it begins to wait for its dependents, but
	// its turn comes only after the last of them.
	since := n.Since
	for _, dependent := range n.neededBy {
		switch {
		case dependent.State == stateStopping:
			return time.Time{}
		case (dependent.State == stateWaiting || dependent.State == stateStopped) && dependent.Since.After(since):
			since = dependent.Since
		}
	}
	return since
}

// troubledSince returns when n's trouble began, if that is known.
func (n *node) troubledSince() time.Time {
	since := detail[time.Time](n, core.DetailWaitingSince)
	switch {
	case n.trouble == stuck:
		return n.toldToStop()
	case n.trouble == silent, n.trouble == waiting && !since.IsZero():
		return since
	case n.State == stateRunning && n.trouble != recovering:
		return since // n.Since is when it started
	}
	return n.Since
}

// complaint says what is wrong with n.
func (n *node) complaint() string {
	switch n.trouble {
	case silent:
		return plainText(n.Details[core.DetailNoAnswer])
	case missingInput:
		return "needs " + strings.Join(n.absent(n.required()), ", ") + ", which is not installed"
	case stuck, waiting:
		if n.Status != "" {
			return n.Status
		}
		if n.trouble == waiting && n.State == stateStarting {
			return "its Start has not returned"
		}
	}
	return n.ownError()
}

// ownError returns n's error without n's path, which is shown anyway.
func (n *node) ownError() string {
	tail := n.Name + ": "
	if n.owner != nil {
		tail = n.owner.Name + "/" + tail
	}
	before, after, ok := strings.Cut(n.Error, tail)
	if ok && after != "" && (before == "" || strings.HasSuffix(before, "/") && !strings.Contains(before, " ")) {
		return after
	}
	return n.Error
}
