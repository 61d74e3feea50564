package main

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/retry"
	"github.com/sexton/sexton/retry/ledger"
	"github.com/sexton/sexton/retry/ledger/ledgertest"
)

// A provider restarted, and was then asked to delete 4,000 resources. A few stayed
// in the cloud, with no delete ever sent, while their records were removed. The
// likely cause: local state died with the pod, and no state was read as "already
// deleted".
//
// Both sides lose all of their state and keep only the names of the resources. A
// ledger takes nothing for gone until the cloud has kept saying so.
type lostDelete struct{ resources int }

// After the restart, one call in 125 fails.
var busyCloud = ledgertest.Faults{Fail: 0.008}

// setUp returns an empty cloud, its kind for VMs, and the names to be made.
func (l lostDelete) setUp() (cloud *ledgertest.Provider, vms ledger.Kind, names []string) {
	cloud = ledgertest.NewProvider(1)
	for i := range l.resources {
		names = append(names, fmt.Sprint("db-", i))
	}
	return cloud, cloud.Kinds(100*time.Millisecond, time.Minute)[2], names
}

func (l lostDelete) written(ctx context.Context) (result, error) {
	cloud, vms, names := l.setUp()
	state := make(map[string]ledger.Resource)
	for _, name := range names {
		r := ledger.Resource{Owner: name, Kind: vms.Name, Token: name}
		if _, err := cloud.Create(ctx, r); err != nil {
			return nil, err
		}
		state[name] = r
	}

	clear(state) // the pod restarts
	cloud.SetFaults(busyCloud)

	for _, name := range names {
		// The state is rebuilt from the cloud, which nearly always works.
		if found, _ := vms.List(ctx, name); len(found) > 0 {
			found[0].Kind = vms.Name
			state[name] = found[0]
		}
		r, ok := state[name]
		if !ok {
			continue // "already deleted"
		}
		for range 5 {
			if vms.Delete(ctx, r) == nil {
				break
			}
		}
	}
	return orphans{made: len(names), left: cloud.Resources("")}, nil
}

func (l lostDelete) sexton(ctx context.Context) (result, error) {
	cloud, vms, names := l.setUp()
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()

	// A real store outlives the pod. Here each pod gets an empty one, so that the
	// ledger has no more to go on than the other side.
	pod := func(work func(context.Context, *ledger.Ledger) error) error {
		return withLedger(ctx, []ledger.Kind{vms}, work)
	}
	err := pod(func(ctx context.Context, book *ledger.Ledger) error {
		for _, name := range names {
			if _, err := book.Create(ctx, name, vms.Name, "main", cloud.Create); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}

	cloud.SetFaults(busyCloud)

	err = pod(func(ctx context.Context, book *ledger.Ledger) error {
		var releases errgroup.Group
		for _, name := range names {
			releases.Go(func() error { return book.Release(ctx, name) })
		}
		return releases.Wait()
	})
	return orphans{made: len(names), left: cloud.Resources("")}, err
}

// withLedger runs work with a new ledger on an empty store.
func withLedger(ctx context.Context, kinds []ledger.Kind, work func(context.Context, *ledger.Ledger) error) error {
	log, _ := newLog()
	return catacomb.Run(catacomb.WithLogger(ctx, log), "provider", func(ctx context.Context, c *catacomb.Catacomb) error {
		book := ledger.New(ledger.Config{ID: "incidents", Store: new(ledgertest.Store), Kinds: kinds, Backoff: retry.Backoff{Max: time.Second}})
		if err := c.Add(book); err != nil {
			return err
		}
		return work(ctx, book)
	})
}
