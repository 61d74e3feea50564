package inspect_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/inspect"
	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/retry"
)

func assertFails(t *testing.T, h http.Handler, why string) {
	t.Helper()
	w := get(h, "")
	assert.Equal(t, http.StatusServiceUnavailable, w.Code)
	assert.Equal(t, why+"\n", w.Body.String())
}

func TestLiveFailsForADeadRootWithoutQuotingItsError(t *testing.T) {
	root := invoke(t.Context(), t, "doomed", func(context.Context) error { return errors.New("password hunter2") })
	<-root.Dead()
	assertFails(t, inspect.Live(root, time.Minute), "doomed is dead")
}

// A server whose BaseContext is its worker's has only such requests during a shutdown.
func TestRequestWhoseContextHasEndedIsStillAnswered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root := reporterFunc(func() report {
			time.Sleep(time.Millisecond)
			return report{Name: "app", State: "dying", Since: ago(time.Hour)}
		})
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		serve := func(h http.Handler) *httptest.ResponseRecorder {
			w := httptest.NewRecorder()
			h.ServeHTTP(w, httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil))
			return w
		}
		assert.Equal(t, http.StatusServiceUnavailable, serve(inspect.Live(root, time.Minute)).Code)
		assert.Contains(t, serve(inspect.Handler(root)).Body.String(), "<h1>1 stuck stopping</h1>")
	})
}

func TestLiveFailsOnlyWhileAWorkerIsPastTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		root := invoke(t.Context(), t, "app", nil)
		slow := invoke(t.Context(), t, "slow", func(context.Context) error { <-release; return nil })
		require.NoError(t, root.Add(slow))
		live := inspect.Live(root, time.Minute)

		time.Sleep(time.Hour)
		slow.Kill()
		time.Sleep(time.Minute)
		assert.Equal(t, "ok\n", body(t, live, ""))
		time.Sleep(time.Second)
		assertFails(t, live, "app/slow has been stopping for 1m 1s")
		assert.Equal(t, "ok\n", body(t, inspect.Live(root, 0), ""), "no limit")

		close(release)
		synctest.Wait()
		assert.Equal(t, "ok\n", body(t, live, ""))
	})
}

func newEngine(t *testing.T, manifolds ...dependency.AnyManifold) *dependency.Engine {
	t.Helper()
	e, err := dependency.NewEngine(t.Context(), dependency.Config{Name: "engine"})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, catacomb.Stop(context.Background(), e)) })
	require.NoError(t, e.Install(manifolds...))
	return e
}

func TestBackoffStandbyAndFailedAreLive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leader := manifold("leader", nil)
		leader.Start = func(ctx context.Context, _ *catacomb.Catacomb, _ dependency.Inputs) (int, error) {
			<-ctx.Done()
			return 0, ctx.Err()
		}
		e := newEngine(t, leader, manifold("work", nil, leader.Key),
			manifold("flaky", errors.New("refused")), manifold("parked", retry.Permanent(errors.New("bad"))))
		time.Sleep(10 * time.Minute)
		assert.Equal(t, "ok\n", body(t, inspect.Live(e, time.Second), ""))
	})
}

// slowToStop is a manifold whose task takes d to stop.
func slowToStop(name string, d time.Duration, inputs ...dependency.Input) dependency.Manifold[int] {
	m := manifold(name, nil, inputs...)
	m.Start = func(_ context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (int, error) {
		return 0, c.Keep("loop", func(ctx context.Context) error {
			<-ctx.Done()
			time.Sleep(d)
			return nil
		})
	}
	return m
}

func TestWaitingForDependentsToStopIsNotBeingStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := slowToStop("a", 45*time.Second)
		b := slowToStop("b", 45*time.Second, a.Key)
		e := newEngine(t, a, b, slowToStop("c", 45*time.Second, b.Key))
		require.NoError(t, e.Ready(t.Context()))
		require.NoError(t, e.Restart(a.Key))
		for _, culprit := range []string{"c", "b", "a"} {
			time.Sleep(40 * time.Second)
			assert.Equal(t, "ok\n", body(t, inspect.Live(e, time.Minute), ""))
			assertFails(t, inspect.Live(e, 30*time.Second), "engine/"+culprit+"/loop has been stopping for 40s")
			time.Sleep(5 * time.Second)
		}
	})
}

// An uninstalled dependent's report names no inputs, so only the engine knows the order.
func TestWaitingForAnUninstalledDependentIsNotBeingStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := slowToStop("a", 0)
		b := slowToStop("b", time.Hour, a.Key)
		e := newEngine(t, a, b)
		require.NoError(t, e.Ready(t.Context()))
		require.NoError(t, e.Restart(a.Key))
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
		defer cancel()
		require.ErrorIs(t, e.Uninstall(ctx, b.Key), context.DeadlineExceeded)
		assertFails(t, inspect.Live(e, time.Minute), "engine/b/loop has been stopping for 2m 0s")
	})
}

func TestStartThatIgnoresItsContextIsStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		defer close(release)
		m := manifold("deaf", nil)
		m.Start = func(context.Context, *catacomb.Catacomb, dependency.Inputs) (int, error) { <-release; return 0, nil }
		e := newEngine(t, m)
		synctest.Wait()
		require.NoError(t, e.Restart(m.Key))
		time.Sleep(2 * time.Minute)
		assertFails(t, inspect.Live(e, time.Minute), "engine/deaf has been stopping for 2m 0s")
	})
}

// An alwaysRunning root says that it is running, whatever has happened.
type alwaysRunning struct{ *catacomb.Catacomb }

func (alwaysRunning) Report() report { return running("app") }

func TestLiveGoesByTheRootsCatacombAndNotByWhatItSays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		root := alwaysRunning{invoke(t.Context(), t, "app", func(context.Context) error { <-release; return nil })}
		live := inspect.Live(root, time.Minute)
		root.Kill()
		assert.Equal(t, "ok\n", body(t, live, ""))
		time.Sleep(2 * time.Minute)
		assertFails(t, live, "app has been stopping for 2m 0s")

		close(release)
		<-root.Dead()
		assertFails(t, live, "app is dead")
	})
}

func TestShutdownThatMovesOnIsLiveHoweverLongItTakes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := slowToStop("a", 45*time.Second)
		b := slowToStop("b", 45*time.Second, a.Key)
		e := newEngine(t, a, b, slowToStop("c", 45*time.Second, b.Key))
		require.NoError(t, e.Ready(t.Context()))
		root := invoke(t.Context(), t, "app", nil)
		require.NoError(t, root.Add(e))
		require.NoError(t, root.Go("await", func(context.Context) error { return e.Wait() }))
		for range 2 {
			require.NoError(t, root.Defer("flush", func(context.Context) error { time.Sleep(45 * time.Second); return nil }))
		}

		root.Kill()
		live := inspect.Live(root, time.Minute)
		for range 5*45 - 1 {
			time.Sleep(time.Second)
			synctest.Wait()
			require.Equal(t, "ok\n", body(t, live, ""))
		}
	})
}

func TestOwnerThatOutlastsAllItOwnsIsStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		defer close(release)
		root := invoke(t.Context(), t, "app", func(context.Context) error { <-release; return nil })
		require.NoError(t, root.Add(newEngine(t, slowToStop("a", 45*time.Second))))
		synctest.Wait()
		root.Kill()
		time.Sleep(61 * time.Second)
		assertFails(t, inspect.Live(root, time.Minute), "app has been stopping for 1m 1s")
	})
}

func TestOptionalDependentIsWaitedForToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := slowToStop("a", 45*time.Second), slowToStop("b", 45*time.Second)
		b.Optional = []dependency.Input{a.Key}
		e := newEngine(t, a)
		require.NoError(t, e.Ready(t.Context()))
		require.NoError(t, e.Install(b))
		require.NoError(t, e.Ready(t.Context()))
		require.NoError(t, e.Restart(a.Key))
		time.Sleep(80 * time.Second)
		assert.Equal(t, "ok\n", body(t, inspect.Live(e, time.Minute), ""))
	})
}

func TestOwnSupervisorsStopOrderIsReadFromItsInputs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		live := func(state string, since time.Duration) http.Handler {
			return inspect.Live(app(
				report{Name: "db", State: "stopping", Since: ago(time.Hour)},
				report{Name: "api", State: state, Since: ago(since), Inputs: []string{"db"}},
			), time.Minute)
		}
		for _, state := range []string{"stopping", "dying", "waiting", "stopped"} {
			assert.Equal(t, "ok\n", body(t, live(state, time.Second), ""), state)
		}
		assertFails(t, live("stopped", 2*time.Minute), "app/db has been stopping for 2m 0s")
		assertFails(t, live("running", time.Second), "app/db has been stopping for 1h 0m")
	})
}

// A relay is a root that passes on the Dying of whichever worker it runs.
type relay struct{ dying chan struct{} }

func (r *relay) Dying() <-chan struct{} { return r.dying }
func (r *relay) Report() report         { return running("app") }

func TestEarlierShutdownIsNotCountedAgainstALaterOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root := new(relay)
		live := inspect.Live(root, time.Minute)
		for range 2 {
			root.dying = make(chan struct{})
			body(t, live, "")
			time.Sleep(time.Hour)
			close(root.dying)
			assert.Equal(t, "ok\n", body(t, live, ""))
		}
	})
}

// A draining root has a state of its own, and forgets to give its time.
type draining struct{ *catacomb.Catacomb }

func (d draining) Report() report {
	r := d.Catacomb.Report()
	r.State = "stopping"
	return r
}

func TestUptimeIsNotTakenForTimeSpentStopping(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root := draining{invoke(t.Context(), t, "app", nil)}
		time.Sleep(time.Hour)
		assert.Equal(t, "ok\n", body(t, inspect.Live(root, time.Minute), ""))
	})
}

func TestSlowRootIsJudgedByItsLastReportOnlyIfThatIsRecent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		live := inspect.Live(reporterFunc(func() report {
			time.Sleep(2 * time.Second)
			return running("app", report{Name: "flush", State: "dying", Since: ago(time.Hour)})
		}), time.Minute)
		body(t, live, "")
		time.Sleep(10 * time.Second)
		assertFails(t, live, "app/flush has been stopping for 1h 0m")
		time.Sleep(time.Hour)
		assert.Equal(t, "ok, but app gave no report\n", body(t, live, ""))
		time.Sleep(time.Second)
	})
}
