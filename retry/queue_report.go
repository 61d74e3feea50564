package retry

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/keyqueue"
	"github.com/sexton/sexton/internal/lifecycle"
)

// maxReported is how many keys a report names, of each sort.
const maxReported = 50

// Report describes the queue. Its Details always have these keys:
//
//	queueDepth    int            keys that are waiting for a worker
//	oldestKeyAge  time.Duration  how long the first of those has waited, or 0
//	runningKeys   int            keys that are being handled
//	delayedKeys   int            keys that are waiting for a time, as in a backoff
//	failingKeys   int            keys whose last Handle failed, wherever they are
//
// It has a child for each key that is failing, and for each whose Handle has run for
// ten seconds, with the detail "stack". It names at most 50 that are retried, 50 that
// rest after a [Permanent] error and 50 that have run long. If more are failing, its
// Error says how many.
func (q *Queue[K]) Report() catacomb.Report {
	r := q.c.Report()
	r.Name = q.inert.Name()
	var counts keyqueue.Counts
	var age time.Duration
	if q.inert.Check() == nil {
		var keys []keyReport
		counts, age, keys = q.snapshot()
		addKeyReports(&r, keys, counts.Failing)
	}
	lifecycle.SetDetail(&r.Details, "queueDepth", counts.Ready)
	lifecycle.SetDetail(&r.Details, "oldestKeyAge", age)
	lifecycle.SetDetail(&r.Details, "runningKeys", counts.Running)
	lifecycle.SetDetail(&r.Details, "delayedKeys", counts.Delayed)
	lifecycle.SetDetail(&r.Details, "failingKeys", counts.Failing)
	if age >= lifecycle.LongWait {
		r.Status = fmt.Sprintf("keys are waiting for a worker: %d wait, and %d of %d workers are busy", counts.Ready, counts.Running, q.cfg.Workers)
		lifecycle.SetDetail(&r.Details, lifecycle.DetailWaitingSince, time.Now().Add(-age))
	}
	return r
}

// A keyReport is the part of a key's report that needs the queue's lock.
type keyReport struct {
	catacomb.Report
	call *lifecycle.KeyContext // if it is being handled
}

// snapshot takes a time that does not depend on the number of keys.
func (q *Queue[K]) snapshot() (counts keyqueue.Counts, oldest time.Duration, keys []keyReport) {
	q.mu.Lock()
	defer q.mu.Unlock()
	now, counts := q.now(), q.keys.Counts()
	calls := make(map[*keyqueue.Item[K]]*handler[K])
	var slow []*handler[K]
	for _, h := range q.handlers[:q.active] {
		if h.item != nil {
			calls[h.item] = h
			if time.Duration(now-h.began) >= lifecycle.LongWait {
				slow = append(slow, h)
			}
		}
	}
	counts.Running = len(calls) // also once the queue has dropped its keys

	named := make(map[*keyqueue.Item[K]]bool)
	name := func(it *keyqueue.Item[K]) {
		if !named[it] {
			named[it] = true
			keys = append(keys, q.describeKey(now, it, calls[it]))
		}
	}
	slices.SortFunc(slow, func(a, b *handler[K]) int { return cmp.Compare(a.began, b.began) })
	for _, h := range slow[:min(len(slow), maxReported)] {
		name(h.item)
	}
	for _, permanent := range []bool{false, true} {
		left := maxReported
		for f := range q.keys.Failures(permanent) {
			if left--; left < 0 {
				break
			}
			name(f.Item)
		}
	}
	return counts, time.Duration(max(now-q.keys.Oldest(), 0)), keys
}

// describeKey describes a key that is failing, or is being handled by h, or both.
func (q *Queue[K]) describeKey(now keyqueue.Time, it *keyqueue.Item[K], h *handler[K]) (r keyReport) {
	f := it.Failure()
	if f != nil {
		r.Name, r.Error, r.Since = f.Name, cmp.Or(f.Reason, "an error with no text"), q.time(f.At)
		lifecycle.SetDetail(&r.Details, lifecycle.DetailFailures, it.Failures)
		lifecycle.SetDetail(&r.Details, lifecycle.DetailFailingSince, q.time(it.FailingSince))
	}
	switch {
	case h != nil:
		r.call, r.State, r.Since = h.keyContext(), lifecycle.StateRunning, q.time(h.began)
		r.Name = cmp.Or(r.Name, r.call.Name)
		age := time.Duration(now - h.began)
		if age < lifecycle.LongWait {
			break
		}
		r.Status = "its Handle has not returned"
		lifecycle.SetDetail(&r.Details, lifecycle.DetailWaitingSince, r.Since)
		if h.stack != "" {
			lifecycle.SetDetail(&r.Details, lifecycle.DetailStack, h.stack)
		}
		if q.cfg.Timeout > 0 && age-q.cfg.Timeout > deadlineGrace {
			r.Status += ", though its context has timed out"
			lifecycle.SetDetail(&r.Details, lifecycle.DetailOverdue, true)
		}
	case it.State == keyqueue.Ready:
		r.State, r.Status = lifecycle.StateBackingOff, "waiting for a worker"
	case it.Rests():
		r.State, r.Status = lifecycle.StateFailed, "resting until it is added again"
	default:
		r.State = lifecycle.StateBackingOff
		lifecycle.SetDetail(&r.Details, lifecycle.DetailNextStart, q.time(it.At))
	}
	return r
}

// addKeyReports makes the keys children of r, in order of name, and counts the failing
// ones that are not among them.
func addKeyReports(r *catacomb.Report, keys []keyReport, failing int) {
	slices.SortStableFunc(keys, func(a, b keyReport) int { return cmp.Compare(a.Name, b.Name) })
	seen := make(map[string]int)
	for _, key := range keys {
		if seen[key.Name]++; seen[key.Name] > 1 { // different keys can print alike
			key.Name = fmt.Sprintf("%s#%d", key.Name, seen[key.Name])
		}
		if key.call != nil {
			d := key.call.Scope().Describe()
			if key.Status != "" && d.Status != "" {
				key.Status += ": "
			}
			if key.Status += d.Status; !d.NextTry.IsZero() {
				lifecycle.SetDetail(&key.Details, lifecycle.DetailNextTry, d.NextTry)
			}
		}
		if key.Error != "" {
			failing--
		}
		r.Children = append(r.Children, key.Report)
	}
	if failing > 0 && r.Error == "" {
		r.Error = fmt.Sprintf("keys are failing: %d besides those named", failing)
	}
}
