package ledger

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sexton/sexton/internal/core"
	"github.com/sexton/sexton/internal/pause"
	"github.com/sexton/sexton/retry"
)

// Release deletes everything of owner's, for good: an owner is never used again.
// It needs no record of the owner, since it also deletes whatever is listed.
//
// It returns nil once every kind has stayed unlisted for its Settle, every create
// has settled, and each Delete of the last pass has returned nil or
// [ErrNotFound]. Failures of List and Delete are retried without end, and show in
// the report and the log. If the store refuses the first write, Release returns
// that error, and must be called again.
//
// If ctx ends first, Release returns an error that wraps ctx's and says what it was
// waiting for. Deletion goes on regardless, even after a restart, and calling
// Release again does not start the wait again. So a reconcile loop can call it
// with a short context each time around, until it returns nil. After that, each
// call lists once more, and deletes whatever has turned up.
func (l *Ledger) Release(ctx context.Context, owner string) error {
	err := l.call(ctx, func(ctx context.Context) error {
		if owner == "" {
			return errEmptyOwner
		}
		for {
			if err := l.release(ctx, owner); !errors.Is(err, errNoTombstone) {
				return err
			}
		}
	})
	if err != nil {
		return fmt.Errorf("ledger %q: release %q: %w", l.cfg.ID, owner, err)
	}
	return nil
}

// errNoTombstone ends a release whose tombstone did not land, or was lost with
// the store. Only a caller of Release may write it again.
var errNoTombstone = errors.New("no tombstone")

func (l *Ledger) release(ctx context.Context, owner string) error {
	rec, err := l.file(l.releaseGate, owner).update(ctx, func(rec *record) { rec.release(now()) })
	if isRecordError(err) {
		return err
	}
	if err != nil {
		// The tombstone may have landed. If time merely ran out it is written
		// anyway, since callers take that error to mean that deletion goes on.
		late := ctx.Err() != nil || errors.Is(err, context.DeadlineExceeded)
		l.pursue(owner, func(r *release) { r.unwritten = r.unwritten || late })
		return err
	}
	var found []Resource
	if rec.finished() && !l.pursuing(owner) {
		if found = l.lookAgain(ctx, rec); len(found) == 0 {
			return nil
		}
	}
	r := l.pursue(owner, func(r *release) { r.sighted = append(r.sighted, found...) })
	defer core.ShowWait(ctx, fmt.Sprintf("waiting for ledger %q to release %q", l.cfg.ID, owner))()
	select {
	case <-r.done:
		return r.err
	case <-ctx.Done():
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return &unfinishedError{&retry.Error{
		What: "deletion", Attempts: r.passes, Elapsed: time.Since(rec.Released),
		Reason: wait{why: r.reason(time.Now()), failure: r.failure}.text(), Last: r.failure, Cause: ctx.Err(),
	}}
}

// An unfinishedError rewords a retry.Error, which would say that it gave up.
type unfinishedError struct{ err *retry.Error }

func (e *unfinishedError) Unwrap() error { return e.err }

func (e *unfinishedError) Error() string {
	return fmt.Sprintf("not finished after %v (%v): %s", e.err.Elapsed.Round(time.Millisecond), e.err.Cause, e.err.Reason)
}

// lookAgain lists for an owner whose release has finished, in case the caller is
// back because something turned up. That release stands if there is no prompt
// answer; the sweep will look later.
func (l *Ledger) lookAgain(ctx context.Context, rec *record) []Resource {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	_, found := listingsOf(rec, l.listKinds(ctx, string(rec.Owner)))
	return found
}

// A release is the background work of deleting one owner's resources. It makes
// passes until one of them finishes it. All that matters is in the record, so
// any replica can do the same, or take over.
type release struct {
	owner string
	file  *file
	since time.Time
	wake  chan struct{} // the record has changed: make a pass now
	done  chan struct{} // closed once err is set
	err   error

	// Guarded by Ledger.mu.
	unwritten bool       // Release was called, but its tombstone may be missing
	sighted   []Resource // listed, but not yet in the record
	passes    int
	why       string // what the last pass left it waiting for
	failure   error  // that pass's failure
	doing     string // the call that it is making now
	doingFrom time.Time
}

// pursue returns owner's release, starting it if need be. It calls tell, if that
// is not nil, under the lock.
func (l *Ledger) pursue(owner string, tell func(*release)) *release {
	l.mu.Lock()
	defer l.mu.Unlock()
	r := l.releases[owner]
	if r == nil {
		r = &release{owner: owner, file: l.file(l.releaseGate, owner), since: time.Now(), wake: make(chan struct{}, 1), done: make(chan struct{})}
		// If the ledger is dying, the callers' contexts end instead of r.
		if l.spawnLocked(func(ctx context.Context) { l.drive(ctx, r) }) {
			l.releases[owner] = r
			poke(l.changed)
		}
	}
	if tell != nil {
		tell(r)
	}
	return r
}

func (l *Ledger) pursuing(owner string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.releases[owner] != nil
}

func (l *Ledger) drive(ctx context.Context, r *release) {
	for failures := 0; ctx.Err() == nil; {
		h := l.pass(ctx, r)
		switch {
		case ctx.Err() != nil:
			return
		case h == nil:
			if l.retire(ctx, r, nil) {
				return
			}
		case h.final:
			if l.retire(ctx, r, h.err) {
				return
			}
		case h.err != nil:
			failures++
			l.rest(ctx, r, h, l.backoff(failures, h.err))
		default:
			failures = 0
			l.rest(ctx, r, h, h.delay(now()))
		}
	}
}

// rest shows what holds r up, and waits for d or for news.
func (l *Ledger) rest(ctx context.Context, r *release, h *hold, d time.Duration) {
	l.mu.Lock()
	if h.why != r.why || h.err != nil {
		poke(l.changed)
	}
	r.passes++
	r.why, r.failure, r.doing = h.why, h.err, ""
	l.mu.Unlock()
	select {
	case <-pause.After(d):
	case <-r.wake:
	case <-ctx.Done():
	}
}

// retire ends r with err, unless news has come in since its last pass began.
func (l *Ledger) retire(ctx context.Context, r *release, err error) bool {
	unusable := isRecordError(err)
	if unusable {
		l.warn(ctx, "cannot release", "owner", r.owner, "error", err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	select {
	case <-r.wake:
		return false
	default:
	}
	if !unusable && (r.unwritten || len(r.sighted) > 0) {
		return false
	}
	if err == nil {
		l.released++
	}
	delete(l.releases, r.owner)
	r.err = err
	close(r.done)
	poke(l.changed)
	return true
}
