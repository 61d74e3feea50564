package kubelease

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/tools/leaderelection"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/retry"
)

// ErrLost says that the lease was taken, or not renewed in time.
var ErrLost = errors.New("lost the lease")

// Acquire blocks until this replica holds the lease, and then keeps it for as long as
// c lives. Losing it fails c with [ErrLost].
//
// The lease is released in a cleanup of c: after c's tasks and children have stopped,
// and in a manifold's Start, after its dependents have. Defer the closing of the client
// before calling Acquire, and the work's own cleanups after.
//
// A failed request is tried again. If ctx ends or c starts dying first, Acquire stops
// asking and returns an error. The lease, once held, outlives ctx.
func Acquire(ctx context.Context, c *catacomb.Catacomb, cfg Config) error {
	if c == nil {
		return errors.New("kubelease: Acquire needs a catacomb to own the lease")
	}
	if err := cfg.check(); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	cfg.Duration = cmp.Or(cfg.Duration, defaultDuration)
	e := &election{owner: c, lock: newLock(cfg)}
	if err := e.win(ctx); err != nil {
		e.Kill()
		return err
	}
	catacomb.Logger(ctx).Info("leading", "identity", cfg.Identity)
	return nil
}

// An election runs the elector. It is no child of its owner, which would kill it along
// with the work: the lease could then run out under work that is slow to stop. The
// owner's cleanup stops it instead.
type election struct {
	catacomb.Catacomb
	owner *catacomb.Catacomb
	lock  *lock
}

func (e *election) win(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if err := e.start(ctx); err != nil {
		return err
	}
	if err := e.owner.OnDying("stop asking for the lease", func(context.Context) error { cancel(); return nil }); err != nil {
		return err
	}
	l := e.lock
	err := retry.Until(ctx, "lease "+l.Describe(), retry.Wait{Wake: l.changed}, func(context.Context) (bool, string, error) {
		s := l.state.Get()
		return s.leads(l.Identity(), time.Now()), s.String(), nil
	})
	if err != nil {
		return err
	}
	return e.owner.Keep("guard", func(ctx context.Context) error {
		if err := e.guard(ctx); err != nil {
			return err
		}
		// The owner is stopping, and a call that drains must still hear of a loss.
		return e.Go("guard", func(ctx context.Context) error {
			if err := e.guard(ctx); err != nil {
				e.owner.Fail(err)
			}
			return nil
		})
	})
}

func (e *election) start(ctx context.Context) error {
	cfg := e.lock.cfg
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock:          e.lock,
		LeaseDuration: cfg.Duration,
		RenewDeadline: cfg.renewDeadline(),
		RetryPeriod:   cfg.retryPeriod(),
		// The elector would also release after a failed renewal, with the work still running.
		ReleaseOnCancel: false,
		// Unused: the lock sees a change before these callbacks do, and has its reason.
		Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(context.Context) {}, OnStoppedLeading: func() {}},
	})
	if err != nil {
		return err
	}
	if err := catacomb.Invoke(context.WithoutCancel(ctx), catacomb.Plan{Name: "election", Site: &e.Catacomb}); err != nil {
		return err
	}
	if err := e.owner.Defer("release", e.stop); err != nil {
		return err
	}
	return e.Go("elector", func(ctx context.Context) error {
		defer func() { // also after a panic in the client
			if ctx.Err() == nil {
				e.owner.Fail(ErrLost)
			}
		}()
		// Discard the elector's log: the wait and the guard report each failure instead.
		elector.Run(logr.NewContext(ctx, logr.Discard()))
		return nil
	})
}

// guard returns as soon as the lease is lost, or with nil when ctx ends. The elector
// is too slow for that: it keeps going until its deadline after seeing another holder,
// and past it if a request ignores its context, as one does while a credential plugin hangs.
func (e *election) guard(ctx context.Context) error {
	l := e.lock
	for failing := false; ctx.Err() == nil; {
		s := l.state.Get()
		if err := l.lost(s); err != nil {
			e.Kill() // or it might win again, with the work half stopped
			return err
		}
		if s.err() != nil && !failing {
			catacomb.Logger(ctx).Warn("the lease was not renewed", "error", s.err())
		}
		failing = s.err() != nil
		catacomb.SetStatus(ctx, s.String())

		leading, cancel := context.WithDeadline(ctx, s.leadUntil)
		select {
		case <-leading.Done():
		case <-l.changed:
		}
		cancel()
	}
	return nil
}

func (e *election) stop(ctx context.Context) error {
	e.Kill()
	if err := e.Wait(); err != nil {
		return err
	}
	if err := e.lock.release(ctx); err != nil {
		catacomb.Logger(ctx).Warn("the lease is left to run out", "error", err)
	}
	return nil
}
