package core_test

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
	"github.com/sexton/sexton/internal/core"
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

// held starts a catacomb that can supervise, and returns it with its scope.
func held(t *testing.T) (*catacomb.Catacomb, core.Scope) {
	inv := &core.Invocation{Context: t.Context(), Hold: true}
	return invoke(t, inv, "engine", nil), inv.Scope
}

func TestAHoldOutlastsWorkAndDelaysTheCleanups(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var dyings, cleanups atomic.Int32
		inv := &core.Invocation{Context: t.Context(), Hold: true, OnDying: func() { dyings.Add(1) }}
		c := invoke(t, inv, "run", func(ctx context.Context) error {
			assert.Same(t, inv.Scope, core.ScopeOf(ctx))
			return catacomb.Run(ctx, "inner", func(context.Context, *catacomb.Catacomb) error { return nil }) // not held
		})
		require.NoError(t, c.Defer("cleanup", func(context.Context) error { cleanups.Add(1); return nil }))
		assert.Equal(t, "running", state(c))
		assert.Zero(t, dyings.Load())

		c.Kill()
		c.Kill()
		assert.EqualValues(t, 1, dyings.Load())
		assert.Equal(t, "dying", state(c))
		assert.Zero(t, cleanups.Load())
		inv.Scope.Release()
		assert.NoError(t, c.Wait())
		assert.EqualValues(t, 1, cleanups.Load())
	})
}

func TestASecondReleaseEndsNothingElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := make(gate)
		c, scope := held(t)
		require.NoError(t, c.Go("job", g.then(nil)))
		c.Kill()
		scope.Release()
		scope.Release()
		assert.Equal(t, "dying", state(c))
		close(g)
		assert.NoError(t, c.Wait())
	})
}

func TestAFailedInvokeReleasesItsHold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		err := catacomb.Invoke(&core.Invocation{Context: ctx, Hold: true}, catacomb.Plan{Site: new(catacomb.Catacomb)})
		assert.ErrorIs(t, err, context.Canceled)
	})
}

type described struct{ catacomb.Worker }

func (described) Report() catacomb.Report { return catacomb.Report{Status: "my own words"} }

func TestSelfReportsForItsCatacomb(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		engine, scope := held(t)
		invoke(t, &core.Invocation{Context: scope, Self: described{}}, "ward", nil) //lostworker:ignore it is left as a ward
		assert.Equal(t, "engine [running]\n└─ ward [running] my own words", engine.Report().String())
		scope.Release()
		assert.NoError(t, stop(engine))
	})
}

func TestASupervisedCatacombIsAwaitedButNeitherKilledNorBlamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		engine, scope := held(t)
		results, g := make(chan error), make(gate)
		supervise := func(name string, work func(context.Context) error) (*catacomb.Catacomb, core.Scope) {
			inv := &core.Invocation{Context: context.WithoutCancel(scope), OnDead: func(err error) { results <- err }}
			return invoke(t, inv, name, work), inv.Scope
		}
		supervise("failing", g.then(errBoom)) //lostworker:ignore it is supervised
		steady, steadyScope := supervise("steady", nil)
		assert.Len(t, engine.Report().Children, 2)
		assert.ErrorIs(t, engine.Add(steady), catacomb.ErrOwned)

		close(g)
		assert.EqualError(t, <-results, "engine/failing: boom")
		assert.Equal(t, "running", state(engine))
		assert.False(t, steadyScope.Doomed())

		engine.Kill()
		scope.Release()
		assert.True(t, steadyScope.Doomed())
		assert.Equal(t, "running", state(steady))
		steady.Kill()
		assert.Equal(t, "dying", state(engine), "OnDead has not returned")
		assert.NoError(t, <-results)
		assert.NoError(t, engine.Wait())
	})
}

func TestAFreedWardIsNotDoomedWithItsGuardian(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		engine, scope := held(t)
		freed, reached := &core.Invocation{Context: context.WithoutCancel(scope)}, &core.Invocation{Context: scope}
		c := invoke(t, freed, "freed", nil)
		invoke(t, reached, "reached", nil) //lostworker:ignore it is left as a ward
		engine.Kill()
		assert.True(t, reached.Scope.Doomed())
		assert.False(t, freed.Scope.Doomed())
		scope.Release()
		assert.NoError(t, errors.Join(engine.Wait(), stop(c)))
	})
}

// bound starts a held catacomb that ends with w.
func bound(t *testing.T, w catacomb.Worker) *catacomb.Catacomb {
	inv := &core.Invocation{Context: t.Context(), Hold: true}
	inv.OnDying = func() { inv.Scope.Release() }
	return invoke(t, inv, "run", func(context.Context) error { return inv.Scope.Bind(w) })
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
		c, scope := held(t)
		catacomb.SetStatus(scope, "idle")
		waits := make([]core.Wait, 12)
		for i := range waits {
			waits[i].Since = time.Unix(int64(i), 0)
			waits[i].Set(fmt.Sprint("w", i))
			scope.BeginWait(&waits[i])
		}
		scope.EndWait(&waits[0])
		assert.Regexp(t, "^w1; .*; w10; and 1 more$", c.Report().Status)
		assert.Equal(t, waits[1].Since, c.Report().Details[core.DetailWaitingSince])

		for i := range waits {
			scope.EndWait(&waits[i])
		}
		assert.Equal(t, "engine [running] idle", c.Report().String())
		scope.Release()
		assert.NoError(t, stop(c))
	})
}

func TestBlockedSaysWhereAWorkerIsAndLeavesItRunning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := make(gate)
		c := invoke(t, t.Context(), "w", g.then(nil))
		synctest.Wait()
		assert.Regexp(t, `w is at:\n\S+gate.then`, core.Blocked(c))
		assert.Equal(t, "running", state(c))
		close(g)
		assert.NoError(t, c.Wait())
	})
}
