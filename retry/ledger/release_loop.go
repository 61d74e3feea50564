package ledger

import (
	"context"
	"time"

	"github.com/sexton/sexton/internal/backoff"
	"github.com/sexton/sexton/internal/pause"
)

// A release is the background work of deleting one owner's resources, in repeated
// passes. Its durable state is all in the record, so any replica can run it too.
type release struct {
	owner    string
	accessor *recordAccessor
	since    time.Time
	wake     chan struct{} // the record has changed: make a pass now
	done     chan struct{} // closed once err is set
	err      error

	// Guarded by Ledger.mu.
	tombstonePending bool       // Release was called, but its tombstone may be missing
	unrecorded       []Resource // listed, but not yet in the record
	passes           int
	why              string // what the last pass left it waiting for
	failure          error  // that pass's failure
	activity         string // the call that it is making now
	activitySince    time.Time
}

// startRelease returns owner's release, starting it if necessary. It calls update on
// the release with l.mu held.
func (l *Ledger) startRelease(owner string, update func(*release)) *release {
	l.mu.Lock()
	defer l.mu.Unlock()
	r := l.releases[owner]
	if r == nil {
		r = &release{owner: owner, accessor: l.newAccessor(l.releaseQueue, owner), since: time.Now(), wake: make(chan struct{}, 1), done: make(chan struct{})}
		// If the ledger is dying, r never ends: its callers' contexts end instead.
		if l.spawn(func(ctx context.Context) { l.runRelease(ctx, r) }) {
			l.releases[owner] = r
			notify(l.changed)
		}
	}
	update(r)
	return r
}

func (l *Ledger) isReleasing(owner string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.releases[owner] != nil
}

// tombstonePending reports whether a Release of owner in this process timed out
// before writing the tombstone, which is still to be written.
func (l *Ledger) tombstonePending(owner string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	r := l.releases[owner]
	return r != nil && r.tombstonePending
}

func (l *Ledger) runRelease(ctx context.Context, r *release) {
	var failures backoff.Tracker
	for ctx.Err() == nil {
		b := l.pass(ctx, r)
		switch {
		case ctx.Err() != nil:
			return
		case b == nil:
			if l.endRelease(ctx, r, nil) {
				return
			}
		case b.final:
			if l.endRelease(ctx, r, b.err) {
				return
			}
		case b.err != nil:
			l.waitForNextPass(ctx, r, b, l.retryDelay(&failures, b.err))
		default:
			failures.Reset()
			l.waitForNextPass(ctx, r, b, b.delay(now()))
		}
	}
}

// waitForNextPass reports what blocks r, and waits for d or for r.wake.
func (l *Ledger) waitForNextPass(ctx context.Context, r *release, b *blocker, d time.Duration) {
	l.mu.Lock()
	if b.why != r.why || b.err != nil {
		notify(l.changed)
	}
	r.passes++
	r.why, r.failure, r.activity = b.why, b.err, ""
	l.mu.Unlock()
	select {
	case <-pause.After(d):
	case <-r.wake:
	case <-ctx.Done():
	}
}

// endRelease ends r with err and returns true, unless r has been given more work
// since its last pass began.
func (l *Ledger) endRelease(ctx context.Context, r *release, err error) bool {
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
	if !unusable && (r.tombstonePending || len(r.unrecorded) > 0) {
		return false
	}
	if err == nil {
		l.released++
	}
	delete(l.releases, r.owner)
	r.err = err
	close(r.done)
	notify(l.changed)
	return true
}
