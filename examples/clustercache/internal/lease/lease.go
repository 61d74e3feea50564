// Package lease elects a leader on a Kubernetes Lease, as a gate for a dependency
// engine. It writes the same record as client-go's leaderelection package, which
// cannot wait for the leader's work before it releases the lease.
package lease

import (
	"context"
	"errors"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/examples/clustercache/internal/kube"
	"github.com/sexton/sexton/retry"
)

// A Spec says where a lease is.
type Spec struct {
	Endpoint        kube.Endpoint
	Namespace, Name string

	// Duration is how long a standby waits for a leader that has gone quiet, in
	// whole seconds. That leader gives up after two thirds of it, or at worst three
	// quarters, and its work has the rest in which to stop.
	Duration time.Duration
}

// ErrLost says that the lease was taken, deleted, or not renewed in time.
var ErrLost = errors.New("lost the lease")

type elector struct {
	Spec
	identity string
	records  records

	seen    sighting
	wrote   bool      // a write may have landed, even if it gave an error
	renewed time.Time // when the last successful write was sent
}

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
	e := &elector{Spec: spec, identity: identity, records: recordsIn(client, spec.Namespace)}
	if err := c.Defer("release", e.release); err != nil {
		return err
	}
	wait := retry.Wait{Backoff: retry.Backoff{Max: e.period()}, AttemptTimeout: e.Duration / 3}
	if err := retry.Until(ctx, "lease "+e.Namespace+"/"+e.Name, wait, e.tryAcquire); err != nil {
		return err
	}
	catacomb.Logger(ctx).Info("leading", "identity", identity)
	return c.Keep("renew", func(ctx context.Context) error { return e.keep(ctx, c) })
}

func (e *elector) period() time.Duration { return e.Duration / 8 }

func (e *elector) tryAcquire(ctx context.Context) (ok bool, why string, err error) {
	record, err := e.records.get(ctx, e.Name)
	if err != nil {
		return false, "", err
	}
	now := time.Now()
	e.seen = e.seen.update(record, now)
	if !e.seen.freeFor(e.identity, now) {
		return false, "held by " + e.seen.holder, nil
	}
	return true, "", e.claim(ctx, record)
}

func (e *elector) claim(ctx context.Context, record *coordinationv1.Lease) error {
	now := time.Now()
	e.wrote = true
	err := e.records.put(ctx, claimed(record, e.identity, e.Duration, now))
	if err == nil {
		e.renewed = now
	}
	return err
}

func (e *elector) keep(ctx context.Context, c *catacomb.Catacomb) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(e.period()):
		}
		// A credential plugin that hangs ignores every deadline, and the work must
		// stop all the same.
		overdue := time.AfterFunc(time.Until(e.renewed.Add(e.Duration*3/4)), func() {
			c.Fail(fmt.Errorf("%w: a renewal has not returned", ErrLost))
		})
		err := e.renewInTime(ctx)
		overdue.Stop()
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			return fmt.Errorf("%w: %w", ErrLost, err)
		}
	}
}

func (e *elector) renewInTime(ctx context.Context) error {
	ctx, cancel := context.WithDeadline(ctx, e.renewed.Add(e.Duration*2/3))
	defer cancel()
	policy := retry.Policy{Backoff: retry.Backoff{Max: e.period()}, AttemptTimeout: e.Duration / 3}
	return retry.Do(ctx, "renew", policy, func(ctx context.Context) error {
		record, err := e.records.get(ctx, e.Name)
		if err != nil {
			return err
		}
		if holder := holderOf(record); holder != e.identity {
			return retry.Permanent(fmt.Errorf("its holder is now %q", holder))
		}
		return e.claim(ctx, record)
	})
}

// release spares a standby the wait. It may fail: the lease then runs out.
func (e *elector) release(ctx context.Context) error {
	if !e.wrote {
		return nil
	}
	// A renewal that was cancelled may still land, and conflict with the first try.
	err := retry.Do(ctx, "release", retry.Policy{Attempts: 3, Timeout: e.Duration / 3}, func(ctx context.Context) error {
		record, err := e.records.get(ctx, e.Name)
		if err != nil || holderOf(record) != e.identity {
			return err
		}
		record.Spec.HolderIdentity = nil
		return e.records.put(ctx, record)
	})
	if err != nil {
		catacomb.Logger(ctx).Warn("the lease is left to run out", "error", err)
	}
	return nil
}
