package ledger_test

import (
	"context"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sexton/sexton/retry/ledger"
)

func TestBatchListsByOwnerWhenListingEverythingFails(t *testing.T) {
	withFixture(t, func(r *fixture) {
		r.cfg.Kinds = r.cfg.Kinds[:1]
		var running, most int
		r.hookList(func(_ context.Context, _, owner string, _ listFunc) ([]ledger.Resource, error) {
			if owner == "" {
				return nil, errDown
			}
			r.with(func() { running++; most = max(most, running) })
			time.Sleep(time.Second)
			r.with(func() { running-- })
			return nil, nil
		})
		p := r.start()
		var wg sync.WaitGroup
		for i := range 80 {
			wg.Go(func() { assert.NoError(r, p.releaseWithin(strconv.Itoa(i), 2*settle)) })
		}
		wg.Wait()
		assert.Equal(r, 16, most, "and does not stampede")
	})
}

func TestBatchDoesNotWaitAgainForAListingThatHung(t *testing.T) {
	withFixture(t, func(r *fixture) {
		r.cfg.Kinds = r.cfg.Kinds[:1]
		r.hookList(func(ctx context.Context, _, owner string, _ listFunc) ([]ledger.Resource, error) {
			if owner == "" {
				<-ctx.Done()
			}
			return nil, ctx.Err()
		})
		p := r.start()
		var wg sync.WaitGroup
		for i := range 20 {
			wg.Go(func() { assert.NoError(r, p.releaseWithin(strconv.Itoa(i), timeout+2*settle)) })
		}
		wg.Wait()
	})
}

func TestSharedListStartsAfterEachOwnersTombstone(t *testing.T) {
	withFixture(t, func(r *fixture) {
		r.cfg.Kinds = r.cfg.Kinds[2:]
		r.hookList(func(ctx context.Context, _, owner string, list listFunc) ([]ledger.Resource, error) {
			defer time.Sleep(2 * settle)
			return list(ctx, owner)
		})
		p := r.start()
		var wg sync.WaitGroup
		for i := range 30 { // in three crowds, which arrive during each other's Lists
			wg.Go(func() {
				time.Sleep(time.Duration(i/10) * settle)
				owner := strconv.Itoa(i)
				r.createOutsideLedger(ledger.Resource{Owner: owner, Kind: vm, Token: owner})
				assert.NoError(r, p.Release(r.ctx, owner))
				assert.Empty(r, r.cloud.Resources(owner))
			})
		}
		wg.Wait()
		assert.Less(r, r.cloud.Calls().List, 30)
	})
}

func TestLargeFleetSharesListsThoughItsOwnersArriveSlowly(t *testing.T) {
	withFixture(t, func(r *fixture) {
		r.cfg.Kinds = r.cfg.Kinds[2:]
		fleet := make([]ledger.Resource, 3000)
		var lists int
		r.hookList(func(_ context.Context, _, owner string, _ listFunc) ([]ledger.Resource, error) {
			r.with(func() { lists++ })
			if owner == "" {
				return fleet, nil
			}
			return nil, nil
		})
		for i := range fleet {
			fleet[i].Owner, fleet[i].Token = "live", strconv.Itoa(i)
		}
		p := r.start()
		const owners = 150
		for i := range owners {
			// Not a multiple of the window, or the scheduler would decide who is in which
			// batch.
			_ = p.stillReleasing(strconv.Itoa(i), 10*time.Millisecond+7*time.Microsecond)
		}
		advance(2 * settle)
		assert.Empty(r, p.owners())
		assert.Less(r, locked(r, &lists), owners)
	})
}
