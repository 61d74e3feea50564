package inspect

import (
	"errors"
	"net/http"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/lifecycle"
)

// Live returns a handler for a liveness probe. It answers 503 for what only a restart of
// the program will fix:
//
//   - root is dead;
//   - a worker has been stopping for longer than stuck, not counting the time
//     that its dependents, or the workers inside it, took to stop in turn;
//   - root's own Report method has been blocked for longer than stuck;
//   - package lockorder has found a deadlock, and it has not been broken;
//   - it has found a worker Stuck, which can never wake;
//   - a wait for a lockorder mutex has passed the limit of lockorder.SetLongWait, and the
//     holder has exited or is the waiter itself.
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
		ok := "ok"
		if snap.err != nil {
			ok = "ok, but " + snap.report.Name + " gave no report"
		}
		livenessFailures(snap, readLocks(), stuck, time.Now()).write(w, ok)
	})
}

func livenessFailures(snap snapshot, locks lockState, limit time.Duration, now time.Time) (f failures) {
	if snap.report.State == lifecycle.StateDead {
		f.add("%s is dead", snap.report.Name)
	}
	for _, v := range locks.violations {
		if v.needsRestart() {
			f.add("%s", v.describe())
		}
	}
	for _, w := range locks.hung {
		f.add("%s", w.Text)
	}
	if limit <= 0 {
		return f
	}
	if blocked := now.Sub(snap.asked); errors.Is(snap.err, errHung) && blocked > max(limit, rootTimeout) {
		f.add("%s has been blocked in its Report method for %s", snap.report.Name, formatDuration(blocked))
	}
	if now.Sub(snap.at) > max(limit, time.Minute) {
		return f // the report is from a slow call for an earlier probe, and may be long out of date
	}
	t := snap.tree()
	for _, n := range t.stuck(limit) {
		f.add("%s has been stopping for %s", n.path(), formatDuration(t.age(n.toldToStop())))
	}
	return f
}
