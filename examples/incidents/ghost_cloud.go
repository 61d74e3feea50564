package main

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/sexton/sexton/retry/ledger"
	"github.com/sexton/sexton/retry/ledger/ledgertest"
)

// cloudLag is how long a call that has succeeded may take to have its effect.
const cloudLag = 50 * time.Millisecond

// A ghostCloud refuses the first VM for quota. From the second, it denies for a
// while that it has any NIC.
type ghostCloud struct {
	provider   *ledgertest.Provider
	kinds      []ledger.Kind // subnet, NIC, VM
	ghostFor   time.Duration
	made, vms  int
	staleUntil atomic.Pointer[time.Time]
}

func newGhostCloud(ghostFor time.Duration) *ghostCloud {
	c := &ghostCloud{provider: ledgertest.NewProvider(1), ghostFor: ghostFor}
	c.provider.SetFaults(ledgertest.Faults{Lag: cloudLag})
	c.kinds = c.provider.Kinds(cloudLag, time.Minute)
	c.staleUntil.Store(new(time.Time))

	honest, nics := c.kinds[nicKind], &c.kinds[nicKind]
	stale := func() bool { return time.Now().Before(*c.staleUntil.Load()) }
	nics.List = func(ctx context.Context, owner string) ([]ledger.Resource, error) {
		if stale() {
			return nil, nil
		}
		return honest.List(ctx, owner)
	}
	nics.Delete = func(ctx context.Context, r ledger.Resource) error {
		if stale() {
			return ledger.ErrNotFound
		}
		return honest.Delete(ctx, r)
	}
	return c
}

func (c *ghostCloud) create(ctx context.Context, r ledger.Resource) (string, error) {
	if r.Kind == ledgertest.VM {
		if c.vms++; c.vms == 1 {
			return "", ledger.NotCreated(ledgertest.ErrQuota)
		}
		c.staleUntil.Store(new(time.Now().Add(c.ghostFor)))
	}
	c.made++
	return c.provider.Create(ctx, r)
}

func (c *ghostCloud) orphans(unfinished error) orphans {
	o := orphans{made: c.made, left: c.provider.Resources("")}
	if unfinished != nil {
		o.said = unfinished.Error()
	}
	return o
}
