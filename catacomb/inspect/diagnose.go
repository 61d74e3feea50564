package inspect

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/sexton/sexton/internal/lifecycle"
)

// A shutdown or a wait counts as a problem after these times, when it is also logged.
const (
	slowStop = 5 * time.Second
	longWait = 10 * time.Second
)

// A severity is how much attention something needs.
type severity uint8

const (
	healthy  severity = iota
	notice            // may be healthy, like a standby
	warning           // failing, and trying again
	critical          // will not recover by itself
)

// String returns the severity's class in the style sheet.
func (s severity) String() string { return [...]string{"ok", "notice", "warning", "critical"}[s] }

// A problemKind is what is wrong with a worker. The most urgent come first.
type problemKind uint8

const (
	noProblem problemKind = iota
	dead
	stuck
	failed
	unresponsive
	missingInput
	backingOff
	failing
	recovering
	waiting
)

func (k problemKind) String() string {
	return [...]string{
		dead:         "dead",
		stuck:        "stuck stopping",
		failed:       "failed",
		unresponsive: "not answering",
		missingInput: "missing an input",
		backingOff:   "backing off",
		failing:      "failing",
		recovering:   "recovering",
		waiting:      "waiting",
	}[k]
}

func (k problemKind) severity() severity {
	switch {
	case k == noProblem:
		return healthy
	case k <= missingInput:
		return critical
	case k <= failing:
		return warning
	}
	return notice
}

// diagnose sets each node's problem. Only root causes have one: a worker that merely
// waits for a broken input or child does not.
func (t *tree) diagnose() {
	for _, n := range t.stuck(slowStop) {
		n.kind = stuck
	}
	for _, n := range slices.Backward(t.nodes) {
		if n.kind == noProblem {
			n.kind = t.problemOf(n)
		}
		n.worst = max(n.worst, n.kind.severity())
		if n.owner != nil {
			n.owner.worst = max(n.owner.worst, n.worst)
			n.owner.problemsBelow += n.problemsBelow
			if n.kind != noProblem {
				n.owner.problemsBelow++
			}
		}
	}
}

// problemOf is called after all that n owns has been diagnosed.
func (t *tree) problemOf(n *node) problemKind {
	starts, failures := detail[int](n, lifecycle.DetailStarts), detail[int](n, lifecycle.DetailFailures)
	// A restarted worker keeps its last error after it has recovered.
	hasError := n.Error != "" && (failures > 0 || starts == 0)
	idle := n.State == lifecycle.StateWaiting || n.State == lifecycle.StateStarting || n.State == lifecycle.StateResting
	longIdle := idle && t.age(n.Since) >= longWait
	switch {
	case n.State == lifecycle.StateDead && (n.owner == nil || n.Error != ""):
		return dead
	case n.State == lifecycle.StateFailed:
		return failed
	case n.Details[lifecycle.DetailNoAnswer] != nil:
		return unresponsive
	case n.State == lifecycle.StateBackingOff, n.Error != "" && !detail[time.Time](n, lifecycle.DetailNextStart).IsZero():
		return backingOff
	case n.State == lifecycle.StateWaiting && len(n.absent(n.required())) > 0:
		return missingInput
	case n.State == lifecycle.StateStopped, len(n.waitsOn) > 0:
		return noProblem
	case n.State == lifecycle.StateRunning && failures > 0 && starts > 1: // not a counter of the program's own
		return recovering
	case n.State == lifecycle.StateResting, longIdle && failures <= 1: // such as a leader that is now the standby
	case hasError && !slices.ContainsFunc(n.children, n.wrapsErrorOf):
		return failing
	}
	if t.age(detail[time.Time](n, lifecycle.DetailWaitingSince)) >= longWait || longIdle && n.problemsBelow == 0 {
		return waiting
	}
	return noProblem
}

// wrapsErrorOf reports whether n's error only wraps its child's.
func (n *node) wrapsErrorOf(child *node) bool {
	return child.Error != "" && strings.HasSuffix(n.Error, child.Error)
}

// stuck returns the innermost workers that have been stopping for longer than limit.
func (t *tree) stuck(limit time.Duration) []*node {
	var found []*node
	covered := make([]bool, len(t.nodes))
	for _, n := range slices.Backward(t.nodes) {
		if !covered[n.id] && t.age(n.toldToStop()) > limit {
			found, covered[n.id] = append(found, n), true
		}
		if covered[n.id] && n.owner != nil {
			covered[n.owner.id] = true
		}
	}
	slices.Reverse(found)
	return found
}

// toldToStop returns when n was told to stop, or zero if it has not been.
func (n *node) toldToStop() time.Time {
	if n.State != lifecycle.StateDying && n.State != lifecycle.StateStopping || detail[int](n, lifecycle.DetailStopsAfter) > 0 {
		return time.Time{}
	}
	return cmp.Or(detail[time.Time](n, lifecycle.DetailStopTurn), n.Since)
}

// problemSince returns when n's problem began, or zero if that is unknown.
func (n *node) problemSince() time.Time {
	since := detail[time.Time](n, lifecycle.DetailWaitingSince)
	switch {
	case n.kind == stuck:
		return n.toldToStop()
	case n.kind == unresponsive, n.kind == waiting && !since.IsZero():
		return since
	case n.State == lifecycle.StateRunning && n.kind != recovering:
		return since // n.Since is when it started
	}
	return n.Since
}

// reason says what is wrong with n.
func (n *node) reason() string {
	switch n.kind {
	case unresponsive:
		return plainText(n.Details[lifecycle.DetailNoAnswer])
	case missingInput:
		return "needs " + strings.Join(n.absent(n.required()), ", ") + ", which is not installed"
	case stuck, waiting:
		if n.Status != "" {
			return n.Status
		}
		if n.kind == waiting && n.State == lifecycle.StateStarting {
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
