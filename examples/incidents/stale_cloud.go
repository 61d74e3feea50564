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

// A staleCloud refuses the first VM with a quota error. When the next is created its
// cache goes stale, and for a while it reports no NICs.
type staleCloud struct {
	provider   *ledgertest.Provider
	kinds      []ledger.Kind // subnet, NIC, VM
	staleFor   time.Duration
	made, vms  int
	staleUntil atomic.Pointer[time.Time]
}

func newStaleCloud(staleFor time.Duration) *staleCloud {
	c := &staleCloud{provider: ledgertest.NewProvider(1), staleFor: staleFor}
	c.provider.SetFaults(ledgertest.Faults{Lag: cloudLag})
	c.kinds = c.provider.Kinds(cloudLag, time.Minute)
	c.staleUntil.Store(new(time.Time))

	uncached, nics := c.kinds[nicKind], &c.kinds[nicKind]
	stale := func() bool { return time.Now().Before(*c.staleUntil.Load()) }
	nics.List = func(ctx context.Context, owner string) ([]ledger.Resource, error) {
		if stale() {
			return nil, nil
		}
		return uncached.List(ctx, owner)
	}
	nics.Delete = func(ctx context.Context, r ledger.Resource) error {
		if stale() {
			return ledger.ErrNotFound
		}
		return uncached.Delete(ctx, r)
	}
	return c
}

func (c *staleCloud) create(ctx context.Context, r ledger.Resource) (string, error) {
	if r.Kind == ledgertest.VM {
		if c.vms++; c.vms == 1 {
			return "", ledger.NotCreated(ledgertest.ErrQuota)
		}
		c.staleUntil.Store(new(time.Now().Add(c.staleFor)))
	}
	c.made++
	return c.provider.Create(ctx, r)
}

func (c *staleCloud) orphans(unfinished error) orphans {
	o := orphans{made: c.made, left: c.provider.Resources("")}
	if unfinished != nil {
		o.teardownError = unfinished.Error()
	}
	return o
}
