// Package lease makes client-go's leader election a gate for a dependency engine.
package lease

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/examples/clustercache/internal/kube"
	"github.com/sexton/sexton/retry"
)

// A Spec says where a lease is.
type Spec struct {
	Endpoint        kube.Endpoint
	Namespace, Name string

	// Duration is how long a standby waits for a leader that has stopped renewing, in
	// whole seconds. That leader gives up after two thirds of it, and its work has the
	// rest in which to stop.
	Duration time.Duration
}

func (s Spec) renewDeadline() time.Duration  { return s.Duration * 2 / 3 }
func (s Spec) requestTimeout() time.Duration { return s.Duration / 3 }
func (s Spec) retryPeriod() time.Duration    { return s.Duration / 8 }

// ErrLost says that the lease was taken, or not renewed in time.
var ErrLost = errors.New("lost the lease")

var errNoAnswer = errors.New("a request has not returned")

// Acquire blocks until identity holds the lease, and then keeps it for as long as
// c lives. Losing it fails c.
//
// The lease is released in a cleanup of c. Called from a manifold's Start, that
// is after everything that depends on the manifold has stopped.
func Acquire(ctx context.Context, c *catacomb.Catacomb, spec Spec, identity string) error {
	client, err := kube.Connect(c, spec.Endpoint)
	if err != nil {
		return err
	}
	return acquire(ctx, c, client, spec, identity)
}

func acquire(ctx context.Context, c *catacomb.Catacomb, client coordinationv1.LeasesGetter, spec Spec, identity string) error {
	l := &lock{spec: spec, changed: make(chan struct{}, 1), Interface: &resourcelock.LeaseLock{
		Client:     client,
		LeaseMeta:  metav1.ObjectMeta{Namespace: spec.Namespace, Name: spec.Name},
		LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
	}}
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock:          l,
		LeaseDuration: spec.Duration,
		RenewDeadline: spec.renewDeadline(),
		RetryPeriod:   spec.retryPeriod(),
		// The elector would also release after a failed renewal, with the work still running.
		ReleaseOnCancel: false,
		// Unused: the lock sees a change before these callbacks do, and has its reason.
		Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(context.Context) {}, OnStoppedLeading: func() {}},
	})
	if err != nil {
		return err
	}
	if err := c.Defer("release", l.release); err != nil {
		return err
	}
	err = c.Keep("elector", func(ctx context.Context) error {
		// Discard the elector's log: the wait below and guard report each failure instead.
		elector.Run(logr.NewContext(ctx, logr.Discard()))
		if ctx.Err() != nil {
			return ctx.Err()
		}
		return ErrLost
	})
	if err != nil {
		return err
	}

	err = retry.Until(ctx, "lease "+l.Describe(), retry.Wait{Wake: l.changed}, func(context.Context) (bool, string, error) {
		s := l.state.Get()
		return s.leads(identity, time.Now()), s.String(), nil
	})
	if err != nil {
		return err
	}
	catacomb.Logger(ctx).Info("leading", "identity", identity)
	return c.Keep("guard", l.guard)
}

// guard returns as soon as the lease is lost. The elector is too slow for that: it
// keeps going until its deadline after seeing another holder, and past it if a
// request ignores its context, as one does while a credential plugin hangs.
func (l *lock) guard(ctx context.Context) error {
	for failing := false; ; {
		s := l.state.Get()
		switch {
		case s.holder != l.Identity():
			return fmt.Errorf("%w: its holder is now %q", ErrLost, s.holder)
		case !s.leads(l.Identity(), time.Now()):
			return fmt.Errorf("%w: not renewed for %v: %w", ErrLost, l.spec.renewDeadline(), cmp.Or(s.err(), errNoAnswer))
		case s.err() != nil && !failing:
			catacomb.Logger(ctx).Warn("the lease was not renewed", "error", s.err())
		}
		failing = s.err() != nil
		catacomb.SetStatus(ctx, s.String())
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-l.changed:
		case <-time.After(time.Until(s.leadUntil)):
		}
	}
}

// release lets a standby take over at once. If it fails, the lease expires instead.
func (l *lock) release(ctx context.Context) error {
	if !l.wrote {
		return nil
	}
	// A renewal that was cancelled may still land, and conflict with the first try.
	policy := retry.Policy{Attempts: 3, Timeout: min(l.spec.requestTimeout(), 5*time.Second)}
	err := retry.Do(ctx, "release", policy, func(ctx context.Context) error {
		record, _, err := l.Get(ctx)
		if err != nil || record.HolderIdentity != l.Identity() {
			return unlessNotFound(err)
		}
		record.HolderIdentity = ""
		return l.Interface.Update(ctx, *record)
	})
	if err != nil {
		catacomb.Logger(ctx).Warn("the lease is left to run out", "error", err)
	}
	return nil
}
