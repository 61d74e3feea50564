package ledger_test

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/retry/ledger"
	"github.com/sexton/sexton/retry/ledger/ledgertest"
)

func TestAskingAgainNeverRestartsTheWait(t *testing.T) {
	withFixture(t, func(r *fixture) {
		start := time.Now()
		for {
			p := r.start()
			if p.releaseWithin("m", 7*time.Second) == nil {
				break
			}
			p.crash()
			require.Less(r, time.Since(start), 2*settle)
		}
		r.wantAbout(settle, time.Since(start))
	})
}

func TestDeletionGoesOnWithNobodyWaiting(t *testing.T) {
	for _, how := range []string{"same process", "restart", "other replica"} {
		t.Run(how, func(t *testing.T) {
			withFixture(t, func(r *fixture) {
				p, replica := r.start(), r.start()
				p.create("m", subnet, nic, vm)
				_ = p.stillReleasing("m", time.Millisecond)
				switch how {
				case "restart":
					p.crash()
					r.start()
				case "other replica":
					p.crash()
					advance(15 * time.Minute)
				}
				advance(2 * settle)
				r.wantNoResources()
				assert.Empty(r, replica.owners())
			})
		})
	}
}

func TestFinishedReleaseLooksOnceMore(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		res := p.create("m", vm)
		p.release("m")
		assert.Zero(r, p.release("m"))
		r.createOutsideLedger(res)
		p.release("m")
		r.wantNoResources()
	})
}

func TestRecordThatChangesDuringTheLastPassIsNotFinished(t *testing.T) {
	withFixture(t, func(r *fixture) {
		a, b := r.start(), r.start()
		proceed := make(chan struct{})
		created := inBackground(func() error {
			_, err := a.try("m", vm, func(_ context.Context, res ledger.Resource) (string, error) {
				<-proceed
				return r.createOutsideLedger(res), nil
			})
			a.crash()
			return err
		})
		_ = b.stillReleasing("m", timeout+settle-time.Millisecond)
		r.hookDelete(func(context.Context, ledger.Resource, deleteFunc) error {
			r.hookDelete(nil)
			close(proceed)
			assert.ErrorIs(r, created(), ledger.ErrReleased)
			return ledger.ErrNotFound
		})
		b.release("m")
		r.wantNoResources()
	})
}

func TestLostTombstoneStopsDeletionUnlessSomeoneIsWaiting(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		p.create("abandoned", vm)
		p.create("awaited", vm)
		r.failDeletes(ledger.ErrInUse)
		_ = p.stillReleasing("abandoned", time.Second)
		released := inBackground(func() error { return p.Release(r.ctx, "awaited") })
		advance(time.Second)

		r.setRecord("test/abandoned", nil)
		r.setRecord("test/awaited", nil)
		r.hookDelete(nil)
		require.NoError(r, released())
		assert.Empty(r, r.cloud.Resources("awaited"))
		assert.Len(r, r.cloud.Resources("abandoned"), 1)
	})
}

func TestConcurrencyBoundsDeletesButNotWaits(t *testing.T) {
	withFixture(t, func(r *fixture) {
		const owners = 12
		r.cfg.Concurrency = 3
		p := r.start()
		var running, most int
		r.hookDelete(func(ctx context.Context, res ledger.Resource, remove deleteFunc) error {
			r.with(func() { running++; most = max(most, running) })
			time.Sleep(100 * time.Millisecond)
			r.with(func() { running-- })
			return remove(ctx, res)
		})
		for i := range 6 {
			_, err := p.Create(r.ctx, "many", nic, strconv.Itoa(i), r.cloud.Create)
			require.NoError(r, err)
		}
		p.release("many")
		assert.Equal(r, 3, most, "one owner's deletes run together")

		start := time.Now()
		var wg sync.WaitGroup
		for i := range owners {
			p.create(strconv.Itoa(i), vm)
			wg.Go(func() { assert.NoError(r, p.Release(r.ctx, strconv.Itoa(i))) })
		}
		wg.Wait()
		assert.Equal(r, 3, most)
		assert.Less(r, time.Since(start), 2*settle)
	})
}

func TestHungCallEndsAtItsTimeoutAndHoldsUpNobodyElse(t *testing.T) {
	for _, call := range []string{"listing", "deleting"} {
		withFixture(t, func(r *fixture) {
			p := r.start()
			p.create("hung", vm)
			p.create("fine", vm)
			var hung atomic.Bool
			hang := func(ctx context.Context, now, owner string) {
				if now == call && owner == "hung" && !hung.Swap(true) {
					<-ctx.Done()
				}
			}
			r.hookList(func(ctx context.Context, _, owner string, list listFunc) ([]ledger.Resource, error) {
				hang(ctx, "listing", owner)
				return list(ctx, owner)
			})
			r.hookDelete(func(ctx context.Context, res ledger.Resource, remove deleteFunc) error {
				hang(ctx, "deleting", res.Owner)
				return remove(ctx, res)
			})
			released := inBackground(func() error { return p.Release(r.ctx, "hung") })
			assert.Less(r, p.release("fine"), 2*settle)
			assert.Contains(r, p.Report().Status, call)
			assert.Contains(r, r.logged(), "reason="+map[string]string{"listing": "listing", "deleting": `"deleting vm"`}[call])
			assert.NoError(r, released())
		})
	}
}

func TestShortSettleReleasesPromptly(t *testing.T) {
	withFixture(t, func(r *fixture) {
		r.cfg.Kinds = r.cloud.Kinds(time.Second, 3*time.Second)
		r.cloud.SetFaults(ledgertest.Faults{Lag: 50 * time.Millisecond})
		p := r.start()
		p.create("m", subnet, nic, vm)
		assert.Less(r, p.release("m"), 2*time.Second)

		p.crashDuring("crashed", vm, r.cloud.Create)
		assert.Less(r, r.start().release("crashed"), 4100*time.Millisecond)
		r.wantNoResources()
	})
}

func TestReleaseThatAStopCutsShortSaysWhatItWasDoing(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		p.create("owner", nic)
		p.create("owner", vm)
		r.hookDelete(func(ctx context.Context, _ ledger.Resource, _ deleteFunc) error {
			<-ctx.Done()
			return ctx.Err()
		})
		released := inBackground(func() error { return p.Release(r.ctx, "owner") })
		time.Sleep(time.Minute)
		p.Kill()
		assert.NotContains(r, released().Error(), "a turn")
		require.NoError(r, p.Wait())
		assert.NotContains(r, p.Report().Status, "a turn")
	})
}

// A reconcile loop may give many releases one deadline.
func TestReleaseWithAnEndedContextStillDeletes(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		p.create("m1", subnet)
		_ = p.stillReleasing("m1", 0)
		advance(2 * settle)
		r.wantNoResources()
		assert.Empty(r, p.owners())
	})
}

func TestCreateIsRefusedWhileTheTombstoneWaitsToBeWritten(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		p.create("m1", subnet)
		r.hookSwap(func(ctx context.Context, _ func() error) error {
			<-ctx.Done()
			return ctx.Err()
		})
		_ = p.stillReleasing("m1", time.Second)
		_, err := p.try("m1", subnet, r.neverCalled)
		assert.ErrorIs(r, err, ledger.ErrReleased)
	})
}

func TestCreateIsOvertakenByAReleaseWhoseTombstoneWaitsToBeWritten(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		_, err := p.try("m1", subnet, func(ctx context.Context, res ledger.Resource) (string, error) {
			r.hookSwap(func(ctx context.Context, _ func() error) error {
				<-ctx.Done()
				return ctx.Err()
			})
			_ = p.stillReleasing("m1", time.Second)
			advance(0)
			r.hookSwap(nil)
			return r.cloud.Create(ctx, res)
		})
		assert.ErrorIs(r, err, ledger.ErrReleased)
		advance(timeout)
		r.wantNoResources()
	})
}
