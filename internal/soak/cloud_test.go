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
	Throttle: 0.02, RetryAfter: 2 * tick, RetriedCreate: 0.05, DeleteTakes: tick,
}

// A cloud is the store and provider that two ledger replicas share. One replica
// lasts for the whole soak, and the engine restarts the other.
type cloud struct {
	store    ledgertest.Store
	provider atomic.Pointer[ledgertest.Provider]
	owners   atomic.Int64 // how many there have been
	wanted   sync.Map
}

// replace installs an empty provider. A provider remembers every resource that it
// ever made, which would look like a leak.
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

func (sys *system) startReplica(_ context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (*ledger.Ledger, error) {
	_, err := sys.beginRun(c, string(replica))
	return sys.cloud.newLedger(), err
}

// startMachine makes a new owner's resources, which are wanted while the run lasts.
func (sys *system) startMachine(_ context.Context, c *catacomb.Catacomb, in dependency.Inputs) (struct{}, error) {
	inj, err := sys.beginRun(c, string(machine))
	if err != nil || sys.faultsOff.Load() {
		return struct{}{}, err
	}
	owner := fmt.Sprint("machine-", sys.cloud.owners.Add(1))
	sys.cloud.wanted.Store(owner, true)
	if err := c.Defer("withdraw", func(context.Context) error { sys.cloud.wanted.Delete(owner); return nil }); err != nil {
		return struct{}{}, err
	}
	provider, replicas := sys.cloud.provider.Load(), []*ledger.Ledger{sys.ledger, replica.From(in)}
	create := func(ctx context.Context, r ledger.Resource) (string, error) {
		id, err := provider.Create(ctx, r)
		if lost := inj.maybeFail(10); lost != nil { // between the create and its record
			return "", lost
		}
		return id, err
	}
	return struct{}{}, c.Keep("provision", func(ctx context.Context) error {
		for i, kind := range []string{ledgertest.Subnet, ledgertest.NIC, ledgertest.VM} {
			err := retry.Do(ctx, "create "+kind, retry.Policy{Backoff: backoff}, func(ctx context.Context) error {
				_, err := replicas[inj.IntN(2)].Create(ctx, owner, kind, "main", create)
				return err
			})
			if err != nil {
				return err
			}
			assert.Len(sys.t, provider.Resources(owner), i+1, "each resource is made once")
		}
		return inj.task(30)(ctx)
	})
}

// startReaper releases the owners that are no longer wanted, through either replica.
func (sys *system) startReaper(_ context.Context, c *catacomb.Catacomb, in dependency.Inputs) (struct{}, error) {
	inj, err := sys.beginRun(c, string(reaper))
	if err != nil {
		return struct{}{}, err
	}
	replicas := []*ledger.Ledger{sys.ledger, replica.From(in)}
	return struct{}{}, c.Keep("reap", func(ctx context.Context) error {
		return inj.repeat(ctx, 20, func() error {
			l := replicas[inj.IntN(2)]
			owners, err := l.Owners(ctx)
			for _, owner := range owners {
				if _, wanted := sys.cloud.wanted.Load(owner); !wanted {
					sys.release(ctx, []func(context.Context, string) error{l.Release, l.TryRelease}[inj.IntN(2)], owner)
				}
			}
			return err
		})
	})
}

func (sys *system) release(ctx context.Context, release func(context.Context, string) error, owner string) {
	ctx, cancel := context.WithTimeout(ctx, 20*tick)
	defer cancel()
	provider := sys.cloud.provider.Load()
	if release(ctx, owner) == nil {
		assert.Empty(sys.t, provider.Resources(owner), "Release returned nil too soon")
	}
}
