package ledger_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/retry"
	"github.com/sexton/sexton/retry/ledger"
	"github.com/sexton/sexton/retry/ledger/internal/quirks"
	"github.com/sexton/sexton/retry/ledger/ledgertest"
)

// createFleet leaves the config with only VMs, and gives one to each of n owners.
func (r *fixture) createFleet(n int) *process {
	r.cfg.Kinds = r.cfg.Kinds[2:]
	p := r.start()
	for i := range n {
		p.create(fleetOwner(i), vm)
	}
	return p
}

func fleetOwner(i int) string { return fmt.Sprintf("m%03d", i) }

func TestThrottledProviderGetsConcurrencyCallsInEachDelay(t *testing.T) {
	const owners, concurrency, delay = 30, 4, time.Minute
	for _, call := range []string{"list", "delete", "create"} {
		t.Run(call, func(t *testing.T) {
			withFixture(t, func(r *fixture) {
				r.cfg.Concurrency, r.cfg.Backoff, r.cfg.SweepEvery = concurrency, retry.Backoff{}, delay/2
				p := r.createFleet(owners)
				var refused []time.Time
				over := time.Now().Add(5 * delay)
				answer := func(now string) (err error) {
					time.Sleep(50 * time.Millisecond)
					if now == call && time.Now().Before(over) {
						r.with(func() { refused = append(refused, time.Now()) })
						return ledger.NotCreated(retry.After(delay, errDown))
					}
					return nil
				}
				r.hookList(func(ctx context.Context, _, owner string, list listFunc) ([]ledger.Resource, error) {
					if err := answer("list"); err != nil {
						return nil, err
					}
					return list(ctx, owner)
				})
				r.hookDelete(func(ctx context.Context, res ledger.Resource, remove deleteFunc) error {
					if err := answer("delete"); err != nil {
						return err
					}
					return remove(ctx, res)
				})
				create := func(ctx context.Context, res ledger.Resource) (string, error) {
					if err := answer("create"); err != nil {
						return "", err
					}
					return r.cloud.Create(ctx, res)
				}
				_, _ = p.try("first", vm, create) // creates have no limit until one is refused

				var wg sync.WaitGroup
				for i := range owners {
					wg.Go(func() { assert.NoError(r, p.Release(r.ctx, fleetOwner(i))) })
					wg.Go(func() { // a caller that ignores the delay
						for _, err := p.try(strconv.Itoa(i), vm, create); err != nil; _, err = p.try(strconv.Itoa(i), vm, create) {
							time.Sleep(time.Second)
						}
					})
				}
				wg.Wait()
				require.Greater(r, len(refused), concurrency)
				for i, at := range refused[concurrency:] {
					require.GreaterOrEqual(r, at.Sub(refused[i]), delay)
				}
				assert.Less(r, time.Since(over), 5*settle, "and then all goes ahead")
			})
		})
	}
}

func TestThrottledSharedListIsTheAnswerForAllItsOwners(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.createFleet(50)
		before := r.cloud.Calls()
		r.cloud.SetFaults(ledgertest.Faults{Throttle: 1, RetryAfter: time.Minute})
		for i := range 50 {
			p.tryRelease(fleetOwner(i))
		}
		advance(time.Minute - time.Second)
		before.List++
		assert.Equal(r, before, r.cloud.Calls())
		assert.Equal(r, 50, p.Report().Details["failing"])
	})
}

// A List that asks several zones at once fails with all of their errors.
func TestDelayCountsInAnyErrorOfACatacomb(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.createFleet(1)
		lists := 0
		r.hookList(func(ctx context.Context, _, owner string, list listFunc) ([]ledger.Resource, error) {
			if owner == "" {
				return list(ctx, owner)
			}
			r.with(func() { lists++ })
			return nil, catacomb.Run(ctx, "zones", func(_ context.Context, c *catacomb.Catacomb) error {
				c.Fail(errDown)
				return retry.After(time.Hour, errors.New("too many requests"))
			})
		})
		p.tryRelease(fleetOwner(0))
		advance(50 * time.Minute)
		assert.Equal(r, 1, locked(r, &lists))
	})
}

func TestOneOwnersDelayHoldsUpNoOtherAndSurvivesAChange(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.createFleet(2)
		refused := 0
		r.hookDelete(func(ctx context.Context, res ledger.Resource, remove deleteFunc) error {
			if res.Owner == fleetOwner(0) {
				r.with(func() { refused++ })
				return retry.After(time.Hour, errDown)
			}
			return remove(ctx, res)
		})
		p.retire(p.create(fleetOwner(0), vm))
		advance(time.Second)
		p.tryRelease(fleetOwner(0))
		assert.Less(r, p.release(fleetOwner(1)), 2*settle)
		advance(50 * time.Minute)
		assert.Equal(r, 1, locked(r, &refused))
	})
}

func TestTryCreateIsPendingWhileCreatesAreThrottled(t *testing.T) {
	withFixture(t, func(r *fixture) {
		r.cfg.Concurrency = 1
		p := r.start()
		_, _ = p.try("a", vm, fails(ledger.NotCreated(retry.After(time.Hour, errDown))))
		_, err := p.TryCreate(r.ctx, "b", vm, "main", r.neverCalled)
		assert.Equal(r, time.Hour, r.pendingFor(err))
		assert.ErrorContains(r, err, "throttling creates of vm")
		p.create("b", nic)
		assert.Less(r, p.release("a"), 2*settle)
	})
}

func TestConcurrencyBoundsListsButNotCreates(t *testing.T) {
	withFixture(t, func(r *fixture) {
		r.cfg.Concurrency = 3
		running, most := map[string]int{}, map[string]int{}
		count := func(call string, d time.Duration) {
			r.with(func() { running[call]++; most[call] = max(most[call], running[call]) })
			time.Sleep(d)
			r.with(func() { running[call]-- })
		}
		r.hookList(func(context.Context, string, string, listFunc) ([]ledger.Resource, error) {
			count("list", time.Second)
			return nil, nil
		})
		p := r.start()
		var wg sync.WaitGroup
		for i := range 12 {
			wg.Go(func() {
				_, err := p.try(strconv.Itoa(i), []string{nic, vm}[i%2], func(context.Context, ledger.Resource) (string, error) {
					count("create", time.Minute)
					return "id", nil
				})
				assert.NoError(r, err)
			})
		}
		wg.Wait()
		assert.Equal(r, map[string]int{"list": 3, "create": 12}, most)
	})
}

// releaseAtOnce releases owners of a fleet, and checks that nothing of theirs is left.
func (p *process) releaseAtOnce(from, to int) {
	var wg sync.WaitGroup
	for i := from; i < to; i++ {
		wg.Go(func() {
			assert.NoError(p.r, p.Release(p.r.ctx, fleetOwner(i)))
			assert.Empty(p.r, p.r.cloud.Resources(fleetOwner(i)))
		})
	}
	wg.Wait()
}

func TestListOfOnePageOrphansNothingAndIsReported(t *testing.T) {
	for name, test := range map[string]struct {
		age          time.Duration
		lose, atOnce bool
	}{
		"settled":    {age: settle, atOnce: true},
		"just made":  {},
		"no records": {lose: true},
	} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, func(r *fixture) {
				r.cfg.Retain = time.Minute
				p := r.createFleet(60)
				advance(test.age)
				for i := 20; i < 60 && test.lose; i++ {
					r.setRecord("test/"+fleetOwner(i), nil)
				}
				r.cloud.SetFaults(ledgertest.Faults{LostDelete: 0.8})
				quirks.Set(r.cloud, quirks.Quirks{PageSize: 10})
				p.releaseAtOnce(20, 60)
				if !test.atOnce {
					advance(2 * sweepEvery)
				}
				assert.Contains(r, p.Report().Error, "the List of every vm returned 10 and lacks")
				assert.Contains(r, p.Report().Details["incompleteList"], vm)
				assert.Contains(r, r.logged(), "a List is incomplete")

				advance(time.Hour)
				missing, err := p.Missing(r.ctx)
				require.NoError(r, err)
				assert.Empty(r, missing, "what is past the page is not missing")
				assert.NotEmpty(r, r.record("test/"+fleetOwner(59)), "nor known to be gone")

				r.cloud.SetFaults(ledgertest.Faults{})
				quirks.Set(r.cloud, quirks.Quirks{})
				advance(sweepEvery)
				assert.Empty(r, p.Report().Error)
			})
		})
	}
}

// A provider that filters each page after reading it may return an empty first one.
func TestSharedListThatIsWronglyEmptyOrphansNothing(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.createFleet(20)
		r.hookList(func(ctx context.Context, _, owner string, list listFunc) ([]ledger.Resource, error) {
			if owner == "" {
				return nil, nil
			}
			return list(ctx, owner)
		})
		r.cloud.SetFaults(ledgertest.Faults{LostDelete: 0.9})
		p.releaseAtOnce(0, 20)
	})
}

func TestLaggingListIsNotReportedAsIncomplete(t *testing.T) {
	withFixture(t, func(r *fixture) {
		r.cloud.SetFaults(ledgertest.Faults{Lag: settle, Latency: time.Second})
		p := r.createFleet(60)
		p.releaseAtOnce(0, 30)
		p.releaseAtOnce(30, 50)
		advance(time.Hour)
		assert.NotContains(r, r.logged(), "WARN")
	})
}

func TestTokenIdentifiesAResourceWhateverOwnerIsListed(t *testing.T) {
	long := strings.Repeat("x", 63)
	for live, alike := range map[string]string{"ABC": "abc", "abc": "ABC", long + "1": long} {
		withFixture(t, func(r *fixture) {
			quirks.Set(r.cloud, quirks.Quirks{ShortLabels: true})
			p := r.start()
			p.failedCreate(live, r.takesEffectAfter(0))
			advance(settle)
			assert.Empty(r, p.strayIDs())
			p.create(alike, vm)
			p.release(alike)
			kept, err := p.try(live, vm, r.neverCalled)
			require.NoError(r, err)

			p.release(alike)
			advance(time.Hour)
			assert.Empty(r, p.Report().Details)
			record := r.record("test/" + live)
			r.setRecord("test/"+live, []byte(strings.Replace(record, `"version":1`, `"version":9`, 1)))
			p.release(alike)
			advance(time.Hour)
			assert.Equal(r, []ledger.Resource{kept}, r.cloud.Resources(""), "even if its record cannot be read")

			r.setRecord("test/"+live, []byte(record))
			p.release(live)
			r.createOutsideLedger(kept)
			advance(2 * sweepEvery)
			r.wantNoResources()
		})
	}
}

func TestListedResourceWithNoTokenFailsTheList(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		p.failedCreate("m", r.takesEffectAfter(0))
		advance(settle)
		quirks.Set(r.cloud, quirks.Quirks{NoTags: 1})
		_, createErr := p.try("m", vm, r.neverCalled)
		_, straysErr := p.Strays(r.ctx)
		r.failDeletes(ledger.ErrNotFound)
		for _, err := range []error{createErr, straysErr, p.stillReleasing("m", 10*settle)} {
			assert.ErrorContains(r, err, `"vm-1" is listed without a token`)
		}
	})
}

// failsInTurn returns the error of a retry loop whose attempts fail with each of errs.
func failsInTurn(ctx context.Context, errs ...error) error {
	return retry.Do(ctx, "call", retry.Policy{Attempts: len(errs)}, func(context.Context) (err error) {
		err, errs = errs[0], errs[1:]
		return err
	})
}

func TestNotCreatedMustCoverEveryAttempt(t *testing.T) {
	withFixture(t, func(r *fixture) {
		refusal := retry.Permanent(ledger.NotCreated(errDown))
		p := r.start()
		for i, test := range []struct {
			err    error
			proven bool
		}{
			{failsInTurn(r.ctx, refusal), true},
			{failsInTurn(r.ctx, errDown, refusal), false},
			{fmt.Errorf("vm: %w", failsInTurn(r.ctx, errDown, refusal)), false},
			{ledger.NotCreated(failsInTurn(r.ctx, errDown, refusal)), false},
		} {
			p.failedCreate(strconv.Itoa(i), fails(test.err))
			_, err := p.TryCreate(r.ctx, strconv.Itoa(i), vm, "main", r.cloud.Create)
			assert.Equal(r, !test.proven, errors.Is(err, ledger.ErrPending), test.err)
		}

		r.cloud.SetFaults(ledgertest.Faults{RetriedCreate: 1, Lag: settle})
		p.failedCreate("sdk", r.cloud.Create)
		_, err := p.try("sdk", vm, r.neverCalled)
		assert.NoError(r, err)
	})
}

type notFoundError struct{}

func (notFoundError) Error() string        { return "404" }
func (notFoundError) Is(target error) bool { return target == ledger.ErrNotFound }

// An aggregate is a list of errors with no Unwrap method, as Kubernetes has.
type aggregate []error

func (a aggregate) Error() string        { return errors.Join(a...).Error() }
func (a aggregate) Errors() []error      { return a }
func (a aggregate) Is(target error) bool { return errors.Is(errors.Join(a...), target) }

// A multiError is another, as HashiCorp has.
type multiError []error

func (m multiError) Error() string          { return aggregate(m).Error() }
func (m multiError) WrappedErrors() []error { return m }
func (m multiError) Is(target error) bool   { return aggregate(m).Is(target) }

func TestNotCreatedMustCoverEveryWrappedError(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		p.failedCreate("m", fails(fmt.Errorf("%w, after %w", ledger.NotCreated(errDown), context.DeadlineExceeded)))
		_, err := p.TryCreate(r.ctx, "m", vm, "main", r.neverCalled)
		assert.ErrorIs(r, err, ledger.ErrPending)
	})
}

func TestNotFoundMustCoverEveryFailure(t *testing.T) {
	withFixture(t, func(r *fixture) {
		mixed := errors.Join(ledger.ErrNotFound, errDown)
		tagged := fmt.Errorf("%w: %w", ledger.ErrNotFound, errors.New("404"))
		p := r.start()
		for i, test := range []struct {
			err  error
			gone bool
		}{
			{fmt.Errorf("vm: %w", errors.Join(ledger.ErrNotFound, notFoundError{})), true},
			{failsInTurn(r.ctx, errDown, ledger.ErrNotFound), true},
			{mixed, false},
			{tagged, true},
			{fmt.Errorf("%w (%w)", errDown, ledger.ErrNotFound), true},
			{errors.Join(tagged, fmt.Errorf("disk: %w", tagged)), true},
			{failsInTurn(r.ctx, errDown, tagged), true},
			{aggregate{tagged, ledger.ErrNotFound}, true},
			{aggregate{tagged, errDown}, false},
			{multiError{tagged, errDown}, false},
			{errors.Join(tagged, errDown), false},
			{errors.Join(tagged, (*retry.Error)(nil)), false},
			{fmt.Errorf("%w: %w", mixed, errDown), false},
			{fmt.Errorf("%w: %w", ledger.ErrNotFound, ledger.ErrInUse), false},
			{failsInTurn(r.ctx, errDown, mixed), false},
		} {
			p.create(strconv.Itoa(i), vm)
			r.listNothing()
			r.failDeletes(test.err)
			assert.Equal(r, test.gone, p.releaseWithin(strconv.Itoa(i), 3*settle) == nil, test.err)
		}
	})
}

func TestSlowDeleteCostsFewCallsWhateverSettleIs(t *testing.T) {
	for _, settle := range []time.Duration{time.Millisecond, 100 * time.Millisecond, time.Second, 5 * time.Second, time.Minute, 10 * time.Minute} {
		withFixture(t, func(r *fixture) {
			r.cfg.Kinds[2].Settle = settle
			p := r.createFleet(1)
			r.cloud.SetFaults(ledgertest.Faults{DeleteTakes: 5 * time.Minute})
			before, writes := r.cloud.Calls(), 0
			r.hookSwap(func(_ context.Context, swap func() error) error { writes++; return swap() })
			assert.Less(r, p.release(fleetOwner(0)), 7*time.Minute+settle)
			after := r.cloud.Calls()
			assert.LessOrEqual(r, slices.Max([]int{after.List - before.List, after.Delete}), 15, settle)
			assert.Equal(r, 4, writes, "released, sighted, unlisted and finished")
		})
	}
}
