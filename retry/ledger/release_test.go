package ledger_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/retry"
	"github.com/sexton/sexton/retry/ledger"
	"github.com/sexton/sexton/retry/ledger/ledgertest"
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
