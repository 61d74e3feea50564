package inspect

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/sexton/sexton/internal/lifecycle"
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
	deadlocked
	dead
	stuck
	failed
	unresponsive
	missingInput
	backingOff
	restarting
	failing
	overdue
	recovering
	waiting
)

func (k problemKind) String() string {
	return [...]string{
		deadlocked:   "deadlocked",
		dead:         "dead",
		stuck:        "stuck stopping",
		failed:       "failed",
		unresponsive: "not answering",
		missingInput: "missing an input",
		backingOff:   "backing off",
		restarting:   "restarting",
		failing:      "failing",
		overdue:      "waiting",
		recovering:   "recovering",
		waiting:      "waiting",
	}[k]
}

// headline is String for where no colour tells an overdue wait from another.
func (k problemKind) headline() string {
	if k == overdue {
		return "waiting too long"
	}
	return k.String()
}

func (k problemKind) severity() severity {
	switch {
	case k == noProblem:
		return healthy
	case k <= missingInput:
		return critical
	case k <= overdue:
		return warning
	}
	return notice
}

// diagnose sets each node's problem. Only root causes have one: a worker that merely
// waits for a broken input or child does not.
func (t *tree) diagnose(locks lockState) {
	for _, n := range t.stuck(lifecycle.SlowStop) {
		n.kind = stuck
	}
	t.markHung(locks)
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
	longIdle := idle && t.age(n.Since) >= lifecycle.LongWait
	late := detail[bool](n, lifecycle.DetailOverdue)
	switch {
	case n.State == lifecycle.StateDead && (n.owner == nil || n.Error != ""):
		return dead
	case n.State == lifecycle.StateFailed:
		return failed
	case n.Details[lifecycle.DetailNoAnswer] != nil:
		return unresponsive
	case n.isBackingOff():
		return backingOff
	case n.State == lifecycle.StateWaiting && len(n.absent(n.required())) > 0:
		return missingInput
	case n.State == lifecycle.StateStopped:
		return noProblem
	case n.keepsRestarting():
		return restarting
	case len(n.waitsOn) > 0:
		return noProblem
	case n.State == lifecycle.StateRunning && n.recentFailures() > 0 && !late:
		return recovering
	case n.State == lifecycle.StateResting, longIdle && failures <= 1: // such as a leader that is now the standby
	case hasError && !slices.ContainsFunc(n.children, n.wrapsErrorOf):
		return failing
	}
	switch {
	case late:
		return overdue
	case longIdle || t.age(detail[time.Time](n, lifecycle.DetailWaitingSince)) >= lifecycle.LongWait:
		return waiting
	}
	return noProblem
}

// isBackingOff is also true of a watcher between connections, whose state stays "running".
func (n *node) isBackingOff() bool {
	return n.State == lifecycle.StateBackingOff || n.Error != "" && !detail[time.Time](n, lifecycle.DetailNextStart).IsZero()
}

// recentFailures returns how many times in a row n has failed, if it has been started
// again and has not recovered. Without the starts, "failures" is a program's own counter.
func (n *node) recentFailures() int {
	if detail[int](n, lifecycle.DetailStarts) <= 1 {
		return 0
	}
	return detail[int](n, lifecycle.DetailFailures)
}

// keepsRestarting goes by the time too, since "restarts" may be a program's own counter.
func (n *node) keepsRestarting() bool {
	return detail[int](n, lifecycle.DetailRestarts) > 0 && !detail[time.Time](n, lifecycle.DetailRestartingSince).IsZero()
}

// wrapsErrorOf reports whether n's error only wraps its child's.
func (n *node) wrapsErrorOf(child *node) bool {
	return child.Error != "" && strings.HasSuffix(n.Error, child.Error)
}

// problemSince returns when n's problem began, or zero if that is unknown.
func (n *node) problemSince() time.Time {
	waitingSince := detail[time.Time](n, lifecycle.DetailWaitingSince)
	switch n.kind {
	case deadlocked:
		return n.hang.since
	case stuck:
		return n.toldToStop()
	case unresponsive:
		return waitingSince
	case waiting, overdue:
		if !waitingSince.IsZero() {
			return waitingSince
		}
	case failed, backingOff, restarting, failing:
		// The whole outage, and not its latest backoff.
		failing, restarting := detail[time.Time](n, lifecycle.DetailFailingSince), detail[time.Time](n, lifecycle.DetailRestartingSince)
		if since := cmp.Or(failing, restarting); !since.IsZero() {
			if !restarting.IsZero() && restarting.Before(since) {
				return restarting
			}
			return since
		}
	}
	if n.State == lifecycle.StateRunning && n.kind != recovering {
		return waitingSince // n.Since is when it started
	}
	return n.Since
}

// reason says what is wrong with n.
func (n *node) reason() string {
	switch n.kind {
	case deadlocked:
		return n.hang.reason
	case unresponsive:
		return detail[string](n, lifecycle.DetailNoAnswer)
	case missingInput:
		return "needs " + strings.Join(n.absent(n.required()), ", ") + ", which is not installed"
	case restarting:
		return n.withoutOwnPath(cmp.Or(detail[string](n, lifecycle.DetailRestartCause), n.Error))
	case backingOff, recovering:
		return n.withoutOwnPath(cmp.Or(n.Error, detail[string](n, lifecycle.DetailRestartCause)))
	case stuck, waiting, overdue:
		if n.Status != "" {
			return n.Status
		}
		if n.kind != stuck && n.State == lifecycle.StateStarting {
			return "its Start has not returned"
		}
	}
	return n.withoutOwnPath(n.Error)
}

// withoutOwnPath returns the text of an error without n's path, which is shown anyway.
func (n *node) withoutOwnPath(err string) string {
	tail := n.Name + ": "
	if n.owner != nil {
		tail = n.owner.Name + "/" + tail
	}
	before, after, ok := strings.Cut(err, tail)
	if ok && after != "" && (before == "" || strings.HasSuffix(before, "/") && !strings.Contains(before, " ")) {
		return after
	}
	return err
}
