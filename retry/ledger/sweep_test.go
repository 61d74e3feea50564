package ledger_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/retry/ledger"
)

const sweepEvery = 15 * time.Minute

func TestSweepDeletesWhatAppearsUntilRetainAfterItWasLastListed(t *testing.T) {
	withFixture(t, func(r *fixture) {
		r.cfg.Retain = 2 * time.Hour
		p := r.start()
		res := p.create("m", vm)
		p.release("m")
		size := len(r.record("test/m"))
		for range 3 {
			advance(90 * time.Minute)
			r.createOutsideLedger(res)
			advance(sweepEvery + 2*settle)
			r.wantNoResources()
		}
		assert.Less(r, len(r.record("test/m")), size+50, "the tombstone does not grow")

		advance(r.cfg.Retain + sweepEvery)
		assert.Empty(r, r.record("test/m"))
		id := r.createOutsideLedger(res)
		advance(time.Hour)
		assert.Equal(r, []string{id}, p.strayIDs())
	})
}

func TestShortLivedProcessSweepsAtItsStart(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		res := p.create("m", vm)
		p.release("m")
		p.crash()
		r.createOutsideLedger(res)
		p = r.start()
		advance(slack)
		r.wantNoResources()
		assert.Equal(r, []string{"m"}, p.owners(), "the release is unfinished again")
	})
}

func TestTombstoneStaysWhileItsResourcesCannotBeChecked(t *testing.T) {
	withFixture(t, func(r *fixture) {
		r.cfg.Retain = time.Minute
		p := r.start()
		res := p.create("m", nic)
		p.release("m")
		r.createOutsideLedger(res)
		r.hookList(func(ctx context.Context, kind, owner string, list listFunc) ([]ledger.Resource, error) {
			if kind == nic {
				return nil, errDown
			}
			return list(ctx, owner)
		})
		advance(time.Hour)
		assert.Equal(r, "listing nic: it is down", p.Report().Details["sweepError"])
		assert.Contains(r, r.logged(), "sweep failed")
		_, err := p.Strays(r.ctx)
		assert.ErrorIs(r, err, errDown)

		r.hookList(nil)
		r.failDeletes(errDown)
		advance(time.Hour)
		r.hookDelete(nil)
		advance(2 * time.Minute)
		r.wantNoResources()
		assert.NotContains(r, p.Report().Details, "sweepError")
	})
}

func TestStraysAreReportedAndNeverDeleted(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		live := p.create("live", vm)
		var unknown ledger.Resource
		_, _ = p.try("live", nic, func(_ context.Context, res ledger.Resource) (string, error) {
			unknown = res
			return r.createOutsideLedger(res), errDown
		})
		want := []string{
			r.createOutsideLedger(ledger.Resource{Kind: vm, Token: "no owner"}),
			r.createOutsideLedger(unknown), // the first awaits adoption; this is a duplicate
			r.createOutsideLedger(ledger.Resource{Owner: "live", Kind: subnet, Token: "unrecorded"}),
			r.createOutsideLedger(live),
			r.createOutsideLedger(ledger.Resource{Owner: "unknown", Kind: vm, Token: "t"}),
		}
		advance(time.Hour)
		assert.Empty(r, r.deleted())
		assert.Equal(r, len(want), p.Report().Details["strays"])
		assert.Contains(r, r.logged(), "found strays")
		assert.Equal(r, want, p.strayIDs())

		p.release("live")
		p.release("unknown")
		assert.Equal(r, want[:1], p.strayIDs())
	})
}

func TestCreateDuringTheListingIsNoStray(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		r.hookList(func(ctx context.Context, _, owner string, list listFunc) ([]ledger.Resource, error) {
			r.hookList(nil)
			p.create("m", vm)
			return list(ctx, owner)
		})
		assert.Empty(r, p.strayIDs())
	})
}

func TestStaleSweepDoesNotReopenARelease(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		p.create("m", vm)
		r.hookList(func(ctx context.Context, kind, owner string, list listFunc) ([]ledger.Resource, error) {
			if owner == "" && kind == nic { // vm has been listed by now
				time.Sleep(3 * settle)
			}
			return list(ctx, owner)
		})
		advance(sweepEvery + time.Second)
		p.release("m")
		advance(2 * settle)
		assert.Empty(r, p.owners())
	})
}

func TestRestoredStoreDestroysNothing(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		p.create("old", nic)
		backup := r.record("test/old")
		p.create("old", vm)
		p.create("new", nic, vm)

		r.setRecord("test/old", []byte(backup))
		r.setRecord("test/new", nil)
		p = r.start()
		advance(time.Hour)
		assert.Empty(r, r.deleted())
		assert.Len(r, p.strayIDs(), 3)
	})
}

func TestLedgersOnOneStoreKeepToThemselves(t *testing.T) {
	withFixture(t, func(r *fixture) {
		owners := map[string][]string{"a": {"b c", "b/c", "b0", "\xff"}, "a/b": {"c"}, "ab": {"%2F"}}
		for id, names := range owners {
			r.cfg.ID = id
			for _, owner := range names {
				r.start().create(owner, vm)
			}
		}
		require.NoError(r, r.store.Swap(r.ctx, "a/%zz", 0, []byte("not a ledger's")))
		for id, names := range owners {
			r.cfg.ID = id
			assert.Equal(r, names, r.start().owners())
		}
	})
}
