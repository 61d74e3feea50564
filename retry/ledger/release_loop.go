package ledger

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sexton/sexton/internal/backoff"
	"github.com/sexton/sexton/internal/errs"
	"github.com/sexton/sexton/internal/lifecycle"
)

// A release is the background work of deleting one owner's resources, or its retired
// ones, in repeated passes. Its durable state is all in the record, so any replica can
// run it too.
//
// It is in Ledger.writes while it has something to store before it can go on, in
// Ledger.passes while it waits for its next pass, and in neither during a step.
type release struct {
	// Guarded by Ledger.mu.
	status
	queue            *dueQueue
	index            int        // in queue
	notBefore        time.Time  // the end of a retry.After
	hurried          bool       // the record has changed since the last step began
	tombstoned       bool       // the owner is known to be released
	retiring         bool       // or known to live on
	tombstonePending bool       // Release was called, but its tombstone may be missing
	polled           bool       // a caller has left without the result
	unrecorded       []Resource // listed, but not yet in the record
	lastErr          error      // whose text is status.failure
	waits            []*lifecycle.Wait
	done             chan struct{} // closed once err is set; nil until somebody waits
	err              error
	passes           int // written only by its steps, which read it freely

	// Only its steps use these.
	before      []checkpoint // from the record as last read
	failures    backoff.Tracker
	pace        pace
	listChecked bool // it need not compare shared listings with its own
	listsAlone  bool
}

// startRelease returns owner's release, starting it if necessary, and calls update on
// it with l.mu held. The owner's record is nil if it is not known.
func (l *Ledger) startRelease(owner string, rec *record, update func(*release)) *release {
	l.mu.Lock()
	defer l.mu.Unlock()
	r, at := l.releases[owner], time.Now()
	if r == nil {
		r = &release{status: status{owner: owner, since: at}}
		l.releases[owner] = r
		if rec != nil && rec.deleting() {
			r.before, r.since = rec.checkpoints(), rec.deletingSince(at)
			r.tombstoned, r.retiring = rec.released(), !rec.released()
			l.passes.add(r, at)
		} else {
			l.writes.add(r, at)
		}
		notify(l.changed)
	}
	if rec != nil && rec.deleting() {
		delete(l.finished, owner)
	}
	if rec != nil && rec.released() && !r.tombstoned {
		r.tombstoned, r.retiring, r.since = true, false, at
		l.hurry(r)
	}
	update(r)
	return r
}

// hurry has r read its record, which has changed, and make a pass as soon as the
// provider allows. It is called with l.mu held.
func (l *Ledger) hurry(r *release) {
	if r.hurried = true; r.queue != nil {
		l.writes.add(r, time.Now())
	}
}

// addListed gives r resources to record. It is called with l.mu held.
func (r *release) addListed(found []Resource) {
	for _, res := range found {
		if !slices.Contains(r.unrecorded, res) {
			r.unrecorded = append(r.unrecorded, res)
		}
	}
}

// tombstonePending reports whether a Release of owner in this process timed out
// before writing the tombstone, which is still to be written.
func (l *Ledger) tombstonePending(owner string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	r := l.releases[owner]
	return r != nil && r.tombstonePending
}

// writeLoop runs the steps that use only the store. They have a queue of their own, so
// that a slow provider cannot keep a tombstone from being written.
func (l *Ledger) writeLoop(ctx context.Context) {
	for ctx.Err() == nil {
		l.runSteps(ctx, l.writes, l.awaitDue(ctx, l.writes), func(ctx context.Context, r *release) {
			p := l.newPass(r)
			if rec, b := p.readRecord(ctx); rec == nil {
				l.endStep(ctx, r, b, l.writes)
				return
			}
			l.mu.Lock()
			defer l.mu.Unlock()
			r.activity = ""
			l.schedule(r, l.passes, time.Now())
		})
	}
}

func (l *Ledger) runPass(ctx context.Context, r *release, shared []*listResult) {
	l.endStep(ctx, r, l.newPass(r).run(ctx, shared), l.passes)
}

// schedule queues r's next step. It is called with l.mu held.
func (l *Ledger) schedule(r *release, q *dueQueue, next time.Time) {
	switch {
	case r.hurried:
		l.writes.add(r, time.Now())
	case q == l.passes:
		q.add(r, later(next, r.notBefore))
	default:
		q.add(r, next)
	}
}

// endStep ends r if nothing blocks it, and otherwise reports what does and puts r in q.
func (l *Ledger) endStep(ctx context.Context, r *release, b *blocker, q *dueQueue) {
	switch {
	case ctx.Err() != nil:
		return
	case b == nil:
		l.endRelease(ctx, r, nil)
		return
	case b.final:
		l.endRelease(ctx, r, b.err)
		return
	}
	delay, failure := max(b.delay(now()), b.floor), ""
	if b.err != nil {
		delay, failure = l.retryDelay(ctx, &r.failures, b.err, max(b.floor, errs.LongestDelay(b.err))), errs.Text(b.err)
	} else {
		r.failures.Reset()
	}

	at := time.Now()
	l.mu.Lock()
	if b.why != r.why || b.err != nil {
		notify(l.changed)
	}
	r.passes++
	r.lastErr, r.notBefore = b.err, later(r.notBefore, at.Add(b.floor))
	r.wait(b.why, failure, at)
	l.schedule(r, q, at.Add(delay))
	waits, next, reason := slices.Clone(r.waits), r.next, r.text(at)
	l.mu.Unlock()
	for _, w := range waits {
		w.Set(l.waitText(r.owner, reason))
		w.SetNext(next)
	}
}

func (l *Ledger) waitText(owner, reason string) string {
	return fmt.Sprintf("waiting for ledger %q to release %q: %s", l.cfg.ID, owner, reason)
}

// endRelease ends r with err, unless r has been given more work since its last step began.
func (l *Ledger) endRelease(ctx context.Context, r *release, err error) {
	unusable := isRecordError(err)
	if unusable {
		l.warn(ctx, "cannot release", "owner", r.owner, "error", err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if r.hurried || !unusable && (r.tombstonePending || len(r.unrecorded) > 0) {
		l.writes.add(r, time.Now())
		return
	}
	if err == nil && r.passes > 0 {
		l.released++
	}
	if err != nil {
		delete(l.finished, r.owner)
	} else if r.polled {
		l.finished[r.owner] = finishedRelease{at: time.Now(), listed: r.passes > 0}
	}
	if delete(l.releases, r.owner); len(l.releases) == 0 {
		l.releases = make(map[string]*release) // a map never shrinks
		l.listsDiffer.Store(false)
		l.index.Store(nil)
	}
	if r.err = err; r.done != nil {
		close(r.done)
	}
	notify(l.changed)
}
