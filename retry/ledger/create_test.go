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
