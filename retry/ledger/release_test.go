package ledger_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/retry"
	"github.com/sexton/sexton/retry/ledger"
)

func TestReleaseDeletesInReverseOrderOnEveryPass(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		want := make([]ledger.Resource, 3)
		want[1], want[2], want[0] = p.create("m", nic), p.create("m", subnet), p.create("m", vm)
		r.listNothing()
		p.release("m")

		deleted := r.deleted()
		require.GreaterOrEqual(r, len(deleted), 6)
		for i, res := range deleted {
			assert.Equal(r, want[i%3], res)
		}
		r.wantNoResources()
		assert.Empty(r, p.owners())
	})
}

func TestNothingIsDeletedBeforeTheTombstoneIsDurable(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		p.create("m", vm)
		r.hookSwap(func(context.Context, func() error) error { return errDown })
		require.ErrorIs(r, p.Release(r.ctx, "m"), errDown)
		r.hookSwap(nil)
		advance(time.Hour)
		assert.Empty(r, r.deleted())
	})
}

func TestTombstoneThatLandedDespiteAnErrorIsActedOn(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		p.create("m", vm)
		r.hookSwap(func(_ context.Context, swap func() error) error {
			r.hookSwap(nil)
			return errors.Join(swap(), errDown)
		})
		require.ErrorIs(r, p.Release(r.ctx, "m"), errDown)
		advance(slack)
		r.wantNoResources()
	})
}

func TestContextShorterThanAWriteStillReleases(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		p.create("m", vm)
		r.hookSwap(func(_ context.Context, swap func() error) error {
			time.Sleep(time.Second)
			return swap()
		})
		_ = p.stillReleasing("m", time.Millisecond)
		advance(2 * settle)
		r.wantNoResources()
		assert.NoError(r, p.releaseWithin("m", time.Millisecond))
	})
}

func TestReleaseWithoutARecordListsAndWaits(t *testing.T) {
	withFixture(t, func(r *fixture) {
		time.AfterFunc(settle-time.Second, func() { r.createOutsideLedger(ledger.Resource{Owner: "m", Kind: vm, Token: "t"}) })
		assert.GreaterOrEqual(r, r.start().release("m"), 2*settle)
		r.wantNoResources()
	})
}

func TestResourcesOfAnotherOwnerAreIgnored(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		p.create("m1", vm)
		kept := p.create("m10", vm)
		r.createOutsideLedger(ledger.Resource{Kind: vm, Token: "untagged"})
		r.hookList(func(ctx context.Context, _, _ string, list listFunc) ([]ledger.Resource, error) { return list(ctx, "") })
		p.release("m1")
		for _, res := range r.deleted() {
			assert.Equal(r, "m1", res.Owner)
		}
		assert.Contains(r, r.cloud.Resources(""), kept)
	})
}

func TestUnknownCreateIsDeletedByNameAndToken(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		var asked ledger.Resource
		_, _ = p.try("m", vm, func(_ context.Context, res ledger.Resource) (string, error) {
			asked = res
			return r.createOutsideLedger(res), errDown
		})
		r.listNothing()
		p.release("m")
		assert.Equal(r, asked, r.deleted()[0])
		r.wantNoResources()
	})
}

func TestWhatWasListedOnceIsDeletedFromThenOn(t *testing.T) {
	withFixture(t, func(r *fixture) {
		r.createOutsideLedger(ledger.Resource{Owner: "m", Kind: vm, Token: "t"})
		r.failDeletes(errDown)
		p := r.start()
		_ = p.stillReleasing("m", time.Second)
		p.crash()

		r.listNothing()
		r.hookDelete(nil)
		r.start().release("m")
		r.wantNoResources()
	})
}

func TestListedResourceIsRememberedAfterAFailedWrite(t *testing.T) {
	withFixture(t, func(r *fixture) {
		r.createOutsideLedger(ledger.Resource{Owner: "m", Kind: subnet, Token: "t"})
		r.hookList(func(ctx context.Context, kind, owner string, list listFunc) ([]ledger.Resource, error) {
			if kind == subnet {
				r.listNothing()
				r.hookSwap(func(context.Context, func() error) error { r.hookSwap(nil); return errDown })
			}
			return list(ctx, owner)
		})
		r.start().release("m")
		r.wantNoResources()
	})
}

func TestReleaseWaitsForEveryKindToStayUnlisted(t *testing.T) {
	withFixture(t, func(r *fixture) {
		r.cfg.Kinds[0].Settle = 10 * settle
		p := r.start()
		p.create("m", vm)
		r.wantAbout(10*settle, p.release("m"))
	})
}

func TestListedResourceRestartsTheWait(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		res := p.create("m", vm)
		_ = p.stillReleasing("m", settle)
		var listedAt time.Time
		r.hookList(func(context.Context, string, string, listFunc) ([]ledger.Resource, error) {
			r.hookList(nil)
			listedAt = time.Now()
			return []ledger.Resource{res}, nil
		})
		p.release("m")
		assert.GreaterOrEqual(r, time.Since(listedAt), settle)
	})
}

func TestReleaseWaitsForEveryAttemptToSettle(t *testing.T) {
	withFixture(t, func(r *fixture) {
		r.start().crashDuring("m", subnet, fails(errDown))
		p := r.start()
		p.create("m", subnet) // a later success does not close the first attempt
		r.wantAbout(timeout+settle, p.release("m"))
	})
}

func TestReleaseJudgesItsWaitAtTheStartOfTheList(t *testing.T) {
	withFixture(t, func(r *fixture) {
		r.start().crashDuring("m", vm, r.takesEffectAfter(timeout+settle-time.Second))
		r.failDeletes(ledger.ErrNotFound)
		r.hookList(func(ctx context.Context, kind, owner string, list listFunc) ([]ledger.Resource, error) {
			if kind == vm {
				defer time.Sleep(4 * settle)
			}
			return list(ctx, owner)
		})
		_ = r.start().stillReleasing("m", time.Hour)
	})
}

func TestListErrorNeverMeansAbsent(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		p.create("m", vm)
		_ = p.stillReleasing("m", settle)
		r.hookList(func(context.Context, string, string, listFunc) ([]ledger.Resource, error) {
			return nil, fmt.Errorf("project: %w", ledger.ErrNotFound)
		})
		before := len(r.deleted())
		assert.ErrorContains(r, p.stillReleasing("m", time.Hour), "project: resource not found")
		assert.Greater(r, len(r.deleted()), before, "what is recorded is deleted meanwhile")
		r.hookList(nil)
		p.release("m")
	})
}

func TestFailedDeleteBlocksTheReleaseThoughNothingIsListed(t *testing.T) {
	for _, refusal := range []error{errDown, ledger.ErrInUse, retry.Permanent(errDown), errors.Join(ledger.ErrNotFound, ledger.ErrInUse)} {
		withFixture(t, func(r *fixture) {
			p := r.start()
			p.create("m", vm)
			r.listNothing()
			r.failDeletes(refusal)
			err := p.stillReleasing("m", 10*settle)
			assert.ErrorContains(r, err, `vm "main"`)
			assert.False(r, retry.IsPermanent(err), "the ledger is still trying")
			assert.Equal(r, []string{"m"}, p.owners())
			r.hookDelete(nil)
			p.release("m")
			r.wantNoResources()
		})
	}
}

func TestPausesBetweenPassesDependOnTheAnswer(t *testing.T) {
	for _, test := range []struct {
		err  error
		gaps []time.Duration
	}{
		{ledger.ErrInUse, []time.Duration{settle / 4, 45 * time.Second, 45 * time.Second}},
		{retry.After(time.Minute, ledger.ErrInUse), []time.Duration{time.Minute, time.Minute, time.Minute}},
		{errDown, []time.Duration{time.Minute, 2 * time.Minute, 4 * time.Minute}},
		{retry.After(3*time.Minute, errDown), []time.Duration{3 * time.Minute, 3 * time.Minute, 4 * time.Minute}},
	} {
		withFixture(t, func(r *fixture) {
			r.cfg.Backoff = retry.Backoff{Initial: time.Minute, Max: time.Hour, Jitter: retry.NoJitter}
			p := r.start()
			p.create("m", vm)
			var times []time.Time
			r.hookDelete(func(context.Context, ledger.Resource, deleteFunc) error {
				r.with(func() { times = append(times, time.Now()) })
				return test.err
			})
			for range 60 { // asking again must not hurry it
				_ = p.stillReleasing("m", 11*time.Second)
			}
			p.crash()
			for i, gap := range test.gaps {
				r.wantAbout(gap, times[i+1].Sub(times[i]))
			}
		})
	}
}
