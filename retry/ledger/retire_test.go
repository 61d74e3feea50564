package ledger_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/retry/ledger"
	"github.com/sexton/sexton/retry/ledger/ledgertest"
)

func (p *process) retire(res ledger.Resource) {
	p.r.Helper()
	require.NoError(p.r, p.Retire(p.r.ctx, res))
}

// failedCreate returns the resource that a failing create was given.
func (p *process) failedCreate(owner string, create createFunc) (asked ledger.Resource) {
	p.r.Helper()
	_, err := p.try(owner, vm, func(ctx context.Context, res ledger.Resource) (string, error) {
		asked = res
		return create(ctx, res)
	})
	require.Error(p.r, err)
	return asked
}

func TestRetireReplacesOneResourceAcrossACrash(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		kept, old := p.create("m", nic), p.create("m", vm)
		r.failDeletes(errDown)
		p.retire(old)
		next := p.create("m", vm)
		assert.NotEqual(r, old.Token, next.Token)
		advance(time.Second)
		assert.Equal(r, 1, p.Report().Details["retiring"])
		assert.NotContains(r, p.Report().Details, "releasing")
		assert.Empty(r, p.strayIDs())
		p.crash()

		r.hookDelete(nil)
		p = r.start()
		advance(2 * settle)
		assert.Equal(r, []ledger.Resource{kept, next}, r.cloud.Resources(""))
		for _, res := range r.deleted() {
			assert.Equal(r, old, res)
		}
		assert.Empty(r, p.Report().Details)
		assert.Equal(r, []string{"m"}, p.owners())
		assert.Equal(r, next, p.create("m", vm))
	})
}

func TestRetiringAStaleTokenDoesNothing(t *testing.T) {
	withFixture(t, func(r *fixture) {
		a, b := r.start(), r.start()
		old := a.create("m", vm)
		a.retire(old)
		next := a.create("m", vm)
		for range 2 { // during the deletion, and after it
			b.retire(old)
			b.retire(ledger.Resource{Owner: "m", Kind: vm, Name: "main", Token: "made up", ID: next.ID})
			advance(time.Hour)
			assert.Equal(r, []ledger.Resource{next}, r.cloud.Resources(""))
		}
		b.retire(ledger.Resource{Owner: "unknown", Kind: vm, Name: "main", Token: next.Token})
		assert.Equal(r, []string{"m"}, a.owners())
	})
}

func TestRetireRefusesADuplicateAndBadArguments(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		live := p.create("m", vm)
		r.createOutsideLedger(live)
		strays, err := p.Strays(r.ctx)
		require.NoError(r, err)
		for want, res := range map[string]ledger.Resource{
			"not the recorded resource": strays[0],
			"owner is empty":            {Kind: vm, Token: live.Token},
			"missing from Config.Kinds": {Owner: "m", Token: live.Token},
			"token is empty":            {Owner: "m", Kind: vm, Name: "main"},
		} {
			assert.ErrorContains(r, p.Retire(r.ctx, res), want)
		}
		advance(time.Hour)
		assert.Empty(r, r.deleted())
	})
}

func TestRetireLetsACreateBeTriedWithOtherParameters(t *testing.T) {
	withFixture(t, func(r *fixture) {
		zones := make(map[string]string) // by token, which the provider ties to its first parameters
		in := func(zone string) createFunc {
			return func(ctx context.Context, res ledger.Resource) (string, error) {
				if first, used := zones[res.Token]; used && first != zone {
					return "", ledger.NotCreated(errors.New("the token has been used with other parameters"))
				}
				zones[res.Token] = zone
				return r.cloud.Create(ctx, res)
			}
		}
		p := r.start()
		r.cloud.SetFaults(ledgertest.Faults{LateCreate: 1, Lag: settle})
		first := p.failedCreate("m", in("a"))
		r.cloud.SetFaults(ledgertest.Faults{})
		_, err := in("b")(r.ctx, first)
		require.ErrorContains(r, err, "other parameters")

		p.retire(first)
		second, err := p.TryCreate(r.ctx, "m", vm, "main", in("b"))
		require.NoError(r, err, "it need not wait for the first")
		advance(4 * settle)
		assert.Equal(r, []ledger.Resource{second}, r.cloud.Resources(""))
	})
}

func TestRetireChangesATokenThatLeftNoRecord(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		refused := p.failedCreate("m", fails(ledger.NotCreated(errDown)))
		p.retire(refused)
		advance(time.Hour)
		assert.NotEqual(r, refused.Token, p.create("m", vm).Token)
	})
}

func TestCreateThatIsRetiredMidwayIsDeletedAndNotReturned(t *testing.T) {
	for name, takes := range map[string]time.Duration{"in time": timeout / 2, "after the retirement has finished": 2 * timeout} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, func(r *fixture) {
				r.cfg.SweepEvery = 24 * time.Hour
				a, b := r.start(), r.start()
				r.listNothing() // so only the record can lead to it
				var next ledger.Resource
				a.failedCreate("m", func(_ context.Context, res ledger.Resource) (string, error) {
					b.retire(res)
					next = b.create("m", vm)
					time.Sleep(takes)
					return r.createOutsideLedger(res), nil
				})
				advance(slack)
				assert.Equal(r, []ledger.Resource{next}, r.cloud.Resources(""))
			})
		})
	}
}

func TestReleaseWaitsForARetiredAttempt(t *testing.T) {
	withFixture(t, func(r *fixture) {
		var lost ledger.Resource
		r.start().crashDuring("m", vm, func(ctx context.Context, res ledger.Resource) (string, error) {
			lost = res
			return r.takesEffectAfter(timeout)(ctx, res)
		})
		p := r.start()
		p.retire(lost)
		p.create("m", vm)
		advance(time.Second)
		assert.GreaterOrEqual(r, p.release("m"), timeout+settle)
		r.wantNoResources()
		assert.Empty(r, p.owners())
	})
}

func TestSweepDeletesWhatAppearsWithARetiredToken(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		first := p.create("m", vm)
		var sizes []int
		for range 8 {
			p.retire(p.create("m", vm))
			advance(2 * settle)
			sizes = append(sizes, len(r.record("test/m")))
		}
		assert.Equal(r, sizes[0], sizes[7], "the record does not grow")
		live := p.create("m", vm)
		r.createOutsideLedger(first)
		assert.Empty(r, p.strayIDs())
		p.crash()
		r.start()
		advance(slack)
		assert.Equal(r, []ledger.Resource{live}, r.cloud.Resources(""))
	})
}

func TestRetiredIDThatPassesToTheSuccessorIsNotDeleted(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		old, err := p.try("m", vm, returns("m.example.com"))
		require.NoError(r, err)
		p.retire(old)
		_, err = p.try("m", vm, returns("m.example.com"))
		require.NoError(r, err)
		advance(time.Hour)
		require.NotEmpty(r, r.deleted())
		for _, res := range r.deleted() {
			assert.Equal(r, ledger.Resource{Owner: "m", Kind: vm, Name: "main", Token: old.Token}, res)
		}
	})
}

func TestRetireDeletesOnlyOnceItIsStored(t *testing.T) {
	for _, lands := range []bool{false, true} {
		withFixture(t, func(r *fixture) {
			p := r.start()
			old := p.create("m", vm)
			r.hookSwap(func(_ context.Context, swap func() error) error {
				if r.hookSwap(nil); lands {
					return errors.Join(swap(), errDown)
				}
				return errDown
			})
			require.ErrorIs(r, p.Retire(r.ctx, old), errDown)
			advance(slack)
			assert.Equal(r, lands, len(r.cloud.Resources("")) == 0)
		})
	}
}

func TestRestoredStoreDoesNotTakeALaterTokenForRetired(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		old := p.create("m", vm)
		backup := r.record("test/m")
		p.retire(old)
		advance(2 * settle)
		p.failedCreate("m", func(ctx context.Context, res ledger.Resource) (string, error) {
			r.setRecord("test/m", []byte(backup))
			return r.cloud.Create(ctx, res)
		})
		advance(time.Hour)
		next := r.cloud.Resources("")
		require.Len(r, next, 1)
		assert.Equal(r, []string{next[0].ID}, p.strayIDs())

		p.retire(old)
		adopted, err := p.try("m", vm, r.neverCalled)
		require.NoError(r, err)
		advance(time.Hour)
		assert.Equal(r, []ledger.Resource{adopted}, r.cloud.Resources(""))
	})
}

func TestMissingGivesWhatHasStayedUnlistedAndActsOnNothing(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		missing := func() []ledger.Resource {
			found, err := p.Missing(r.ctx)
			require.NoError(r, err)
			return found
		}
		gone := p.create("m", nic, vm)
		p.create("other", vm)
		p.failedCreate("unknown", fails(errDown))
		advance(settle)
		r.listNothing()
		assert.Empty(r, missing())
		r.hookList(nil)
		advance(settle)
		assert.Empty(r, missing(), "they came back")

		require.True(r, r.cloud.Reclaim(gone.ID))
		assert.Empty(r, missing())
		advance(settle - time.Second)
		assert.Empty(r, missing())
		advance(time.Second)
		assert.Equal(r, []ledger.Resource{gone}, missing())

		p = r.start()
		advance(2*sweepEvery + time.Second)
		assert.Equal(r, 1, p.Report().Details["missing"])
		assert.Contains(r, p.Report().Error, `vm "main" (vm-2) of "m"`)
		assert.Contains(r, r.logged(), "recorded resources are missing")
		assert.Equal(r, gone, p.create("m", vm))
		assert.Empty(r, r.deleted())

		p.retire(gone)
		assert.Empty(r, p.Report().Error)
		assert.Empty(r, missing())
	})
}

func TestUUIDIsTheTokenWithHyphens(t *testing.T) {
	assert.Equal(t, "d689a657-cdb1-bae4-1045-257efffb7b23", ledger.Resource{Token: "d689a657cdb1bae41045257efffb7b23"}.UUID())
	assert.Empty(t, ledger.Resource{Token: "short"}.UUID())
}

func TestCreateReturnsTheIDOfATokenThatALostStoreLeftBehind(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		require.NoError(r, p.Retire(r.ctx, p.create("m", vm)))
		advance(3 * settle)
		var id string
		_, err := p.try("m", vm, func(_ context.Context, res ledger.Resource) (string, error) {
			r.setRecord("test/m", nil)
			id = r.createOutsideLedger(res)
			return id, nil
		})
		require.ErrorContains(r, err, "retired or lost")
		require.NoError(r, p.Retire(r.ctx, p.create("m", vm)))

		// The List lags, and the provider knows the token.
		r.listNothing()
		got, err := p.try("m", vm, func(context.Context, ledger.Resource) (string, error) { return id, nil })
		require.NoError(r, err)
		assert.Equal(r, id, got.ID)
	})
}

func TestMissingGoesOnPastAnOwnerWhoseListFails(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.createFleet(0)
		broken, gone := p.create("broken", vm), p.create("gone", vm)
		r.cloud.Reclaim(broken.ID)
		r.cloud.Reclaim(gone.ID)
		r.hookList(func(ctx context.Context, _, owner string, list listFunc) ([]ledger.Resource, error) {
			if owner == "broken" {
				return nil, errDown
			}
			return list(ctx, owner)
		})
		advance(2*sweepEvery + 2*settle)
		assert.Equal(r, 1, p.Report().Details["missing"])
		missing, err := p.Missing(r.ctx)
		require.ErrorIs(r, err, errDown)
		assert.Equal(r, []ledger.Resource{gone}, missing)
	})
}

func TestTryCreateReturnsWhatAFailedCreateWasGiven(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		var given ledger.Resource
		tried, err := p.TryCreate(r.ctx, "m", vm, "main", func(_ context.Context, res ledger.Resource) (string, error) {
			given = res
			return "half-made", errDown
		})
		require.ErrorIs(r, err, errDown)
		assert.Equal(r, given, tried)

		pending, err := p.TryCreate(r.ctx, "m", vm, "main", r.neverCalled)
		require.ErrorIs(r, err, ledger.ErrPending)
		assert.Zero(r, pending)

		p.retire(tried)
		made, err := p.TryCreate(r.ctx, "m", vm, "main", r.cloud.Create)
		require.NoError(r, err)
		assert.NotEqual(r, tried.Token, made.Token)
	})
}
