package dependency_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/retry"
)

// delay returns how long the manifold's backoff is.
func (r *fixture) delay(name key) time.Duration {
	r.Helper()
	st := r.status(name)
	require.Equal(r, dependency.BackingOff, st.State)
	return st.NextStart.Sub(st.Since)
}

func TestEveryKindOfFailureBacksOffWithGrowingDelays(t *testing.T) {
	task := func(f func() error) starter {
		return func(_ context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (int, error) {
			return 0, c.Keep("loop", func(context.Context) error {
				time.Sleep(time.Millisecond)
				return f()
			})
		}
	}
	for name, c := range map[string]struct {
		start starter
		want  error
	}{
		"Start fails":           {fails(errBoom), errBoom},
		"Start says cancelled":  {fails(context.Canceled), context.Canceled},
		"Start panics":          {func(context.Context, *catacomb.Catacomb, dependency.Inputs) (int, error) { panic(errBoom) }, errBoom},
		"starts, and then dies": {task(func() error { return errBoom }), errBoom},
		"starts, and then ends": {task(func() error { return nil }), catacomb.ErrEnded},
		"panics with a mark":    {task(func() error { panic(dependency.Fatal(errBoom)) }), errBoom},
		"kills itself": {func(_ context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (int, error) {
			c.Kill()
			return 0, nil
		}, catacomb.ErrEnded},
	} {
		t.Run(name, func(t *testing.T) {
			withEngine(t, func(r *fixture) {
				r.install(r.traced("a", nil, c.start))
				for i, want := range []time.Duration{time.Second, 2 * time.Second, 4 * time.Second} {
					sleep(time.Millisecond)
					assert.Equal(r, want, r.delay("a"))
					assert.ErrorIs(r, r.status("a").LastError, c.want)
					assert.Equal(r, i+1, r.status("a").Failures)
					assert.Equal(r, i+1, r.status("a").Starts)
					sleep(time.Until(r.status("a").NextStart))
				}
			})
		})
	}
}

func TestManifoldsBackoffAndRetryAfterApply(t *testing.T) {
	withEngine(t, func(r *fixture) {
		own := r.traced("own", nil, fails(errBoom))
		own.Backoff = retry.Backoff{Initial: time.Hour, Jitter: retry.NoJitter}
		r.install(own, r.traced("floor", nil, fails(retry.After(2*time.Hour, errBoom))))
		assert.Equal(r, time.Hour, r.delay("own"))
		assert.Equal(r, 2*time.Hour, r.delay("floor"))
	})
}

func TestCountIsClearedOnlyByRunningLongOrByRestart(t *testing.T) {
	withEngine(t, func(r *fixture) {
		r.install(r.traced("a", nil, fails(errBoom, errBoom, nil)))
		sleep(3*time.Second + 59*time.Second)
		r.run("a").Fail(errBoom)
		assert.Equal(r, 4*time.Second, r.delay("a"))

		sleep(4*time.Second + time.Minute)
		assert.Zero(r, r.status("a").Failures)
		r.run("a").Fail(errBoom)
		assert.Equal(r, time.Second, r.delay("a"))

		require.NoError(r, r.Restart(key("a")))
		assert.Equal(r, dependency.Running, r.state("a"))
		assert.Zero(r, r.status("a").Failures)
		assert.Zero(r, r.status("a").NextStart)
	})
}

func TestSlowStartIsNotARunThatLasted(t *testing.T) {
	withEngine(t, func(r *fixture) {
		r.install(r.traced("a", nil, func(context.Context, *catacomb.Catacomb, dependency.Inputs) (int, error) {
			time.Sleep(2 * time.Minute)
			return 0, errBoom
		}))
		sleep(4*time.Minute + time.Second)
		assert.Equal(r, 2*time.Second, r.delay("a"))
	})
}

func TestChangeOfInputCutsTheDelayAndKeepsTheCount(t *testing.T) {
	withEngine(t, func(r *fixture) {
		r.install(r.traced("a", nil), r.traced("b", keys("a"), fails(errBoom)))
		require.NoError(r, r.Restart(key("a")))
		assert.Equal(r, 2*time.Second, r.delay("b"))
		assert.Equal(r, 2, r.status("b").Starts)
		sleep(time.Second)
		assert.Equal(r, 2, r.status("b").Starts, "the first delay's timer must not fire")
	})
}

func TestBounceRestartsAtOnceUntilItIsALoop(t *testing.T) {
	withEngine(t, func(r *fixture) {
		now := r.traced("now and then", nil)
		now.Attempts = 1
		r.install(now, r.traced("loop", nil, fails(dependency.ErrBounce)))
		for range 30 {
			sleep(2 * time.Second)
			r.run("now and then").Fail(fmt.Errorf("new settings: %w", dependency.ErrBounce))
			assert.Equal(r, dependency.Running, r.state("now and then"))
		}
		assert.NoError(r, r.status("now and then").LastError)
		assert.Equal(r, 16, r.status("loop").Starts)
		assert.Zero(r, r.status("loop").Failures)
		assert.ErrorIs(r, r.status("loop").LastError, dependency.ErrBounce)
		assert.Contains(r, r.log.Find("e/loop")[0].Message, "slowed down")
	})
}

func TestRestingAndFailedLastUntilAnInputChangesOrRestart(t *testing.T) {
	for _, c := range []struct {
		errs     []error
		attempts int
		state    dependency.State
	}{
		{[]error{dependency.ErrMissing, nil}, 0, dependency.Resting},
		{[]error{retry.Permanent(errBoom), nil}, 0, dependency.Failed},
		{[]error{errBoom, errBoom, errBoom, nil}, 3, dependency.Failed},
	} {
		for _, revive := range []key{"a", "b"} {
			withEngine(t, func(r *fixture) {
				b := r.traced("b", keys("a"), fails(c.errs...))
				b.Attempts = c.attempts
				r.install(r.traced("a", nil), b)
				sleep(time.Hour)
				st := r.status("b")
				assert.Equal(r, c.state, st.State)
				assert.Equal(r, len(c.errs)-1, st.Starts)
				assert.Error(r, st.LastError)

				require.NoError(r, r.Restart(revive))
				assert.Equal(r, dependency.Running, r.state("b"))
			})
		}
	}
}

func TestChangeWhileAFailedRunStopsIsNotLost(t *testing.T) {
	for _, changed := range []key{"a", "b"} {
		withEngine(t, func(r *fixture) {
			r.install(r.traced("a", nil), r.traced("b", keys("a"), slowToStop(time.Second), fails(retry.Permanent(errBoom), nil)))
			require.NoError(r, r.Restart(changed))
			sleep(time.Second)
			assert.Equal(r, dependency.Running, r.state("b"))
		})
	}
}

func TestErrUninstallRemovesTheManifold(t *testing.T) {
	withEngine(t, func(r *fixture) {
		r.install(r.traced("a", nil), r.traced("b", keys("a")))
		r.run("a").Fail(dependency.ErrUninstall)
		assert.Equal(r, dependency.Waiting, r.state("b"))
		assert.NotContains(r, r.Status(), "a")
		r.install(r.traced("a", nil))
		assert.NoError(r, r.Ready(r.ctx))
	})
}

func TestFatalStopsTheEngine(t *testing.T) {
	assert.NoError(t, dependency.Fatal(nil))
	withEngine(t, func(r *fixture) {
		r.chain()
		r.install(r.traced("x", nil, fails(dependency.Fatal(errBoom))))
		assert.EqualError(r, r.Wait(), "e/x: boom")
		assert.ErrorIs(r, r.Wait(), errBoom)
		assert.Equal(r, []string{"+x", "-x", "-c", "-b", "-a"}, r.drain())
	})
}

func TestOnlyTheFirstCauseCanMakeARequest(t *testing.T) {
	for _, later := range []error{retry.Permanent(io.EOF), dependency.ErrUninstall, dependency.ErrBounce, dependency.ErrMissing} {
		for _, first := range []error{errBoom, nil} {
			withEngine(t, func(r *fixture) {
				r.install(r.traced("a", nil, cleanupReturns(later)))
				r.run("a").Fail(first)
				assert.Equal(r, time.Second, r.delay("a"))
				assert.ErrorIs(r, r.status("a").LastError, later)
			})
		}
	}
}

func TestMarkLeavesARetryOnlyInsidePermanent(t *testing.T) {
	for err, want := range map[error]dependency.State{
		retry.Permanent(errBoom):               dependency.BackingOff,
		dependency.ErrMissing:                  dependency.BackingOff,
		retry.Permanent(dependency.ErrMissing): dependency.Resting,
	} {
		withEngine(t, func(r *fixture) {
			r.install(r.traced("a", nil, func(ctx context.Context, _ *catacomb.Catacomb, _ dependency.Inputs) (int, error) {
				return 0, retry.Do(ctx, "call", retry.Policy{Attempts: 1}, func(context.Context) error { return err })
			}))
			assert.Equal(r, want, r.state("a"))
		})
	}
}

func TestEnginesConsumeEveryMark(t *testing.T) {
	type engine = *dependency.Engine
	for name, c := range map[string]struct {
		inner error
		leak  func(context.Context, engine) error
	}{
		"Wait":  {dependency.Fatal(retry.Permanent(errBoom)), func(context.Context, engine) error { return nil }},
		"Ready": {retry.Permanent(errBoom), func(ctx context.Context, e engine) error { return e.Ready(ctx) }},
		"Get": {retry.Permanent(retry.After(time.Hour, errBoom)), func(ctx context.Context, e engine) error {
			_, err := key("a").Get(ctx, e)
			return err
		}},
		"Status": {errors.Join(dependency.ErrMissing, errBoom), func(_ context.Context, e engine) error {
			time.Sleep(time.Millisecond)
			return e.Status()["a"].LastError
		}},
	} {
		t.Run(name, func(t *testing.T) {
			withEngine(t, func(r *fixture) {
				r.install(dependency.Manifold[engine]{Key: "inner", Start: func(ctx context.Context, _ *catacomb.Catacomb, _ dependency.Inputs) (engine, error) {
					e, err := dependency.NewEngine(ctx, dependency.Config{})
					if err == nil {
						err = e.Install(manifold{Key: "a", Start: fails(c.inner)})
					}
					if err != nil {
						return nil, err
					}
					return e, c.leak(ctx, e)
				}})
				sleep(time.Millisecond)
				assert.Equal(r, time.Second, r.delay("inner"))
				assert.ErrorIs(r, r.status("inner").LastError, errBoom)
			})
		})
	}
}

func TestRepeatedErrorIsLoggedOnceAndThenSummarised(t *testing.T) {
	withEngine(t, func(r *fixture) {
		r.install(r.traced("a", nil, fails(errBoom, errBoom, errBoom, errBoom, errBoom, errBoom, errBoom, io.EOF, nil)))
		sleep(time.Minute)
		require.Len(r, r.log.Entries(), 1)
		sleep(time.Hour)
		entries := r.log.Entries()
		require.Len(r, entries, 4)
		assert.Equal(r, "7", entries[1].Attrs["failures"])
		assert.Equal(r, "5", entries[1].Attrs["notLogged"])
		assert.Equal(r, "e/a: EOF", entries[2].Attrs["error"])
		assert.Equal(r, "running again", entries[3].Message)
	})
}

func TestErrorThatEndsEachSteadyRunIsSummarisedToo(t *testing.T) {
	withEngine(t, func(r *fixture) {
		r.install(r.traced("a", nil))
		for range 100 {
			sleep(2 * time.Minute)
			r.run("a").Fail(errBoom)
		}
		sleep(0)
		assert.Less(r, len(r.log.Entries()), 12)

		before := len(r.log.Entries())
		for _, ran := range []time.Duration{2 * time.Hour, 2 * time.Minute} {
			sleep(ran)
			r.run("a").Fail(errBoom)
		}
		sleep(0)
		assert.Len(r, r.log.Entries(), before+2, "after hours of health, it is news again")
	})
}

func TestRestartWhileAFailedRunStopsClearsItsFailure(t *testing.T) {
	withEngine(t, func(r *fixture) {
		r.install(r.traced("a", nil, slowToStop(time.Second), fails(errBoom, nil)))
		require.NoError(r, r.Restart(key("a")))
		sleep(time.Second)
		assert.Zero(r, r.status("a").Failures)
	})
}

func TestCountStaysClearedWhileASteadyRunStops(t *testing.T) {
	withEngine(t, func(r *fixture) {
		r.install(r.traced("a", nil, fails(errBoom, nil), slowToStop(time.Second)))
		sleep(time.Hour)
		r.Kill()
		assert.Zero(r, r.status("a").Failures)
	})
}

func TestReinstalledKeyHasNoHistory(t *testing.T) {
	withEngine(t, func(r *fixture) {
		r.install(r.traced("a", nil, fails(errBoom)), r.traced("b", keys("a")))
		require.NoError(r, r.Uninstall(r.ctx, key("a")))
		r.install(r.traced("a", nil))
		assert.Equal(r, dependency.Status{State: dependency.Running, Since: time.Now(), Starts: 1}, r.status("a"))
	})
}

func TestFailureIsReportedWhileItsRunIsSlowToStop(t *testing.T) {
	for name, manifolds := range map[string]func(r *fixture) []manifold{
		"a slow dependent": func(r *fixture) []manifold {
			return []manifold{r.traced("a", nil), r.traced("b", keys("a"), slowToStop(time.Minute))}
		},
		"slow itself": func(r *fixture) []manifold { return []manifold{r.traced("a", nil, slowToStop(time.Minute))} },
	} {
		t.Run(name, func(t *testing.T) {
			withEngine(t, func(r *fixture) {
				for _, m := range manifolds(r) {
					r.install(m)
				}
				r.run("a").Fail(errBoom)
				sleep(10 * time.Second)
				assert.Equal(r, dependency.Stopping, r.state("a"))
				assert.EqualError(r, r.status("a").LastError, "e/a: boom")
				assert.Len(r, r.log.Find("failed, and is slow to stop"), 1)

				sleep(50 * time.Second)
				assert.Equal(r, dependency.BackingOff, r.state("a"))
				assert.Equal(r, 1, r.status("a").Failures)
			})
		})
	}
}

func TestAFatalErrorDoesNotWaitForASlowDependent(t *testing.T) {
	for _, filtering := range []time.Duration{0, 2 * time.Minute} {
		withEngine(t, func(r *fixture) {
			calls := 0
			a := r.traced("a", nil, cleanupReturns(io.ErrClosedPipe))
			a.Filter = func(err error) error {
				calls++
				time.Sleep(filtering)
				return dependency.Fatal(err)
			}
			r.install(a, r.traced("b", keys("a"), slowToStop(time.Minute)), r.traced("other", nil))
			r.run("a").Fail(errBoom)
			sleep(10 * time.Second)
			assert.Equal(r, filtering == 0, isDying(r.run("other")))
			assert.EqualError(r, r.Wait(), "e/a: boom; also e/a/cleanup: io: read/write on closed pipe")
			assert.Equal(r, 1, calls)
		})
	}
}

func TestTheFailureOfAWorkerThatIsSlowToStopIsShownAndLeftToItsWait(t *testing.T) {
	withEngine(t, func(r *fixture) {
		r.install(workerManifold("a", nil, func(ctx context.Context, _ *catacomb.Catacomb, _ dependency.Inputs) (catacomb.Worker, error) {
			return newEmbedded(ctx, func(context.Context) error {
				time.Sleep(time.Minute)
				return nil
			})
		}))
		w, err := dependency.Key[catacomb.Worker]("a").Get(r.ctx, r.Engine)
		require.NoError(r, err)
		w.(*embedded).Fail(dependency.Fatal(errBoom))
		sleep(30 * time.Second)
		assert.EqualError(r, r.status("a").LastError, "e/a/w: boom")
		assert.Len(r, r.log.Find("failed, and is slow to stop"), 1)
		assert.EqualError(r, r.Wait(), "e/a/w: boom")
	})
}

func TestFailedIsLoggedWhateverCameBefore(t *testing.T) {
	withEngine(t, func(r *fixture) {
		runs := 0
		a := r.traced("a", nil, slowToStop(6*time.Second), func(context.Context, *catacomb.Catacomb, dependency.Inputs) (int, error) {
			runs++
			return 0, fmt.Errorf("request %d failed", runs)
		})
		a.Backoff, a.Attempts = retry.Backoff{Max: time.Millisecond}, 15
		r.install(a)
		sleep(time.Hour)
		assert.Len(r, r.log.Find("is parked"), 1)
	})
}
