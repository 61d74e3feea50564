package inspect

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/lifecycle"
	"github.com/sexton/sexton/lockorder"
)

// Live returns a handler for a liveness probe. It answers 503 for what only a restart of
// the program will fix:
//
//   - root is dead;
//   - a worker has been dying for longer than stuck;
//   - root's own Report method has been blocked for longer than stuck;
//   - package lockorder has found a [lockorder.Deadlock], even one that a
//     panicking handler has since broken.
//
// Otherwise it answers 200: a worker that is backing off, has failed for good
// or is on standby does not fail the probe. If stuck is not positive there is
// no limit, as for [catacomb.Await].
//
// The body gives the reasons. It names workers, but quotes no error or status.
func Live(root catacomb.Reporter, stuck time.Duration) http.Handler {
	if lifecycle.IsNil(root) {
		return noRoot("Live")
	}
	s := &source{root: root}
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		snap := s.fetch()
		reasons := livenessFailures(snap, lockorder.Violations(), stuck, time.Now())
		setHeaders(w, textType)
		switch {
		case len(reasons) > 0:
			w.WriteHeader(http.StatusServiceUnavailable)
			fmt.Fprintln(w, strings.Join(reasons, "\n"))
		case snap.err != nil:
			fmt.Fprintf(w, "ok, but %s gave no report\n", lifecycle.Printable(snap.report.Name))
		default:
			fmt.Fprintln(w, "ok")
		}
	})
}

// maxReasons is how many stuck workers the probe names.
const maxReasons = 10

func livenessFailures(snap snapshot, violations []lockorder.Violation, limit time.Duration, now time.Time) []string {
	var reasons []string
	add := func(format string, args ...any) {
		reasons = append(reasons, lifecycle.Printable(fmt.Sprintf(format, args...)))
	}
	if snap.report.State == lifecycle.StateDead {
		add("%s is dead", snap.report.Name)
	}
	if i := slices.IndexFunc(violations, isDeadlock); i >= 0 {
		add("deadlock: %s", strings.Join(violations[i].Locks, ", "))
	}
	if limit <= 0 {
		return reasons
	}
	if blocked := now.Sub(snap.asked); errors.Is(snap.err, errHung) && blocked > max(limit, rootTimeout) {
		add("%s has been blocked in its Report method for %s", snap.report.Name, formatDuration(blocked))
	}
	t := newTree(&snap.report, snap.at)
	stuckNodes := t.stuck(limit)
	for _, n := range first(stuckNodes, maxReasons) {
		add("%s has been stopping for %s", n.path(), formatDuration(t.age(n.toldToStop())))
	}
	if more := len(stuckNodes) - maxReasons; more > 0 {
		add("and %s more", formatInt(more))
	}
	return reasons
}
