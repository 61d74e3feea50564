package ledger_test

import (
	"context"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/retry"
	"github.com/sexton/sexton/retry/ledger"
)

// pendingFor checks that err is ErrPending, and returns its delay.
func (r *fixture) pendingFor(err error) time.Duration {
	r.Helper()
	require.ErrorIs(r, err, ledger.ErrPending)
	d, ok := retry.AfterDelay(err)
	require.True(r, ok)
	require.Positive(r, d)
	return d
}

func (p *process) tryRelease(owner string) time.Duration {
	p.r.Helper()
	return p.r.pendingFor(p.TryRelease(p.r.ctx, owner))
}

func TestTryCreateReturnsWhereCreateWouldWait(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p, start := r.start(), time.Now()
		_, err := p.TryCreate(r.ctx, "m", vm, "main", fails(errDown))
		assert.NotErrorIs(r, err, ledger.ErrPending)
		_, err = p.TryCreate(r.ctx, "m", vm, "main", r.neverCalled)
		assert.ErrorContains(r, err, "an earlier create may take effect until")
		assert.Equal(r, settle, r.pendingFor(err))
		assert.Zero(r, time.Since(start))

		advance(settle)
		_, err = p.TryCreate(r.ctx, "m", vm, "main", r.cloud.Create)
		assert.NoError(r, err)
	})
}

func TestTryCreateLooksForALostAttemptEverySettle(t *testing.T) {
	withFixture(t, func(r *fixture) {
		r.start().crashDuring("m", vm, r.takesEffectAfter(settle/2))
		p := r.start()
		_, err := p.TryCreate(r.ctx, "m", vm, "main", r.neverCalled)
		advance(r.pendingFor(err))
		_, err = p.TryCreate(r.ctx, "m", vm, "main", r.neverCalled)
		assert.NoError(r, err)
	})
}

func TestTryReleaseReachesNilInAFewCalls(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p, start := r.start(), time.Now()
		res := p.create("m", nic, vm)
		calls := 1
		for err := p.TryRelease(r.ctx, "m"); err != nil; err = p.TryRelease(r.ctx, "m") {
			advance(r.pendingFor(err))
			calls++
		}
		assert.LessOrEqual(r, calls, 3)
		assert.Less(r, time.Since(start), settle+settle/2)
		r.wantNoResources()

		r.createOutsideLedger(res)
		p.tryRelease("m")
		advance(slack)
		r.wantNoResources()
	})
}

func TestPendingReleaseIsOnRecord(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		p.create("m", vm)
		r.hookSwap(func(context.Context, func() error) error { return errDown })
		assert.NotErrorIs(r, p.TryRelease(r.ctx, "m"), ledger.ErrPending)
		r.hookSwap(nil)
		p.tryRelease("m")
		p.crash()
		r.start()
		advance(slack)
		r.wantNoResources()
	})
}

func TestPendingReleaseGivesItsFailureButNotItsMarks(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		p.create("m", vm)
		r.failDeletes(retry.Permanent(errDown))
		advance(p.tryRelease("m"))
		err := p.TryRelease(r.ctx, "m")
		r.pendingFor(err)
		assert.ErrorIs(r, err, errDown)
		assert.ErrorContains(r, err, `deleting vm "main": it is down`)
		assert.False(r, retry.IsPermanent(err))
	})
}

func TestTryReleaseAsksForFewCallsWhileAPassHangs(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		p.create("m", vm)
		_ = p.stillReleasing("m", settle)
		r.hookDelete(func(ctx context.Context, _ ledger.Resource, _ deleteFunc) error { <-ctx.Done(); return ctx.Err() })
		advance(2 * settle)
		assert.Greater(r, p.tryRelease("m"), 10*time.Second)
	})
}

func TestWaitingReleasesHaveNoGoroutines(t *testing.T) {
	withFixture(t, func(r *fixture) {
		const owners = 500
		r.cfg.Kinds = r.cfg.Kinds[2:]
		p := r.start()
		before := runtime.NumGoroutine()
		for i := range owners {
			p.tryRelease(strconv.Itoa(i))
		}
		advance(time.Second)
		assert.Equal(r, owners, p.Report().Details["releasing"])
		assert.Less(r, runtime.NumGoroutine(), before+owners/10) // some may still be exiting
	})
}

func TestPolledReleaseReachesNilThoughNoCallCanReadTheStore(t *testing.T) {
	withFixture(t, func(r *fixture) {
		first := r.start()
		res := first.create("m", vm)
		poll := func(p *process) {
			for start := time.Now(); p.releaseWithin("m", 0) != nil; advance(5 * time.Second) {
				require.Less(r, time.Since(start), 2*settle)
			}
			r.wantNoResources()
		}
		poll(first)
		assert.NoError(r, first.releaseWithin("m", 0), "and stays there")
		poll(r.start())

		r.createOutsideLedger(res)
		first.tryRelease("m")
		assert.Error(r, first.releaseWithin("m", 0), "it is unfinished again")
		poll(first)
	})
}

func TestAPolledReleaseIsKeptInMemoryForADayOrForRetain(t *testing.T) {
	for retain, kept := range map[time.Duration]time.Duration{month: 24 * time.Hour, 3 * time.Hour: 3 * time.Hour} {
		withFixture(t, func(r *fixture) {
			r.cfg.Retain, r.cfg.SweepEvery = retain, 10*time.Minute
			p := r.start()
			for _, owner := range []string{"early", "late"} {
				p.create(owner, vm)
				p.tryRelease(owner)
			}
			// A call whose context has ended cannot read the store.
			advance(kept - time.Hour)
			assert.NoError(r, p.releaseWithin("early", 0))
			advance(2 * time.Hour)
			assert.Error(r, p.releaseWithin("late", 0))
		})
	}
}

func TestReleasesThatRaceAllGetTheResult(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		p.retire(p.create("m", vm))
		p.create("m", vm)
		var wg sync.WaitGroup
		for i := range 20 { // some join as the retirement ends
			wg.Go(func() {
				time.Sleep(settle + time.Duration(i)*time.Second)
				assert.NoError(r, p.Release(r.ctx, "m"))
				r.wantNoResources()
			})
		}
		wg.Wait()
	})
}
