package dependency_test

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/retry"
)

func TestCleanStartCallsEachStartOnceAfterItsInputs(t *testing.T) {
	withEngine(t, func(r *fixture) {
		r.install(r.traced("d", keys("b", "c")), r.traced("c", keys("a", "b")), r.traced("b", keys("a")))
		assert.Empty(r, r.drain())
		assert.Equal(r, []string{"a", "b"}, r.status("c").BlockedOn)
		assert.NotContains(r, r.Status(), "a")

		r.install(r.traced("a", nil))
		assert.Equal(r, []string{"+a", "+b", "+c", "+d"}, r.drain())
		assert.Equal(r, dependency.Status{State: dependency.Running, Since: time.Now(), Starts: 1}, r.status("d"))
	})
}

func TestOptionalInputIsNotWaitedForAndRestartsOnEachChange(t *testing.T) {
	withEngine(t, func(r *fixture) {
		m := manifold{Key: "b", Optional: keys("a"), Start: func(_ context.Context, _ *catacomb.Catacomb, in dependency.Inputs) (int, error) {
			r.note(fmt.Sprint(key("a").Lookup(in)))
			return 0, nil
		}}
		r.install(m)
		assert.Equal(r, []string{"0 false"}, r.drain())
		r.install(r.traced("a", nil))
		assert.Equal(r, []string{"+a", "1 true"}, r.drain())
		require.NoError(r, r.Uninstall(r.ctx, key("a")))
		assert.ElementsMatch(r, []string{"-a", "0 false"}, r.drain())
	})
}

func TestReadingAnInputWronglyFailsTheRun(t *testing.T) {
	for want, read := range map[string]func(dependency.Inputs){
		`"other" is not declared`:        func(in dependency.Inputs) { key("other").From(in) },
		`"another" is not declared`:      func(in dependency.Inputs) { key("another").Lookup(in) },
		`"absent" is optional`:           func(in dependency.Inputs) { key("absent").From(in) },
		`with two types, int and string`: func(in dependency.Inputs) { dependency.Key[string]("a").From(in) },
	} {
		withEngine(t, func(r *fixture) {
			r.install(r.traced("a", nil), manifold{Key: "b", Inputs: keys("a"), Optional: keys("absent"),
				Start: func(_ context.Context, _ *catacomb.Catacomb, in dependency.Inputs) (int, error) {
					read(in)
					return 0, nil
				}})
			assert.ErrorContains(r, r.status("b").LastError, want)
			assert.ErrorAs(r, r.status("b").LastError, new(*catacomb.PanicError))
		})
	}
}

func TestNilInterfaceIsAValue(t *testing.T) {
	const reader dependency.Key[io.Reader] = "reader"
	withEngine(t, func(r *fixture) {
		r.install(
			dependency.Manifold[io.Reader]{Key: reader, Start: func(context.Context, *catacomb.Catacomb, dependency.Inputs) (io.Reader, error) {
				return nil, nil
			}},
			manifold{Key: "b", Inputs: []dependency.Input{reader}, Start: func(_ context.Context, _ *catacomb.Catacomb, in dependency.Inputs) (int, error) {
				r.note(fmt.Sprint(reader.Lookup(in)))
				return 0, nil
			}})
		assert.Equal(r, []string{"<nil> true"}, r.drain())
	})
}

func TestBlockingStartIsAGateAndIsLogged(t *testing.T) {
	withEngine(t, func(r *fixture) {
		open := make(chan struct{})
		r.install(r.traced("work", keys("gate")), r.traced("other", nil), manifold{Key: "gate",
			Start: func(context.Context, *catacomb.Catacomb, dependency.Inputs) (int, error) {
				<-open
				return 0, nil
			}})
		sleep(9 * time.Second)
		assert.Empty(r, r.log.Entries())
		sleep(time.Hour)
		require.Len(r, r.log.Entries(), 1)
		assert.Equal(r, "e/gate", r.log.Find("still starting")[0].Attrs["worker"])
		assert.Equal(r, []string{"+other"}, r.drain())
		assert.Equal(r, dependency.Starting, r.state("gate"))

		close(open)
		assert.Equal(r, []string{"+work"}, r.drain())
	})
}

func TestInputThatNobodyInstallsIsLogged(t *testing.T) {
	withEngine(t, func(r *fixture) {
		r.install(r.traced("b", keys("typo", "late")))
		sleep(9 * time.Second)
		r.install(r.traced("late", nil))
		sleep(time.Hour)
		entries := r.log.Find("not installed")
		require.Len(r, entries, 1)
		assert.Equal(r, "typo", entries[0].Attrs["input"])
		assert.Equal(r, "[b]", entries[0].Attrs["dependents"])
	})
}

func TestStartThatFailsHalfwayLeavesNothing(t *testing.T) {
	withEngine(t, func(r *fixture) {
		var added, forgotten, returned *embedded
		r.install(workerManifold("a", nil, func(ctx context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (catacomb.Worker, error) {
			added, _ = newEmbedded(ctx, nil)
			forgotten, _ = newEmbedded(ctx, nil)
			returned, _ = newEmbedded(context.Background(), nil)
			assert.NoError(r, c.Add(added))
			return returned, retry.Permanent(errBoom)
		}))
		for _, w := range []*embedded{added, forgotten, returned} {
			assert.Equal(r, "dead", w.Report().State)
		}
		assert.EqualError(r, r.status("a").LastError, "e/a: boom")
	})
}

func TestStartsContextLivesAsLongAsTheRun(t *testing.T) {
	withEngine(t, func(r *fixture) {
		var got context.Context
		r.install(r.traced("a", nil, func(ctx context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (int, error) {
			got = ctx
			return 0, c.Go("job", func(context.Context) error { return nil })
		}))
		sleep(time.Hour)
		require.NoError(r, got.Err())
		require.NoError(r, r.Uninstall(r.ctx, key("a")))
		assert.Error(r, got.Err())
	})
}

func TestReturnedWorkerEndsTheRun(t *testing.T) {
	for _, add := range []bool{false, true} {
		for _, end := range []error{nil, errBoom} {
			want := end
			if end == nil {
				want = catacomb.ErrEnded
			}
			withEngine(t, func(r *fixture) {
				var f foreign
				var e *embedded
				own := func(c *catacomb.Catacomb, w catacomb.Worker) (catacomb.Worker, error) {
					if add {
						return w, c.Add(w)
					}
					return w, nil
				}
				r.install(
					workerManifold("foreign", nil, func(_ context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (catacomb.Worker, error) {
						f = newForeign()
						return own(c, f)
					}),
					workerManifold("embedded", nil, func(ctx context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (catacomb.Worker, error) {
						e, _ = newEmbedded(ctx, nil)
						return own(c, e)
					}))
				require.NoError(r, r.Ready(r.ctx))
				f.end(end)
				e.Fail(end)
				for _, name := range []key{"foreign", "embedded"} {
					assert.Equal(r, dependency.BackingOff, r.state(name))
					assert.ErrorIs(r, r.status(name).LastError, want)
				}
			})
		}
	}
}

func TestEmbeddedWorkerEndsTheRunAsItStartsDying(t *testing.T) {
	withEngine(t, func(r *fixture) {
		var w *embedded
		r.install(
			workerManifold("a", nil, func(ctx context.Context, c *catacomb.Catacomb, in dependency.Inputs) (catacomb.Worker, error) {
				w, _ = newEmbedded(ctx, nil)
				_, _ = slowToStop(time.Minute)(ctx, &w.Catacomb, in)
				// This comes first in time, and must not be taken for the cause.
				return w, c.OnDying("quick", func(context.Context) error { return retry.Permanent(io.EOF) })
			}),
			r.traced("b", []dependency.Input{dependency.Key[catacomb.Worker]("a")}))
		r.drain()
		w.Fail(dependency.ErrMissing)
		assert.Equal(r, []string{"-b"}, r.drain())
		assert.Equal(r, dependency.Stopping, r.state("a"))
		sleep(time.Minute)
		assert.Equal(r, dependency.Resting, r.state("a"))
		assert.ErrorIs(r, r.status("a").LastError, io.EOF)
	})
}

func TestInputThatIsPassedOnIsNotOwned(t *testing.T) {
	for _, build := range []func(context.Context) catacomb.Worker{
		func(context.Context) catacomb.Worker { return newForeign() },
		func(ctx context.Context) catacomb.Worker { w, _ := newEmbedded(ctx, nil); return w },
	} {
		withEngine(t, func(r *fixture) {
			const a, b dependency.Key[catacomb.Worker] = "a", "b"
			r.install(
				workerManifold("a", nil, func(ctx context.Context, _ *catacomb.Catacomb, _ dependency.Inputs) (catacomb.Worker, error) {
					return build(ctx), nil
				}),
				workerManifold("b", []dependency.Input{a}, func(_ context.Context, _ *catacomb.Catacomb, in dependency.Inputs) (catacomb.Worker, error) {
					return a.From(in), nil
				}))
			require.NoError(r, r.Restart(b))
			assert.Equal(r, dependency.Running, r.state("b"))
			assert.Equal(r, dependency.Status{State: dependency.Running, Since: time.Now(), Starts: 1}, r.status("a"))
		})
	}
}

func TestWorkerOfTheSameTypeAsAnInputIsOwned(t *testing.T) {
	withEngine(t, func(r *fixture) {
		var last foreign
		build := func(context.Context, *catacomb.Catacomb, dependency.Inputs) (catacomb.Worker, error) {
			last = newForeign()
			return last, nil
		}
		r.install(workerManifold("a", nil, build), workerManifold("b", []dependency.Input{dependency.Key[catacomb.Worker]("a")}, build))
		last.end(errBoom)
		assert.ErrorIs(r, r.status("b").LastError, errBoom)
	})
}

func TestIdlePlainValuesCostNoGoroutine(t *testing.T) {
	withEngine(t, func(r *fixture) {
		synctest.Wait()
		before := runtime.NumGoroutine()
		for i := range 200 {
			r.install(r.traced(key(fmt.Sprint(i)), nil))
		}
		assert.LessOrEqual(r, runtime.NumGoroutine(), before+5)
	})
}

func TestEachSlowStartIsLoggedOnceInItsOwnTime(t *testing.T) {
	withEngine(t, func(r *fixture) {
		began := time.Now()
		r.install(r.traced("quick", nil))
		for _, name := range []key{"a", "b"} {
			sleep(4 * time.Second)
			r.install(r.traced(name, nil, inStart(whenStopped(nil))))
		}
		sleep(time.Hour)
		lines := r.log.Find("still starting")
		require.Len(r, lines, 2)
		assert.Equal(r, 14*time.Second, lines[0].Time.Sub(began))
		assert.Equal(r, 18*time.Second, lines[1].Time.Sub(began))
	})
}
