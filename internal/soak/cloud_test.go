package soak_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/stretchr/testify/assert"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/retry"
	"github.com/sexton/sexton/retry/ledger"
	"github.com/sexton/sexton/retry/ledger/ledgertest"
)

const settle = 8 * tick

var cloudFaults = ledgertest.Faults{
	Latency: tick, Lag: settle,
	Hang: 0.01, Fail: 0.03, LateCreate: 0.1, Quota: 0.1, FalseNotFound: 0.05, LostDelete: 0.1,
}

// A cloud is what two replicas of a ledger share: one that lasts, and one that the
// engine restarts.
type cloud struct {
	store    ledgertest.Store
	provider atomic.Pointer[ledgertest.Provider]
	owners   atomic.Int64 // how many there have been
	wanted   sync.Map
}

// replace brings in an empty provider. A provider remembers all that it ever
// made, which would pass for a leak.
func (c *cloud) replace(seed uint64) {
	p := ledgertest.NewProvider(seed)
	p.SetFaults(cloudFaults)
	c.provider.Store(p)
}

func (c *cloud) newLedger() *ledger.Ledger {
	current := func() []ledger.Kind { return c.provider.Load().Kinds(settle, 10*tick) }
	kinds := current()
	for i := range kinds {
		kinds[i].List = func(ctx context.Context, owner string) ([]ledger.Resource, error) {
			return current()[i].List(ctx, owner)
		}
		kinds[i].Delete = func(ctx context.Context, r ledger.Resource) error { return current()[i].Delete(ctx, r) }
	}
	return ledger.New(ledger.Config{
		ID: "soak", Store: &c.store, Kinds: kinds, Backoff: backoff,
		SweepEvery: 200 * tick, Retain: 100 * tick,
	})
}

func (w *world) startReplica(_ context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (*ledger.Ledger, error) {
	_, err := w.begin(c, string(replica))
	return w.cloud.newLedger(), err
}

// startMachine makes a new owner's resources, which are wanted while the run lasts.
func (w *world) startMachine(_ context.Context, c *catacomb.Catacomb, in dependency.Inputs) (struct{}, error) {
	d, err := w.begin(c, string(machine))
	if err != nil || w.calm.Load() {
		return struct{}{}, err
	}
	owner := fmt.Sprint("machine-", w.cloud.owners.Add(1))
	w.cloud.wanted.Store(owner, true)
	if err := c.Defer("withdraw", func(context.Context) error { w.cloud.wanted.Delete(owner); return nil }); err != nil {
		return struct{}{}, err
	}
	provider, replicas := w.cloud.provider.Load(), []*ledger.Ledger{w.ledger, replica.From(in)}
	create := func(ctx context.Context, r ledger.Resource) (string, error) {
		id, err := provider.Create(ctx, r)
		if lost := d.mishap(10); lost != nil { // between the create and its record
			return "", lost
		}
		return id, err
	}
	return struct{}{}, c.Keep("provision", func(ctx context.Context) error {
		for i, kind := range []string{ledgertest.Subnet, ledgertest.NIC, ledgertest.VM} {
			err := retry.Do(ctx, "create "+kind, retry.Policy{Backoff: backoff}, func(ctx context.Context) error {
				_, err := replicas[d.IntN(2)].Create(ctx, owner, kind, "main", create)
				return err
			})
			if err != nil {
				return err
			}
			assert.Len(w.t, provider.Resources(owner), i+1, "each resource is made once")
		}
		return d.task(30)(ctx)
	})
}

// startReaper releases the owners that are no longer wanted, through either replica.
func (w *world) startReaper(_ context.Context, c *catacomb.Catacomb, in dependency.Inputs) (struct{}, error) {
	d, err := w.begin(c, string(reaper))
	if err != nil {
		return struct{}{}, err
	}
	replicas := []*ledger.Ledger{w.ledger, replica.From(in)}
	return struct{}{}, c.Keep("reap", func(ctx context.Context) error {
		return d.repeat(ctx, 20, func() error {
			l := replicas[d.IntN(2)]
			owners, err := l.Owners(ctx)
			for _, owner := range owners {
				if _, wanted := w.cloud.wanted.Load(owner); !wanted {
					w.release(ctx, l, owner)
				}
			}
			return err
		})
	})
}

func (w *world) release(ctx context.Context, l *ledger.Ledger, owner string) {
	ctx, cancel := context.WithTimeout(ctx, 20*tick)
	defer cancel()
	provider := w.cloud.provider.Load()
	if l.Release(ctx, owner) == nil {
		assert.Empty(w.t, provider.Resources(owner), "Release returned nil too soon")
	}
}
