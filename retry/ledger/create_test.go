package ledger_test

import (
	"cmp"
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

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/errs"
	"github.com/sexton/sexton/retry"
	"github.com/sexton/sexton/retry/ledger"
	"github.com/sexton/sexton/retry/ledger/ledgertest"
)

func TestIntentIsDurableBeforeCreateRuns(t *testing.T) {
	withFixture(t, func(r *fixture) {
		_, err := r.start().try("m", vm, func(ctx context.Context, res ledger.Resource) (string, error) {
			deadline, _ := ctx.Deadline()
			assert.Equal(r, timeout, time.Until(deadline))
			assert.Contains(r, r.record("test/m"), `"deadline":"2000-01-01T00:05:00Z"`)
			assert.Equal(r, ledger.Resource{Owner: "m", Kind: vm, Name: "main", Token: res.Token}, res)
			return "id", nil
		})
		assert.NoError(r, err)
	})
}

func TestUncertainIntentMeansNoCallAndNoWait(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		r.hookSwap(func(_ context.Context, swap func() error) error {
			r.hookSwap(nil)
			return errors.Join(swap(), errDown)
		})
		_, err := p.try("m", vm, r.neverCalled)
		require.ErrorIs(r, err, errDown)

		start := time.Now()
		p.create("m", vm)
		r.wantAbout(0, time.Since(start))
	})
}

func TestNoCallOnceTheIntentHasUsedUpTheTimeout(t *testing.T) {
	withFixture(t, func(r *fixture) {
		r.cfg.Kinds[2].Timeout = time.Second
		p := r.start()
		r.hookSwap(func(_ context.Context, swap func() error) error {
			time.Sleep(2 * time.Second)
			return swap()
		})
		_, err := p.try("m", vm, r.neverCalled)
		assert.ErrorIs(r, err, context.DeadlineExceeded)
		assert.Empty(r, p.owners())
	})
}

func TestTokensTellApartEveryPartOfAName(t *testing.T) {
	withFixture(t, func(r *fixture) {
		seen := make(map[string]bool)
		for _, parts := range [][4]string{
			{"a", "bc", vm, "d"}, {"ab", "c", vm, "d"}, {"a", "bc", nic, "d"}, {"a", "bc", vm, ""},
			{"a", "b", vm, "vmc"}, {"a", "bvm", vm, "c"}, {"z", "bc", vm, "d"}, {"a", "z", vm, "d"},
		} {
			r.cfg.ID = parts[0]
			res, err := r.start().Create(r.ctx, parts[1], parts[2], parts[3], r.cloud.Create)
			require.NoError(r, err)
			assert.Regexp(r, `^[0-9a-f]{32}$`, res.Token)
			assert.False(r, seen[res.Token], "%q shares a token", parts)
			seen[res.Token] = true
		}
	})
}

func TestRecordedIDIsReturnedWithoutAskingTheProvider(t *testing.T) {
	withFixture(t, func(r *fixture) {
		first := r.start().create("m", vm)
		calls := r.cloud.Calls()
		again, err := r.start().try("m", vm, r.neverCalled)
		require.NoError(r, err)
		assert.Equal(r, first, again)
		assert.Equal(r, calls, r.cloud.Calls())
	})
}

func TestCreateWaitsOutAnEarlierAttempt(t *testing.T) {
	slowFailure := func(context.Context, ledger.Resource) (string, error) {
		time.Sleep(timeout / 2)
		return "", errDown
	}
	for name, test := range map[string]struct {
		kind    string
		earlier createFunc
		crash   bool
		wait    time.Duration
	}{
		"unknown outcome":             {kind: vm, earlier: fails(errDown), wait: settle},
		"counted from its return":     {kind: vm, earlier: slowFailure, wait: settle},
		"no return recorded":          {kind: vm, earlier: fails(errDown), crash: true, wait: timeout + settle},
		"neither ID nor error":        {kind: vm, earlier: fails(nil), wait: settle},
		"not created":                 {kind: vm, earlier: fails(fmt.Errorf("vm: %w", ledger.NotCreated(errDown)))},
		"not created, marked again":   {kind: vm, earlier: fails(retry.Permanent(ledger.NotCreated(errDown)))},
		"refusal joined to a timeout": {kind: vm, earlier: fails(errors.Join(errDown, ledger.NotCreated(errDown))), wait: settle},
		"idempotent":                  {kind: subnet, earlier: fails(errDown)},
	} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, func(r *fixture) {
				if test.crash {
					r.start().crashDuring("m", test.kind, test.earlier)
				} else {
					_, err := r.start().try("m", test.kind, test.earlier)
					require.Error(r, err)
				}
				start := time.Now()
				r.start().create("m", test.kind)
				assert.Equal(r, test.wait, time.Since(start))
			})
		})
	}
}

func TestCreateThatOutlastsItsCallerHasUntilTimeout(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		ctx, cancel := context.WithTimeout(r.ctx, time.Second)
		defer cancel()
		created := inBackground(func() error {
			_, err := p.Create(ctx, "m", vm, "main", func(_ context.Context, res ledger.Resource) (string, error) {
				time.Sleep(timeout / 2)
				return r.createOutsideLedger(res), nil
			})
			return err
		})
		assert.GreaterOrEqual(r, p.release("m"), timeout/2+settle)
		assert.ErrorIs(r, created(), ledger.ErrReleased)
		r.wantNoResources()
	})
}

func TestWaitingCreateSaysWhy(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		_, _ = p.try("m", vm, fails(errDown))
		ctx, cancel := context.WithTimeout(r.ctx, settle/2)
		defer cancel()
		_, err := p.Create(ctx, "m", vm, "main", r.neverCalled)
		const why = "an earlier create may take effect until 2000-01-01T00:01:00Z"
		assert.ErrorIs(r, err, context.DeadlineExceeded)
		assert.ErrorContains(r, err, why)
		assert.Contains(r, r.logged(), why)
	})
}

func TestNotCreatedClosesOnlyItsOwnAttempt(t *testing.T) {
	withFixture(t, func(r *fixture) {
		r.start().crashDuring("m", subnet, r.takesEffectAfter(timeout))
		p := r.start()
		_, err := p.try("m", subnet, fails(ledger.NotCreated(errDown)))
		require.ErrorIs(r, err, errDown)
		assert.GreaterOrEqual(r, p.release("m"), timeout+settle)
		r.wantNoResources()
	})
}

func TestNotCreatedDoesNotApplyToAnEnclosingCreate(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		_, err := p.try("m", vm, func(context.Context, ledger.Resource) (string, error) {
			_, err := p.try("m", nic, fails(retry.Permanent(ledger.NotCreated(errDown))))
			return "", err
		})
		assert.True(r, retry.IsPermanent(err), "other marks are the caller's")
		start := time.Now()
		p.create("m", vm)
		assert.Equal(r, settle, time.Since(start))
	})
	assert.NoError(t, ledger.NotCreated(nil))
}

func TestPanicInCreateIsAnUnknownOutcome(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		assert.PanicsWithValue(r, "boom", func() {
			_, _ = p.try("m", vm, func(context.Context, ledger.Resource) (string, error) { panic("boom") })
		})
		start := time.Now()
		p.create("m", vm)
		assert.Equal(r, settle, time.Since(start))
	})
}

func TestCreateJudgesItsWaitAtTheStartOfTheList(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		_, _ = p.try("m", vm, r.takesEffectAfter(settle-time.Second))
		r.hookList(func(ctx context.Context, _, owner string, list listFunc) ([]ledger.Resource, error) {
			defer time.Sleep(2 * settle)
			return list(ctx, owner)
		})
		_, err := p.try("m", vm, r.neverCalled)
		assert.NoError(r, err)
	})
}

func TestCreateListsAgainIfAnotherAttemptCameBetween(t *testing.T) {
	withFixture(t, func(r *fixture) {
		a, b := r.start(), r.start()
		r.hookList(func(context.Context, string, string, listFunc) ([]ledger.Resource, error) {
			r.hookList(nil)
			_, _ = b.try("m", subnet, r.takesEffectAfter(0))
			time.Sleep(2 * settle)
			return nil, nil
		})
		_, err := a.try("m", subnet, r.neverCalled)
		assert.NoError(r, err)
	})
}

func TestCreateDoesNotTakeAFailedListForAbsence(t *testing.T) {
	withFixture(t, func(r *fixture) {
		r.hookList(func(context.Context, string, string, listFunc) ([]ledger.Resource, error) {
			return nil, ledger.ErrNotFound
		})
		_, err := r.start().try("m", subnet, r.neverCalled)
		assert.ErrorContains(r, err, "listing")
	})
}

func TestCreateAdoptsAfterTheStoreIsLost(t *testing.T) {
	withFixture(t, func(r *fixture) {
		first := r.start().create("m", vm)
		r.setRecord("test/m", nil)
		p := r.start()
		again, err := p.try("m", vm, r.neverCalled)
		require.NoError(r, err)
		assert.Equal(r, first, again)
		assert.Equal(r, []string{"m"}, p.owners())
	})
}

func TestListThatLeavesFieldsOutCausesNoDuplicate(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		_, _ = p.try("m", vm, r.takesEffectAfter(0))
		advance(settle)
		blank := func(clear func(*ledger.Resource)) {
			r.hookList(func(ctx context.Context, _, owner string, list listFunc) ([]ledger.Resource, error) {
				found, err := list(ctx, owner)
				for i := range found {
					clear(&found[i])
				}
				return found, err
			})
		}
		blank(func(res *ledger.Resource) { res.ID = "" })
		_, err := p.try("m", vm, r.neverCalled)
		assert.ErrorContains(r, err, "without an ID")

		blank(func(res *ledger.Resource) { res.Owner = "" })
		_, err = p.try("m", vm, r.neverCalled)
		assert.NoError(r, err)
		r.failDeletes(nil)
		assert.ErrorContains(r, p.stillReleasing("m", 3*settle), "still listed")
	})
}

func TestIDIsNeverOverwritten(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		res, err := p.try("m", subnet, func(context.Context, ledger.Resource) (string, error) {
			_, err := r.start().try("m", subnet, func(context.Context, ledger.Resource) (string, error) { return "first", nil })
			return "second", err
		})
		require.NoError(r, err)
		assert.Equal(r, "first", res.ID)

		p.release("m")
		second := res
		second.ID = "second"
		assert.Subset(r, r.deleted(), []ledger.Resource{res, second}, "neither ID is lost")
	})
}

func TestCancelledCallerDoesNotLoseTheID(t *testing.T) {
	withFixture(t, func(r *fixture) {
		ctx, cancel := context.WithCancel(r.ctx)
		res, err := r.start().Create(ctx, "m", vm, "main", func(context.Context, ledger.Resource) (string, error) {
			cancel()
			return "precious", nil
		})
		require.NoError(r, err)
		assert.Equal(r, "precious", res.ID)
		assert.Contains(r, r.record("test/m"), "precious")
	})
}

func TestIDIsRecordedOnceTheStoreIsBack(t *testing.T) {
	withFixture(t, func(r *fixture) {
		ctx, cancel := context.WithCancel(r.ctx)
		start := time.Now()
		_, err := r.start().Create(ctx, "m", vm, "main", func(context.Context, ledger.Resource) (string, error) {
			r.hookSwap(func(ctx context.Context, _ func() error) error { <-ctx.Done(); return errDown })
			cancel()
			return "precious", nil
		})
		require.ErrorIs(r, err, errDown)
		r.wantAbout(0, time.Since(start))

		advance(time.Minute)
		assert.Contains(r, r.logged(), "cannot record the end of a create")
		r.hookSwap(nil)
		advance(2 * time.Minute)
		assert.Contains(r, r.record("test/m"), "precious")
	})
}

func TestRacingCreatesMakeOneResource(t *testing.T) {
	withFixture(t, func(r *fixture) {
		r.cloud.SetFaults(ledgertest.Faults{Latency: time.Second, Lag: settle})
		replicas := []*process{r.start(), r.start()}
		var wg sync.WaitGroup
		for i := range 10 {
			wg.Go(func() {
				res, err := replicas[i%2].try("m", vm, r.cloud.Create)
				assert.NoError(r, err)
				assert.Equal(r, "vm-1", res.ID)
			})
		}
		wg.Wait()
		assert.Equal(r, 1, r.cloud.Calls().Create)
	})
}

func TestParallelCreatesOfOneOwnerListOnceEach(t *testing.T) {
	withFixture(t, func(r *fixture) {
		const n = 12
		p := r.start()
		r.hookSwap(func(_ context.Context, swap func() error) error {
			time.Sleep(time.Millisecond) // so that they all conflict
			return swap()
		})
		var wg sync.WaitGroup
		for i := range n {
			wg.Go(func() {
				_, err := p.Create(r.ctx, "m", nic, strconv.Itoa(i), r.cloud.Create)
				assert.NoError(r, err)
			})
		}
		wg.Wait()
		assert.Equal(r, ledgertest.Calls{Create: n, List: n}, r.cloud.Calls())
	})
}

func TestFailingCreatesDoNotGrowTheRecord(t *testing.T) {
	withFixture(t, func(r *fixture) {
		var sizes []int
		for range 5 {
			_, _ = r.start().try("m", subnet, fails(errDown))
			r.start().crashDuring("m", subnet, fails(errDown))
			advance(timeout + time.Second)
			sizes = append(sizes, len(r.record("test/m")))
		}
		assert.Equal(r, sizes[0], sizes[4])
	})
}

func TestCreateAfterReleaseIsRefused(t *testing.T) {
	withFixture(t, func(r *fixture) {
		a, b := r.start(), r.start()
		a.create("m", vm)
		_ = a.stillReleasing("m", time.Millisecond)
		for range 2 { // during the release, and after it
			for _, kind := range []string{vm, nic} {
				_, err := b.try("m", kind, r.neverCalled)
				assert.ErrorIs(r, err, ledger.ErrReleased)
			}
			a.release("m")
		}
	})
}

func TestReleaseDuringTheListStopsTheCreate(t *testing.T) {
	withFixture(t, func(r *fixture) {
		a, b := r.start(), r.start()
		r.hookList(func(context.Context, string, string, listFunc) ([]ledger.Resource, error) {
			r.hookList(nil)
			b.release("m")
			return nil, nil
		})
		_, err := a.try("m", vm, r.neverCalled)
		assert.ErrorIs(r, err, ledger.ErrReleased)
	})
}

func TestOvertakenCreateRecordsItsID(t *testing.T) {
	for name, takes := range map[string]time.Duration{"in time": timeout / 2, "ignoring its deadline": 2 * timeout} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, func(r *fixture) {
				r.cfg.SweepEvery = 24 * time.Hour
				a, b := r.start(), r.start()
				r.listNothing() // so only the record can lead to it
				r.hookDelete(func(ctx context.Context, res ledger.Resource, remove deleteFunc) error {
					if res.ID == "" {
						return ledger.ErrNotFound
					}
					return remove(ctx, res)
				})
				created := inBackground(func() error {
					_, err := a.try("m", vm, func(_ context.Context, res ledger.Resource) (string, error) {
						time.Sleep(takes)
						return r.createOutsideLedger(res), nil
					})
					return err
				})
				r.wantAbout(min(takes, timeout)+settle, b.release("m"))
				require.ErrorIs(r, created(), ledger.ErrReleased)
				advance(slack)
				r.wantNoResources()
			})
		})
	}
}

func TestAShutdownDuringTheIntentsWriteLeavesNoAttemptOpen(t *testing.T) {
	withFixture(t, func(r *fixture) {
		r.cfg.Kinds[0].Idempotent = false
		p := r.start()
		r.hookSwap(func(ctx context.Context, swap func() error) error {
			err := swap()
			p.root.Kill()
			advance(time.Millisecond)
			return cmp.Or(err, ctx.Err())
		})
		_, err := p.try("m1", subnet, r.neverCalled)
		require.ErrorIs(r, err, catacomb.ErrDying)
		require.NoError(r, p.root.Wait())

		r.hookSwap(nil)
		began := time.Now()
		r.start().create("m1", subnet)
		assert.Zero(r, time.Since(began))
	})
}

func TestCreateConsumesEveryNotCreatedMark(t *testing.T) {
	withFixture(t, func(r *fixture) {
		_, err := r.start().try("m1", subnet, fails(ledger.NotCreated(ledger.NotCreated(errDown))))
		assert.ErrorIs(r, err, errDown)
		assert.False(r, errs.Has(errs.NotCreated, err))
	})
}

func TestAStoreThatHangsPastTheDeadlineIsNoCancellation(t *testing.T) {
	for _, good := range []int{0, 1} { // writes before it hangs: the intent, then the ID
		withFixture(t, func(r *fixture) {
			var writes atomic.Int32
			r.hookSwap(func(ctx context.Context, swap func() error) error {
				if int(writes.Add(1)) <= good {
					return swap()
				}
				<-ctx.Done()
				return ctx.Err()
			})
			ctx, cancel := context.WithTimeout(r.ctx, time.Second)
			defer cancel()
			_, err := r.start().Create(ctx, "m1", subnet, "main", r.cloud.Create)
			assert.ErrorIs(r, err, context.DeadlineExceeded)
			assert.NotErrorIs(r, err, context.Canceled)
		})
	}
}
