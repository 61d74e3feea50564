package metrics_test

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/metrics"
	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/retry"
)

func TestCountersExistFromZeroAndSurviveRestarts(t *testing.T) {
	for name, c := range map[string]struct {
		end              func() error
		failures, panics float64
	}{
		"panic":  {func() error { panic("bug") }, 3, 3},
		"error":  {func() error { return errBoom }, 3, 0},
		"reload": {func() error { return dependency.ErrBounce }, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			inApp(t, func(a *app) {
				a.manifold(90*time.Second, c.end)
				a.expectCounts("app/engine/worker", 1, 0, 0, 0)
				time.Sleep(5 * time.Minute)
				a.expectCounts("app/engine/worker", 4, c.failures, c.panics, c.failures)
				require.NoError(a, catacomb.Stop(a.Context(), &a.root))
				a.expectCounts("app/engine/worker", 4, c.failures, c.panics, c.failures)
			})
		})
	}
}

func TestAPanicCountsOnceHoweverManyOwnersItFails(t *testing.T) {
	inApp(t, func(a *app) {
		child := new(catacomb.Catacomb)
		require.NoError(a, catacomb.Invoke(a.ctx, catacomb.Plan{Name: "child", Site: child, Work: func(context.Context) error {
			time.Sleep(time.Second)
			panic("bug")
		}}))
		a.add(child)
		require.Error(a, a.root.Wait())
		a.expectCounts("app/child", 1, 1, 1, 0)
		a.expectCounts("app", 1, 1, 0, 0)
	})
}

func TestEachPanicOfOneWorkerCounts(t *testing.T) {
	inApp(t, func(a *app) {
		bug := func(context.Context) error { panic("bug") }
		require.NoError(a, a.root.Defer("flush", bug))
		require.NoError(a, a.root.Go("load", bug))
		require.Error(a, a.root.Wait())
		a.expectCounts("app", 1, 1, 2, 0)
	})
}

func TestAPanicIsRememberedOnlyWhileItsErrorIs(t *testing.T) {
	inApp(t, func(a *app) {
		fail := func(err error) {
			a.collector.Observe(catacomb.Event{Kind: catacomb.EventRetrying, Group: "w", Err: err})
		}
		kept := &catacomb.PanicError{Value: "kept"}
		fail(kept)
		var last weak.Pointer[catacomb.PanicError]
		for range 5 {
			for range 1000 {
				p := &catacomb.PanicError{Value: "dropped"}
				last = weak.Make(p)
				fail(p)
			}
			runtime.GC()
		}
		fail(kept)
		a.expectCounts("w", 0, 0, 5001, 5002)
		assert.Nil(a, last.Value(), "the collector keeps a panic's value and stack alive")
	})
}

func TestAQueuesKeysCountFromZero(t *testing.T) {
	inApp(t, func(a *app) {
		q := queue(func(context.Context, int) error { panic("bug") })
		a.add(q)
		a.expectCounts("app/jobs/*", 0, 0, 0, 0)
		require.NoError(a, q.Add(1, 2, 3))
		a.expectCounts("app/jobs/*", 0, 0, 3, 3)
	})
}

func TestARetryLoopOutsideAnyWorkerHasAnEmptyGroup(t *testing.T) {
	inApp(t, func(a *app) {
		ctx := catacomb.WithObserver(catacomb.WithLogger(a.Context(), catacomb.Logger(a.ctx)), a.collector.Observe)
		require.ErrorIs(a, retry.Do(ctx, "call", retry.Policy{Attempts: 3}, func(context.Context) error { return errBoom }), errBoom)
		a.expectCounts("", 0, 0, 0, 2)
	})
}

func TestASlowStopIsCounted(t *testing.T) {
	inApp(t, func(a *app) {
		require.NoError(a, a.root.Defer("flush", func(context.Context) error {
			time.Sleep(10 * time.Second)
			return nil
		}))
		require.NoError(a, catacomb.Stop(a.Context(), &a.root))
		a.expect(map[string]float64{`sexton_worker_slow_stops_total{group="app"}`: 1})
	})
}

func TestTenThousandTenantsAddNoSeries(t *testing.T) {
	inApp(t, func(a *app) {
		tenants := dependency.NewSet(dependency.SetConfig[string, int, int]{
			Name: "tenants",
			Start: func(_ context.Context, c *catacomb.Catacomb, _ string, n int) (int, error) {
				switch n % 100 {
				case 0:
					q := queue(blockUntilStopped)
					if err := c.Add(q); err != nil {
						return 0, err
					}
					return 0, q.Add(1, 2, 3)
				case 1:
					return 0, errBoom
				}
				return 0, nil
			},
		})
		a.add(tenants)
		put := func(from, to int) {
			for n := from; n < to; n++ {
				require.NoError(a, tenants.Put(fmt.Sprintf("namespace-%d/tenant-%[1]d", n), n))
			}
		}
		put(0, 1)
		one := len(a.scrape())
		put(1, 10_000)
		all := a.scrape()
		assert.Len(a, all, one)
		assert.Equal(a, 10_000.0, all[`sexton_worker_starts_total{group="app/tenants/*"}`])
		assert.Equal(a, 100.0, all[`sexton_problems{kind="backing off",severity="warning"}`])
		assert.Equal(a, 200.0, all[`sexton_queue_depth{group="app/tenants/*/jobs"}`])
	})
}

// startsOf returns how many groups there are, and the sum of their starts.
func startsOf(a *app) (groups int, total float64) {
	for name, value := range a.scrape() {
		if strings.HasPrefix(name, "sexton_worker_starts_total") {
			groups, total = groups+1, total+value
		}
	}
	return groups, total
}

func TestChildrenNamedAfterTenantsLeaveRoomForOtherGroups(t *testing.T) {
	inApp(t, func(a *app) {
		for n := range 10_000 {
			a.collector.Observe(catacomb.Event{Kind: catacomb.EventStarted, Group: fmt.Sprint("app/sessions/user-", n)})
		}
		a.manifold(time.Hour, nil)
		a.expectCounts("app/sessions/user-99", 1, 0, 0, 0)
		a.expectCounts("app/sessions/*", 9900, 0, 0, 0)
		a.expectCounts("app/engine/worker", 1, 0, 0, 0)
	})
}

func TestGroupsAreCappedAndNoEventIsLost(t *testing.T) {
	inApp(t, func(a *app) {
		for n := range 10_000 {
			a.collector.Observe(catacomb.Event{Kind: catacomb.EventStarted, Group: fmt.Sprintf("app/%d/%d", n/100, n%100)})
		}
		groups, total := startsOf(a)
		assert.InDelta(a, 990, groups, 11)
		assert.Equal(a, 10_001.0, total)
	})
}

func TestAnyNameMakesAValidLabel(t *testing.T) {
	inApp(t, func(a *app) {
		names := []string{"\xff", "\xfe", "a\n\"b\"", "/", "//", "", "a/", "/a", "(other)", "(other)/a", "*"}
		for _, name := range names {
			a.collector.Observe(catacomb.Event{Kind: catacomb.EventStarted, Group: name})
			a.collector.Observe(catacomb.Event{Kind: 99, Group: name})
		}
		_, total := startsOf(a)
		assert.Equal(a, float64(1+len(names)), total)
	})
}

func BenchmarkObserve(b *testing.B) {
	c := metrics.New()
	for b.Loop() {
		c.Observe(catacomb.Event{Kind: catacomb.EventStarted, Group: "app/engine/tenants/*"})
	}
}
