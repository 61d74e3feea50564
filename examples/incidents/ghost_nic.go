package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sexton/sexton/retry"
	"github.com/sexton/sexton/retry/ledger"
	"github.com/sexton/sexton/retry/ledger/ledgertest"
)

// A VM's create failed on quota, so its NIC was rolled back and made again. The
// cloud's cache then said "not found" about that NIC for hours. Its delete was
// skipped, and it blocked the deletion of its subnet for good.
//
// A ledger rolls nothing back, so it would not have made the cache stale; here the
// cache goes stale in both variants anyway. A ledger does not take "not found" as
// proof, and repeats every delete for as long as any resource is in use.
type ghostNIC struct {
	staleFor  time.Duration // stands for the four hours
	waitLimit time.Duration // how long a teardown may go on
}

func (g ghostNIC) written(ctx context.Context) (result, error) {
	cloud := newStaleCloud(g.staleFor)
	resource := func(kind string) ledger.Resource { return ledger.Resource{Owner: "m", Kind: kind, Token: kind} }

	// remove checks that the resource exists, deletes it, and waits until it has gone.
	remove := func(ctx context.Context, kind ledger.Kind) (last error) {
		for ; ctx.Err() == nil; time.Sleep(cloudLag) {
			found, err := kind.List(ctx, "m")
			if err == nil && len(found) == 0 {
				return nil // "not found", so there is nothing to delete
			}
			if err = kind.Delete(ctx, resource(kind.Name)); ctx.Err() == nil {
				last = err
			}
		}
		return fmt.Errorf("gave up deleting the %s after %v: %w", kind.Name, g.waitLimit, cmp.Or(last, ctx.Err()))
	}

	if _, err := cloud.create(ctx, resource(ledgertest.Subnet)); err != nil {
		return nil, err
	}
	for {
		if _, err := cloud.create(ctx, resource(ledgertest.NIC)); err != nil {
			return nil, err
		}
		_, err := cloud.create(ctx, resource(ledgertest.VM))
		time.Sleep(cloudLag)
		if err == nil {
			break
		}
		if err := remove(ctx, cloud.kinds[nicKind]); err != nil { // roll the NIC back
			return nil, err
		}
	}

	ctx, cancel := context.WithTimeout(ctx, g.waitLimit)
	defer cancel()
	for _, kind := range slices.Backward(cloud.kinds) {
		if err := remove(ctx, kind); err != nil {
			return cloud.orphans(err), nil
		}
	}
	return cloud.orphans(nil), nil
}

func (g ghostNIC) sexton(ctx context.Context) (result, error) {
	cloud := newStaleCloud(g.staleFor)
	var progress, unfinished error
	err := withLedger(ctx, cloud.kinds, func(ctx context.Context, resources *ledger.Ledger) error {
		err := retry.Do(ctx, "create machine", retry.Policy{Attempts: 3}, func(ctx context.Context) error {
			for _, kind := range cloud.kinds {
				if _, err := resources.Create(ctx, "m", kind.Name, "main", cloud.create); err != nil {
					return err // the next attempt finds what this one made
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		time.Sleep(cloudLag)

		release := func(waitLimit time.Duration) error {
			ctx, cancel := context.WithTimeout(ctx, waitLimit)
			defer cancel()
			return resources.Release(ctx, "m")
		}
		progress = release(g.staleFor / 2) // times out with the reason, while the release continues
		unfinished = release(g.waitLimit - g.staleFor/2)
		return nil
	})
	result := cloud.orphans(unfinished)
	result.progress = progress
	return result, err
}
