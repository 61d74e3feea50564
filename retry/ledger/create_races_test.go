package ledger_test

import (
	"cmp"
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/errs"
	"github.com/sexton/sexton/retry/ledger"
	"github.com/sexton/sexton/retry/ledger/ledgertest"
)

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
