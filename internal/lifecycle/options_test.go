package lifecycle_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/lifecycle"
	"github.com/sexton/sexton/internal/testutil"
)

// A gate holds work up, whatever its context says, until it is closed.
type gate chan struct{}

func (g gate) then(err error) func(context.Context) error {
	return func(context.Context) error {
		<-g
		return err
	}
}

func state(c *catacomb.Catacomb) string {
	synctest.Wait()
	return c.Report().State
}

// keptAlive starts a catacomb that can supervise, and returns it with its scope.
func keptAlive(t *testing.T) (*catacomb.Catacomb, *lifecycle.Scope) {
	return start(t, t.Context(), lifecycle.Options{Name: "engine", KeepAlive: true})
}

func start(t *testing.T, ctx context.Context, opts lifecycle.Options) (*catacomb.Catacomb, *lifecycle.Scope) {
	t.Helper()
	c := new(catacomb.Catacomb)
	require.NoError(t, lifecycle.Invoke(ctx, c, opts))
	return c, lifecycle.NodeOf(c).Scope()
}

func TestKeepAliveOutlastsWorkAndDelaysTheCleanups(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var dyings, cleanups atomic.Int32
		c, scope := start(t, t.Context(), lifecycle.Options{
			Name: "run", KeepAlive: true, OnDying: func() { dyings.Add(1) },
			Work: func(ctx context.Context) error {
				return catacomb.Run(ctx, "inner", func(context.Context, *catacomb.Catacomb) error { return nil }) // not kept alive
			},
		})
		require.NoError(t, c.Defer("cleanup", func(context.Context) error { cleanups.Add(1); return nil }))
		assert.Equal(t, "running", state(c))
		assert.Zero(t, dyings.Load())

		c.Kill()
		c.Kill()
		assert.EqualValues(t, 1, dyings.Load())
		assert.Equal(t, "dying", state(c))
		assert.Zero(t, cleanups.Load())
		scope.Node().Release()
		assert.NoError(t, c.Wait())
		assert.EqualValues(t, 1, cleanups.Load())
	})
}

func TestASecondReleaseEndsNothingElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := make(gate)
		c, scope := keptAlive(t)
		require.NoError(t, c.Go("job", g.then(nil)))
		c.Kill()
		scope.Node().Release()
		scope.Node().Release()
		assert.Equal(t, "dying", state(c))
		close(g)
		assert.NoError(t, c.Wait())
	})
}

func TestAFailedInvokeDoesNotKeepItsNodeAlive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		err := lifecycle.Invoke(ctx, new(catacomb.Catacomb), lifecycle.Options{KeepAlive: true})
		assert.ErrorIs(t, err, context.Canceled)
	})
}

type described struct{ *thing }

func (described) Report() catacomb.Report { return catacomb.Report{Status: "my own words"} }

func TestSelfReportsForItsCatacomb(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		engine, scope := keptAlive(t)
		w := described{new(thing)}
		w.handle = lifecycle.NewHandle(w, &w.c, nil)
		require.NoError(t, lifecycle.Invoke(scope, w, lifecycle.Options{Name: "implicit"}))
		assert.Equal(t, "engine [running]\n└─ implicit [running] my own words", engine.Report().String())
		scope.Node().Release()
		assert.NoError(t, stop(engine))
	})
}

func TestASupervisedCatacombIsAwaitedButNeitherKilledNorBlamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		engine, scope := keptAlive(t)
		results, g := make(chan error), make(gate)
		supervise := func(name string, work func(context.Context) error) (*catacomb.Catacomb, *lifecycle.Scope) {
			return start(t, context.WithoutCancel(scope), lifecycle.Options{Name: name, Work: work, OnDead: func(err error) { results <- err }})
		}
		supervise("failing", g.then(errBoom)) //lostworker:ignore it is supervised
		steady, steadyScope := supervise("steady", nil)
		assert.Len(t, engine.Report().Children, 2)
		assert.ErrorIs(t, engine.Add(steady), catacomb.ErrOwned)

		close(g)
		assert.EqualError(t, <-results, "engine/failing: boom")
		assert.Equal(t, "running", state(engine))
		assert.False(t, steadyScope.Node().SelfOrOwnerDying())

		engine.Kill()
		scope.Node().Release()
		assert.True(t, steadyScope.Node().SelfOrOwnerDying())
		assert.Equal(t, "running", state(steady))
		steady.Kill()
		assert.Equal(t, "dying", state(engine), "OnDead has not returned")
		assert.NoError(t, <-results)
		assert.NoError(t, engine.Wait())
	})
}

func TestADetachedChildDoesNotCountAsDyingWithItsContextsOwner(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		engine, scope := keptAlive(t)
		c, detached := start(t, context.WithoutCancel(scope), lifecycle.Options{Name: "detached"})
		_, reached := start(t, scope, lifecycle.Options{Name: "reached"})
		engine.Kill()
		assert.True(t, reached.Node().SelfOrOwnerDying())
		assert.False(t, detached.Node().SelfOrOwnerDying())
		scope.Node().Release()
		assert.NoError(t, errors.Join(engine.Wait(), stop(c)))
	})
}

// bound starts a catacomb that ends with w.
func bound(t *testing.T, w catacomb.Worker) *catacomb.Catacomb {
	c := new(catacomb.Catacomb)
	n := lifecycle.NodeOf(c)
	require.NoError(t, lifecycle.Invoke(t.Context(), c, lifecycle.Options{
		Name: "run", KeepAlive: true, OnDying: n.Release,
		Work: func(context.Context) error { return n.Bind(w) },
	}))
	return c
}

func TestBindFollowsAWorkerAsItStartsDyingAndKeepsItsErrorFirst(t *testing.T) {
	for want, err := range map[string]error{"w: boom": errBoom, "w: ended while still wanted": nil} {
		synctest.Test(t, func(t *testing.T) {
			g := make(gate)
			w := invoke(t, t.Context(), "w", g.then(err))
			run := bound(t, w)
			assert.Equal(t, "running", state(run))
			w.Kill()
			assert.Equal(t, "dying", state(run))
			run.Fail(errors.New("later"))
			close(g)
			assert.EqualError(t, run.Wait(), want+"; also run: later")
		})
	}
}

func TestBindNoticesAWorkerThatEndsAtAnyMoment(t *testing.T) {
	for want, err := range map[error]error{errBoom: errBoom, catacomb.ErrEnded: nil} {
		synctest.Test(t, func(t *testing.T) {
			for i := range 300 {
				c := invoke(t, t.Context(), "w", func(context.Context) error { return err })
				if i < 2 {
					synctest.Wait() // the rest race
				}
				got := bound(t, []catacomb.Worker{c, struct{ catacomb.Worker }{c}}[i%2]).Wait()
				require.ErrorIs(t, got, want)
				require.NotContains(t, got.Error(), "also")
			}
		})
	}
}

func TestKillingTheBinderIsACleanEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for i := range 300 {
			c := invoke(t, t.Context(), "w", nil)
			require.NoError(t, stop(bound(t, []catacomb.Worker{c, struct{ catacomb.Worker }{c}}[i%2])))
			require.Equal(t, "dead", state(c))
		}
	})
}

func TestWaitsStandInForTheStatusUntilTheyEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, scope := keptAlive(t)
		catacomb.SetStatus(scope, "idle")
		waits := make([]*lifecycle.Wait, 12)
		for i := range waits {
			waits[i] = lifecycle.BeginWait(scope, time.Unix(int64(i), 0), fmt.Sprint("w", i))
		}
		waits[0].End()
		assert.Regexp(t, "^w1; .*; w10; and 1 more$", c.Report().Status)
		assert.Equal(t, time.Unix(1, 0), c.Report().Details[lifecycle.DetailWaitingSince])

		for i := range waits {
			waits[i].End()
		}
		assert.Equal(t, "engine [running] idle", c.Report().String())
		scope.Node().Release()
		assert.NoError(t, stop(c))
	})
}

func TestFindStuckSaysWhereAWorkerIsAndLeavesItRunning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := make(gate)
		c := invoke(t, t.Context(), "w", g.then(nil))
		synctest.Wait()
		assert.Regexp(t, `w is at:\n\S+gate.then`, &catacomb.StuckError{Workers: lifecycle.FindStuck(c)})
		assert.Equal(t, "running", state(c))
		close(g)
		assert.NoError(t, c.Wait())
	})
}

func TestBackgroundTasksAreAwaitedButNotReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, scope := start(t, t.Context(), lifecycle.Options{Name: "ledger"})
		n, g := scope.Node(), make(gate)
		require.True(t, n.Background(func(context.Context) {}))
		assert.Equal(t, "running", state(c), "the end of one is not the end of the work")
		for range 3 {
			require.True(t, n.Background(func(context.Context) { <-g }))
		}
		assert.Empty(t, c.Report().Children)

		c.Kill()
		assert.False(t, n.Background(func(context.Context) { t.Error("it ran") }))
		assert.Equal(t, "dying", state(c))
		stuck := lifecycle.FindStuck(c)
		require.Len(t, stuck, 1)
		assert.Contains(t, stuck[0].Stack, "3 goroutines")
		close(g)
		assert.NoError(t, c.Wait())
	})
}

func TestABackgroundTasksPanicFailsItsNode(t *testing.T) {
	var log testutil.LogRecorder
	c, scope := start(t, catacomb.WithLogger(t.Context(), log.Logger()), lifecycle.Options{Name: "ledger"})
	scope.Node().Background(func(context.Context) { panic(errBoom) })
	assert.EqualError(t, c.Wait(), "ledger: panic: boom")
	assert.Len(t, log.Find("worker panicked"), 1)
}
