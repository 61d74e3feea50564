package dependency_test

import (
	"context"
	"fmt"
	"math"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/catacombtest"
	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/internal/testutil"
	"github.com/sexton/sexton/retry"
)

type (
	setConfig = dependency.SetConfig[string, []int, int]
	set       = dependency.Set[string, []int, int]
)

// set returns a registered set of traced members, whose values are the sums of
// their specs.
func (r *fixture) set(cfg setConfig, also ...starter) *set {
	cfg.Backoff = exact
	cfg.Start = func(ctx context.Context, c *catacomb.Catacomb, name string, spec []int) (sum int, err error) {
		for _, n := range spec {
			sum += n
		}
		_, err = r.traced(key(name), nil, also...).Start(ctx, c, dependency.Inputs{})
		return sum, err
	}
	s := dependency.NewSet(cfg)
	catacombtest.Own(r, s)
	return s
}

// loggedSet is a set that logs to the fixture, and that an engine's manifold owns.
func loggedSet[K comparable, S any](r *fixture, cfg dependency.SetConfig[K, S, int]) *dependency.Set[K, S, int] {
	cfg.Backoff = exact
	s := dependency.NewSet(cfg)
	r.install(workerManifold("owner", nil, func(context.Context, *catacomb.Catacomb, dependency.Inputs) (catacomb.Worker, error) {
		return s, nil
	}))
	return s
}

func startsAtOnce[K comparable, S any](context.Context, *catacomb.Catacomb, K, S) (int, error) {
	return 0, nil
}

func TestSetDoesNothingUntilItIsRegistered(t *testing.T) {
	s := dependency.NewSet(setConfig{Name: "machines"})
	_, err := s.Get(t.Context(), "a")
	for _, err := range []error{err, s.Put("a", nil), s.Sync(nil), s.Delete("a"), s.Restart("a"), s.Wait()} {
		assert.ErrorIs(t, err, catacomb.ErrUnregistered)
		assert.ErrorContains(t, err, `set "machines" (made at set_test.go:`)
	}
	assert.Empty(t, s.Status())
	assert.Equal(t, "machines [inert]", s.Report().String())
	assert.NoError(t, catacomb.Stop(t.Context(), s))
}

func TestBadSetConfigFailsTheRegistration(t *testing.T) {
	start := func(context.Context, *catacomb.Catacomb, string, []int) (int, error) { return 0, nil }
	for want, cfg := range map[string]setConfig{
		"SetConfig.Start":       {},
		"SetConfig.Attempts":    {Start: start, Attempts: -1},
		"SetConfig.MaxStarting": {Start: start, MaxStarting: -1},
		"SetConfig.Backoff.Max": {Start: start, Backoff: retry.Backoff{Max: -1}},
	} {
		s := dependency.NewSet(cfg)
		assert.ErrorContains(t, catacomb.Run(t.Context(), "owner", func(_ context.Context, c *catacomb.Catacomb) error { return c.Add(s) }), want)
		assert.ErrorIs(t, s.Put("a", nil), catacomb.ErrDying)
	}
}

func TestSyncTouchesOnlyWhatChanged(t *testing.T) {
	withEngine(t, func(r *fixture) {
		s := r.set(setConfig{})
		require.NoError(r, s.Sync(map[string][]int{"same": {1}, "changed": {1}, "gone": {1}}))
		r.drain()
		require.NoError(r, s.Sync(map[string][]int{"same": {1}, "changed": {2}, "new": {1}}))
		assert.ElementsMatch(r, []string{"-changed", "+changed", "-gone", "+new"}, r.drain())
		assert.Len(r, s.Status(), 3)

		require.NoError(r, s.Sync(nil))
		assert.Len(r, r.drain(), 3)
		assert.Empty(r, s.Status())
	})
}

func TestEqualDecidesAndRunsOutsideTheLock(t *testing.T) {
	withEngine(t, func(r *fixture) {
		var s *set
		s = r.set(setConfig{Equal: func(a, b []int) bool { return len(s.Status()) > 0 && len(a) == len(b) }})
		for _, spec := range [][]int{{1}, {2}, {1, 2}} {
			require.NoError(r, s.Put("a", spec))
			synctest.Wait()
		}
		assert.Equal(r, []string{"+a", "-a", "+a"}, r.drain())
	})
}

func TestConcurrentPutsOfOneSpecStartOneRun(t *testing.T) {
	withEngine(t, func(r *fixture) {
		s := r.set(setConfig{})
		var puts sync.WaitGroup
		for range 20 {
			puts.Go(func() { assert.NoError(r, s.Put("a", []int{1})) })
		}
		puts.Wait()
		assert.Equal(r, []string{"+a"}, r.drain())
	})
}

func TestChangesNeverBlockNorOverlapNorShowTheOldRun(t *testing.T) {
	for name, change := range map[string]func(*set) error{
		"Put":  func(s *set) error { return s.Put("a", []int{2}) },
		"Sync": func(s *set) error { return s.Sync(map[string][]int{"a": {2}}) },
		"Delete and Put": func(s *set) error {
			if err := s.Delete("a"); err != nil {
				return err
			}
			return s.Put("a", []int{2})
		},
	} {
		t.Run(name, func(t *testing.T) {
			withEngine(t, func(r *fixture) {
				s := r.set(setConfig{}, slowToStop(time.Second))
				require.NoError(r, s.Put("a", []int{1}))
				r.drain()
				began := time.Now()
				require.NoError(r, change(s))
				assert.Zero(r, time.Since(began))

				got, err := s.Get(r.ctx, "a")
				require.NoError(r, err)
				assert.Equal(r, 2, got)
				assert.Equal(r, []string{"-a", "+a"}, r.drain())
			})
		})
	}
}

func TestChangesAreSafeUnderALockThatMembersTake(t *testing.T) {
	withEngine(t, func(r *fixture) {
		s := r.set(setConfig{})
		require.NoError(r, s.Put("a", nil))
		r.drain()
		r.mu.Lock() // each run's start and cleanup need it
		assert.NoError(r, s.Restart("a"))
		assert.NoError(r, s.Put("b", nil))
		assert.NoError(r, s.Sync(map[string][]int{"b": {1}}))
		assert.NoError(r, s.Delete("b"))
		r.mu.Unlock()
		synctest.Wait()
		assert.Empty(r, s.Status())
	})
}

func TestAbsentKeyIsNotInstalled(t *testing.T) {
	withEngine(t, func(r *fixture) {
		s := r.set(setConfig{}, slowToStop(time.Minute), fails(errBoom))
		require.NoError(r, s.Put("a", nil))
		time.AfterFunc(time.Second, func() { assert.NoError(r, s.Delete("a")) })
		began := time.Now()
		_, err := s.Get(r.ctx, "a")
		assert.Equal(r, time.Second, time.Since(began))
		for _, err := range []error{err, s.Delete("a"), s.Restart("a"), s.Delete("never")} {
			assert.ErrorIs(r, err, dependency.ErrNotInstalled)
		}
		assert.Equal(r, dependency.Stopping, s.Status()["a"].State)
	})
}

func TestMembersFailAloneAndANewSpecRevivesThem(t *testing.T) {
	withEngine(t, func(r *fixture) {
		s := r.set(setConfig{Attempts: 2})
		require.NoError(r, s.Sync(map[string][]int{"a": nil, "b": nil}))
		for range 2 {
			sleep(time.Second)
			r.run("a").Fail(errBoom)
		}
		_, err := s.Get(r.ctx, "a")
		assert.ErrorIs(r, err, errBoom)
		assert.Equal(r, 1, s.Status()["b"].Starts)

		require.NoError(r, s.Put("a", nil))
		assert.Equal(r, dependency.Failed, s.Status()["a"].State)
		require.NoError(r, s.Put("a", []int{1}))
		_, err = s.Get(r.ctx, "a")
		assert.NoError(r, err)
	})
}

func TestMemberRemovesItselfButNotItsSuccessor(t *testing.T) {
	withEngine(t, func(r *fixture) {
		s := r.set(setConfig{}, slowToStop(time.Second))
		require.NoError(r, s.Sync(map[string][]int{"done": nil, "replaced": nil}))
		synctest.Wait()
		r.run("done").Fail(dependency.ErrUninstall)
		r.run("replaced").Fail(dependency.ErrUninstall)
		require.NoError(r, s.Put("replaced", []int{1}))
		sleep(time.Second)
		assert.NotContains(r, s.Status(), "done")
		assert.Equal(r, dependency.Running, s.Status()["replaced"].State)
	})
}

func TestFatalStopsTheSet(t *testing.T) {
	withEngine(t, func(r *fixture) {
		s := r.set(setConfig{}, fails(dependency.Fatal(errBoom)))
		require.NoError(r, s.Put("a", nil))
		assert.ErrorIs(r, catacombtest.Died(r, s), errBoom)
		assert.ErrorIs(r, s.Put("b", nil), catacomb.ErrDying)
	})
}

func TestKeysThatPrintAlikeStayApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := dependency.NewSet(dependency.SetConfig[any, int, string]{
			Start: func(_ context.Context, _ *catacomb.Catacomb, key any, _ int) (string, error) {
				return fmt.Sprintf("%T", key), nil
			},
		})
		catacombtest.Own(t, s)
		require.NoError(t, s.Sync(map[any]int{1: 0, "1": 0, "": 0}))
		for _, key := range []any{1, "1", ""} {
			got, err := s.Get(t.Context(), key)
			require.NoError(t, err)
			assert.Equal(t, fmt.Sprintf("%T", key), got)
		}
		assert.Len(t, s.Report().Children, 3)
		assert.ErrorContains(t, s.Put(math.NaN(), 0), "not equal to itself")
	})
}

func TestPointerKeyIsNotReadForItsName(t *testing.T) {
	type tenant struct{ password string }
	synctest.Test(t, func(t *testing.T) {
		s := dependency.NewSet(dependency.SetConfig[any, int, int]{
			Start: func(context.Context, *catacomb.Catacomb, any, int) (int, error) { return 0, nil },
		})
		catacombtest.Own(t, s)
		plain := &tenant{"secret"}
		require.NoError(t, s.Sync(map[any]int{plain: 0, time.UTC: 0}))
		childOf(t, s.Report(), fmt.Sprintf("%p", plain))
		childOf(t, s.Report(), "UTC")
	})
}

func TestKeysThatComeAndGoLeaveNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := dependency.NewSet(dependency.SetConfig[int, int, int]{
			Start: func(context.Context, *catacomb.Catacomb, int, int) (int, error) { return 0, nil },
		})
		catacombtest.Own(t, s)
		before := testutil.LiveHeap()
		for key := range 2000 {
			require.NoError(t, s.Sync(map[int]int{key: 0}))
			synctest.Wait()
		}
		assert.Less(t, testutil.LiveHeap()-before, int64(200_000))
	})
}

func TestNewSpecCutsTheDelayAndKeepsTheCount(t *testing.T) {
	withEngine(t, func(r *fixture) {
		s := r.set(setConfig{}, fails(errBoom))
		for spec := range 3 {
			require.NoError(r, s.Put("a", []int{spec}))
			synctest.Wait()
			assert.Equal(r, spec+1, s.Status()["a"].Failures)
		}
	})
}

type secretKey int

func (secretKey) String() string { return "hidden" }

func TestKeysThatPrintAlikeCostNoMoreThanOthers(t *testing.T) {
	withEngine(t, func(r *fixture) {
		s := loggedSet(r, dependency.SetConfig[secretKey, int, int]{Start: startsAtOnce[secretKey, int]})
		var key secretKey
		allocations := testing.AllocsPerRun(1000, func() {
			key++
			_ = s.Put(key, 0)
		})
		assert.Less(r, allocations, 100.0)
		assert.Len(r, s.Report().Children, 1001)
	})
}

func TestSetsFilterMapsAMembersFailure(t *testing.T) {
	withEngine(t, func(r *fixture) {
		s := r.set(setConfig{Filter: retry.Permanent}, fails(errBoom))
		require.NoError(r, s.Put("a", nil))
		_, err := s.Get(r.ctx, "a")
		assert.ErrorIs(r, err, errBoom)
		assert.Equal(r, dependency.Failed, s.Status()["a"].State)
	})
}
