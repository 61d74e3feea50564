package lifecycle

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Keys of Report.Details that mean the same on every worker, so that a reader
// of reports can find what is wrong without knowing who wrote them.
const (
	DetailWaitingSince = "waitingSince"    // time.Time: when the oldest named wait began
	DetailStarts       = "starts"          // int: runs so far
	DetailFailures     = "failures"        // int: failures in a row
	DetailNextStart    = "nextStart"       // time.Time: when a backoff ends
	DetailBlockedOn    = "blockedOn"       // []string: inputs that are not running
	DetailNoAnswer     = "noAnswer"        // string: why the worker's own Report is missing
	DetailStopsAfter   = "stopsAfter"      // int: dependents that must stop before it is told to
	DetailUnblockedAt  = "unblockedAt"     // time.Time: when the last of those stopped
	DetailNextTry      = "nextTry"         // time.Time: when the oldest wait next tries
	DetailOverdue      = "overdue"         // bool: that wait has lasted longer than a healthy one can
	DetailFailingSince = "failingSince"    // time.Time: when the present series of failures began
	DetailStack        = "stack"           // string: of something that has no label of its own, such as a queue's key
	DetailDroppedLines = "droppedLogLines" // int: lines of a root's tree that the handler was too slow for

	// These are present only while a worker keeps restarting, also while it is up.
	DetailRestarts        = "restarts"        // int: how many in the series
	DetailRestartingSince = "restartingSince" // time.Time: when the series began
	DetailRestartCause    = "restartCause"    // string: the cause of the last
)

// The states of a catacomb, a task or a foreign worker, as in Report.State.
const (
	StateInert   = "inert"
	StateRunning = "running"
	StateDying   = "dying"
	StateDead    = "dead"
)

// The further states of any worker that is restarted, as in Report.State.
const (
	StateWaiting    = "waiting"     // for a required input
	StateStarting   = "starting"    // not yet usable
	StateStopping   = "stopping"    // ending, or waiting for its dependents to
	StateBackingOff = "backing off" // until its next start
	StateResting    = "resting"     // idle at its own request
	StateFailed     = "failed"      // no longer retried
	StateStopped    = "stopped"     // for good
)

// SetDetail sets a key of a report's Details, which may be nil.
func SetDetail[T any](details *map[string]any, key string, value T) {
	if *details == nil {
		*details = make(map[string]any)
	}
	(*details)[key] = value
}

// Printable returns s as one line that cannot drive a terminal: control
// characters and invalid bytes appear as Go escapes. The zero-width joiners stay
// where a script or an emoji may need them: after a letter or symbol that is not ASCII.
func Printable(s string) string {
	var b strings.Builder
	for joinable := false; len(s) > 0; {
		r, n := utf8.DecodeRuneInString(s)
		graphic := unicode.IsGraphic(r) && (r != utf8.RuneError || n > 1)
		if graphic || joinable && (r == '\u200c' || r == '\u200d') {
			b.WriteString(s[:n])
		} else {
			quoted := strconv.Quote(s[:n])
			b.WriteString(quoted[1 : len(quoted)-1])
		}
		s, joinable = s[n:], graphic && n > 1
	}
	return b.String()
}
