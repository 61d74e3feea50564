package ledger

import (
	"context"
	"time"

	"github.com/sexton/sexton/internal/pause"
)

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

// condemned reports whether owner has been released here, by a call that ran out
// of time before it could write the tombstone.
func (l *Ledger) condemned(owner string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	r := l.releases[owner]
	return r != nil && r.unwritten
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
