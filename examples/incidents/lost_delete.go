package main

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sexton/sexton/retry/ledger"
	"github.com/sexton/sexton/retry/ledger/ledgertest"
)

// A provider restarted, and was then asked to delete 4,000 resources. A few stayed
// in the cloud, with no delete ever sent, while their records were removed. The
// likely cause: local state died with the pod, and no state was read as "already
// deleted".
//
// Both variants lose all of their state and keep only the names of the resources. A
// ledger treats a resource as deleted only once the cloud has repeatedly said so.
type lostDelete struct{ resources int }

// afterRestart makes the cloud unreliable. One call in 250 fails, and one resource
// in 250 is missing from the first list that should have had it.
func afterRestart(cloud *ledgertest.Provider, vms *ledger.Kind, names []string) {
	cloud.SetFaults(ledgertest.Faults{Fail: 0.004})
	var unseen sync.Map
	for i := 0; i < len(names); i += 250 {
		unseen.Store(names[i], true)
	}
	list := vms.List
	vms.List = func(ctx context.Context, owner string) ([]ledger.Resource, error) {
		found, err := list(ctx, owner)
		return slices.DeleteFunc(found, func(r ledger.Resource) bool {
			_, missing := unseen.LoadAndDelete(r.Owner)
			return missing
		}), err
	}
}

// setUp returns an empty cloud, its kind for VMs, and the names to be made.
func (l lostDelete) setUp() (cloud *ledgertest.Provider, vms ledger.Kind, names []string) {
	cloud = ledgertest.NewProvider(1)
	for i := range l.resources {
		names = append(names, fmt.Sprint("db-", i))
	}
	return cloud, cloud.Kinds(100*time.Millisecond, time.Minute)[vmKind], names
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
	afterRestart(cloud, &vms, names)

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

	// A real store outlives the pod. Here each pod gets an empty one, so that the ledger
	// has no more information than the original code.
	pod := func(work func(context.Context, *ledger.Ledger) error) error {
		return withLedger(ctx, []ledger.Kind{vms}, work)
	}
	err := pod(func(ctx context.Context, resources *ledger.Ledger) error {
		for _, name := range names {
			if _, err := resources.Create(ctx, name, vms.Name, "main", cloud.Create); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}

	afterRestart(cloud, &vms, names)

	err = pod(func(ctx context.Context, resources *ledger.Ledger) error {
		var releases errgroup.Group
		for _, name := range names {
			releases.Go(func() error { return resources.Release(ctx, name) })
		}
		return releases.Wait()
	})
	return orphans{made: len(names), left: cloud.Resources("")}, err
}
