package dependency_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/dependency"
)

var errCorrupt = errors.New("corrupt")

// addsChild is a Start that adds a worker, which has been set up by each of also.
func addsChild(also ...starter) starter {
	return func(ctx context.Context, c *catacomb.Catacomb, in dependency.Inputs) (int, error) {
		w, err := newEmbedded(ctx, nil)
		for _, f := range also {
			if err == nil {
				_, err = f(ctx, &w.Catacomb, in)
			}
		}
		return 0, errors.Join(err, c.Add(w))
	}
}

// lateErrors are the places from which a run that is being stopped can return err.
func lateErrors(err error) map[string][]starter {
	late := func(ctx context.Context) error {
		<-ctx.Done()
		time.Sleep(time.Second)
		return err
	}
	places := map[string][]starter{
		"Start":           {inStart(late)},
		"a task":          {keeps(late)},
		"a cleanup":       {cleanupReturns(err)},
		"a child's task":  {addsChild(keeps(late))},
		"after an error":  {keeps(whenStopped(io.EOF)), keeps(late)},
		"after a request": {keeps(whenStopped(dependency.ErrBounce)), keeps(late)},
		"a child's later": {addsChild(keeps(whenStopped(io.EOF)), cleanupReturns(err))},
		"after many":      {keeps(late)},
		"many cleanups":   {cleanupReturns(err)},
	}
	for range 40 {
		places["after many"] = append(places["after many"], keeps(whenStopped(io.EOF)))
		places["many cleanups"] = append(places["many cleanups"], cleanupReturns(io.EOF))
	}
	return places
}

// stops are the ways in which the run of "b", which needs "a", can come to stop.
var stops = map[string]func(*fixture){
	"Restart":           func(r *fixture) { assert.NoError(r, r.Restart(key("b"))) },
	"an input restarts": func(r *fixture) { assert.NoError(r, r.Restart(key("a"))) },
	"an input fails":    func(r *fixture) { r.run("a").Fail(errBoom) },
	"Uninstall":         func(r *fixture) { _ = r.Uninstall(r.within(0), key("b")) },
	"a shutdown":        func(r *fixture) { r.Kill() },
	"a failure":         func(r *fixture) { r.run("b").Fail(errBoom) },
	"a request":         func(r *fixture) { r.run("b").Fail(dependency.ErrUninstall) },
	"its own Kill":      func(r *fixture) { r.run("b").Kill() },
}

// requireFatal checks that the engine has been stopped by errCorrupt, and says so once.
func (r *fixture) requireFatal() {
	r.Helper()
	require.ErrorIs(r, r.Ready(r.within(0)), errCorrupt)
	require.ErrorIs(r, r.Install(), catacomb.ErrDying)
	require.ErrorIs(r, r.Wait(), errCorrupt)
	assert.Equal(r, 1, strings.Count(r.Wait().Error(), "corrupt"), r.Wait())
}

func TestFatalStopsTheEngineWhateverElseIsHappening(t *testing.T) {
	for place, start := range lateErrors(dependency.Fatal(errCorrupt)) {
		for cause, stop := range stops {
			t.Run(place+"/"+cause, func(t *testing.T) {
				withEngine(t, func(r *fixture) {
					r.install(r.traced("a", nil), r.traced("b", keys("a"), start...))
					stop(r)
					sleep(time.Second)
					r.requireFatal()
					assert.Len(r, r.runs["b"], 1)
					assert.Len(r, r.log.Find("failed fatally"), 1)
				})
			})
		}
	}
}

func TestFatalDoesNotWaitForARunThatIsStuck(t *testing.T) {
	for _, after := range []time.Duration{0, 100 * time.Second} {
		for cause, stop := range stops {
			t.Run(fmt.Sprint(cause, "/", after), func(t *testing.T) {
				withEngine(t, func(r *fixture) {
					r.install(r.traced("a", nil), r.traced("b", keys("a"), slowToStop(after+12*time.Second), keeps(func(ctx context.Context) error {
						<-ctx.Done()
						time.Sleep(after)
						return dependency.Fatal(errCorrupt)
					})))
					stop(r)
					sleep(after + max(5*time.Second, after/10))
					r.requireFatal()
				})
			})
		}
	}
}

func TestFatalDoesNotWaitForAWorkerThatIsSlowToStop(t *testing.T) {
	failsAndLingers := []starter{slowToStop(time.Minute), keeps(func(context.Context) error {
		time.Sleep(time.Second)
		return dependency.Fatal(errCorrupt)
	})}
	for name, m := range map[string]dependency.AnyManifold{
		"added":              manifold{Key: "a", Start: addsChild(failsAndLingers...)},
		"added further down": manifold{Key: "a", Start: addsChild(addsChild(failsAndLingers...))},
		"returned": workerManifold("a", nil, func(ctx context.Context, _ *catacomb.Catacomb, in dependency.Inputs) (catacomb.Worker, error) {
			w, err := newEmbedded(ctx, nil)
			for _, f := range failsAndLingers {
				_, _ = f(ctx, &w.Catacomb, in)
			}
			return w, err
		}),
	} {
		t.Run(name, func(t *testing.T) {
			withEngine(t, func(r *fixture) {
				r.install(m)
				sleep(6 * time.Second)
				r.requireFatal()
			})
		})
	}
}

func TestFilterCannotLoseALaterFatalError(t *testing.T) {
	for name, filter := range map[string]func(error) error{
		"drops":    func(error) error { return nil },
		"replaces": func(error) error { return dependency.ErrBounce },
		"panics":   func(error) error { panic("bug") },
		"blocks":   func(error) error { time.Sleep(time.Minute); return nil },
	} {
		t.Run(name, func(t *testing.T) {
			withEngine(t, func(r *fixture) {
				m := r.traced("a", nil, cleanupReturns(dependency.Fatal(errCorrupt)), fails(errBoom))
				m.Filter = filter
				r.install(m)
				r.requireFatal()
			})
		})
	}
}

func TestFilterMayReplaceAFatalFirstCauseButItsPanicDoesNot(t *testing.T) {
	for name, stop := range map[string][]starter{"prompt": nil, "slow to stop": {slowToStop(time.Minute)}} {
		t.Run(name, func(t *testing.T) {
			start := append(stop, fails(dependency.Fatal(errCorrupt)))
			withEngine(t, func(r *fixture) {
				m := r.traced("a", nil, start...)
				m.Filter = func(error) error { return dependency.ErrMissing }
				r.install(m)
				sleep(time.Hour)
				assert.Equal(r, dependency.Resting, r.state("a"))
			})
			withEngine(t, func(r *fixture) {
				m := r.traced("a", nil, start...)
				m.Filter = func(error) error { panic("bug") }
				r.install(m)
				sleep(5 * time.Second)
				r.requireFatal()
			})
		})
	}
}

func TestFilterSeesTheFatalErrorOfAChildThatIsSlowToStop(t *testing.T) {
	start := addsChild(slowToStop(time.Minute), keeps(func(context.Context) error {
		time.Sleep(time.Second)
		return dependency.Fatal(errCorrupt)
	}))
	withEngine(t, func(r *fixture) {
		r.install(manifold{Key: "a", Start: start, Filter: func(error) error { return dependency.ErrMissing }})
		sleep(time.Hour)
		assert.Equal(r, dependency.Resting, r.state("a"))
	})
	withEngine(t, func(r *fixture) {
		r.install(manifold{Key: "a", Start: start, Filter: func(err error) error { return err }})
		sleep(6 * time.Second)
		r.requireFatal()
	})
}

func TestFilterIsNotGivenTheFatalErrorThatItMade(t *testing.T) {
	withEngine(t, func(r *fixture) {
		r.install(manifold{Key: "a", Start: inStart(whenStopped(io.EOF)), Filter: func(err error) error {
			if errors.Is(err, io.EOF) {
				return dependency.Fatal(errCorrupt)
			}
			return nil
		}})
		require.NoError(r, r.Restart(key("a")))
		sleep(time.Second)
		r.requireFatal()
	})
}

func TestFilterCanMakeAStopsErrorFatal(t *testing.T) {
	for name, start := range map[string][]starter{
		"Start":     {inStart(whenStopped(errCorrupt))},
		"a task":    {keeps(whenStopped(errCorrupt))},
		"stuck too": {keeps(whenStopped(errCorrupt)), slowToStop(time.Minute)},
	} {
		t.Run(name, func(t *testing.T) {
			withEngine(t, func(r *fixture) {
				m := r.traced("a", nil, start...)
				m.Filter = dependency.Fatal
				r.install(m)
				require.NoError(r, r.Restart(key("a")))
				sleep(5 * time.Second)
				r.requireFatal()
			})
		})
	}
}

func TestFatalAroundACancellationIsACleanStop(t *testing.T) {
	stopped := whenStopped(dependency.Fatal(fmt.Errorf("serve: %w", context.Canceled)))
	for _, start := range []starter{inStart(stopped), keeps(stopped)} {
		withEngine(t, func(r *fixture) {
			r.install(r.traced("a", nil, start))
			require.NoError(r, r.Restart(key("a")))
			assert.Equal(r, 2, r.status("a").Starts)
			assert.NoError(r, catacomb.Stop(r.ctx, r.Engine))
		})
	}
}

func TestWaitReturnsAFatalErrorHoweverManyCameFirst(t *testing.T) {
	withEngine(t, func(r *fixture) {
		r.install(r.traced("last", nil, cleanupReturns(dependency.Fatal(errCorrupt))))
		for i := range 40 {
			r.install(r.traced(key(fmt.Sprint(i)), keys("last"), cleanupReturns(io.EOF)))
		}
		r.Kill()
		assert.ErrorIs(r, r.Wait(), errCorrupt)
	})
}

func TestFatalStopsASetAcrossAChange(t *testing.T) {
	for _, change := range []func(*set) error{
		func(s *set) error { return s.Put("a", []int{1}) },
		func(s *set) error { return s.Delete("a") },
		func(s *set) error { return s.Restart("a") },
	} {
		withEngine(t, func(r *fixture) {
			s := loggedSet(r, setConfig{Start: func(ctx context.Context, _ *catacomb.Catacomb, _ string, _ []int) (int, error) {
				return 0, whenStopped(dependency.Fatal(errCorrupt))(ctx)
			}})
			require.NoError(r, s.Put("a", nil))
			require.NoError(r, change(s))
			assert.ErrorIs(r, s.Wait(), errCorrupt)
			assert.Equal(r, dependency.BackingOff, r.state("owner"), "only the nearest stops")
		})
	}
}
