package catacomb

import (
	"context"
	"errors"
	"fmt"
	"runtime/pprof"
	"time"

	"github.com/sexton/sexton/internal/core"
	"github.com/sexton/sexton/internal/link"
)

// Stop kills w and waits for it. If ctx ends first, it returns a [*StuckError]
// that says who has not stopped and where, and leaves w dying.
func Stop(ctx context.Context, w Worker) error {
	v, err := newVigil(ctx, w)
	if err != nil {
		return err
	}
	defer v.end()
	v.killed = time.Now()
	if v.ours {
		v.site.Kill() // so that it is dying even if ctx has ended already
	}
	v.start(func() error {
		w.Kill()
		return w.Wait()
	})
	defer v.await()()
	select {
	case err := <-v.results:
		return v.outcome(err)
	case <-ctx.Done():
		return v.giveUp(ctx.Err())
	}
}

// Await waits for w, and kills it when ctx ends. It suits a main function, with
// the context of [os/signal.NotifyContext].
//
// If w has been dying for grace, for whatever reason, Await returns a
// [*StuckError] and leaves it dying. A grace of 0 is no limit.
func Await(ctx context.Context, w Worker, grace time.Duration) error {
	if grace < 0 {
		return fmt.Errorf("catacomb: Await's grace is negative: %v", grace)
	}
	v, err := newVigil(ctx, w)
	if err != nil {
		return err
	}
	defer v.end()
	v.start(w.Wait)
	defer v.await()()

	var dying <-chan struct{}
	var overdue <-chan time.Time
	if v.site != nil {
		dying = v.site.Dying()
	}
	for done := ctx.Done(); ; {
		select {
		case err := <-v.results:
			if err != errKillReturned { //nolint:errorlint // it is never wrapped
				return v.outcome(err)
			}
		case <-overdue:
			return v.giveUp(ctx.Err())
		case <-done:
			done, v.killed = nil, time.Now()
			v.start(func() error {
				w.Kill()
				return errKillReturned
			})
		case <-dying:
			dying = nil
		}
		if overdue == nil && grace > 0 {
			overdue = time.After(grace)
		}
	}
}

var errKillReturned = errors.New("Kill returned")

// A vigil is one call of Stop or Await. The worker's methods run on other
// goroutines, since either may block.
type vigil struct {
	*member
	ctx     context.Context // labels those goroutines
	group   link.Group      // holds them
	results chan error
	killed  time.Time
}

func newVigil(ctx context.Context, w Worker) (*vigil, error) {
	m, _, err := identify(w)
	if err != nil {
		return nil, fmt.Errorf("catacomb: %w", err)
	}
	v := &vigil{member: m, results: make(chan error, 2)}
	path := nameOf(w)
	if m.site != nil {
		path = m.site.pathOr(w)
		m.site.waiters.Add(1)
	} else if s := scopeOf(ctx); s != nil {
		path = s.path + "/" + path
	}
	v.ctx, v.group.Path = pprof.WithLabels(ctx, pprof.Labels(core.Label, path)), path
	return v, nil
}

func (v *vigil) end() {
	if v.site != nil {
		v.site.waiters.Add(-1)
	}
}

func (v *vigil) start(f func() error) {
	go func() {
		if link.Locks != nil {
			link.Locks.Join(&v.group)
			defer link.Locks.Leave()
		}
		var result error
		defer func() { v.results <- result }()
		guard(v.ctx, func(context.Context) error { return f() }, func(err error) { result = err })
	}()
}

// await tells the lock checker what the calling goroutine is about to wait for.
func (v *vigil) await() (resume func()) {
	switch {
	case link.Locks == nil:
		return func() {}
	case v.ours && v.site.invoked.Load():
		link.Locks.Await(&v.site.group)
	default:
		link.Locks.Await(&v.group)
	}
	return link.Locks.Resume
}

func (v *vigil) outcome(err error) error {
	if v.site != nil {
		v.site.Kill() // in case it was the worker's Kill that panicked
	}
	if err != nil && !v.killed.IsZero() && isClean(v.ctx, err) {
		return nil
	}
	return err
}

// lastChance is how long a Wait gets to return once its catacomb is dead.
const lastChance = 100 * time.Millisecond

// giveUp returns the StuckError, unless the worker stopped as it was being made.
func (v *vigil) giveUp(cause error) error {
	stuck := v.stuck(cause)
	var patience time.Duration
	if v.site != nil && v.site.isDead() {
		patience = lastChance
	}
	for expired := time.After(patience); ; {
		select {
		case err := <-v.results:
			if err != errKillReturned { //nolint:errorlint // it is never wrapped
				return v.outcome(err)
			}
		case <-expired:
			if len(v.results) == 0 {
				return stuck
			}
			expired = time.After(0)
		}
	}
}
