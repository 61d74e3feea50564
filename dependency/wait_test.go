package dependency_test

import (
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/retry"
)

// waits are the three ways to wait for "a".
var waits = map[string]func(context.Context, *dependency.Engine) error{
	"Get": func(ctx context.Context, e *dependency.Engine) error {
		_, err := key("a").Get(ctx, e)
		return err
	},
	"Ready for keys": func(ctx context.Context, e *dependency.Engine) error { return e.Ready(ctx, key("slow"), key("a")) },
	"Ready for all":  func(ctx context.Context, e *dependency.Engine) error { return e.Ready(ctx) },
}

func eachWait(t *testing.T, f func(r *fixture, wait func(context.Context) error)) {
	for name, wait := range waits {
		t.Run(name, func(t *testing.T) {
			withEngine(t, func(r *fixture) {
				f(r, func(ctx context.Context) error { return wait(ctx, r.Engine) })
			})
		})
	}
}

func TestWaitsLastThroughInstallAndBackoff(t *testing.T) {
	eachWait(t, func(r *fixture, wait func(context.Context) error) {
		r.install(r.traced("slow", keys("a")))
		time.AfterFunc(time.Second, func() { assert.NoError(r, r.Install(r.traced("a", nil, fails(errBoom, errBoom, nil)))) })
		began := time.Now()
		require.NoError(r, wait(r.ctx))
		assert.Equal(r, 4*time.Second, time.Since(began))
	})
}

func TestWaitsFailAsSoonAsTheKeyIsFailed(t *testing.T) {
	eachWait(t, func(r *fixture, wait func(context.Context) error) {
		r.install(r.traced("slow", keys("never")), r.traced("a", nil, fails(io.EOF, retry.Permanent(errBoom))))
		began := time.Now()
		for range 2 {
			err := wait(r.ctx)
			assert.ErrorIs(r, err, errBoom)
			assert.False(r, retry.IsPermanent(err))
			assert.Equal(r, time.Second, time.Since(began))
		}
	})
}

func TestWaitsFailAsSoonAsTheEngineIsDying(t *testing.T) {
	eachWait(t, func(r *fixture, wait func(context.Context) error) {
		r.install(r.traced("slow", nil, slowToStop(time.Minute)), r.traced("a", keys("never")))
		time.AfterFunc(time.Second, r.Kill)
		began := time.Now()
		assert.ErrorIs(r, wait(r.ctx), catacomb.ErrDying)
		assert.Equal(r, time.Second, time.Since(began))
	})
}

func TestWaitsSayWhichFatalErrorStoppedTheEngine(t *testing.T) {
	eachWait(t, func(r *fixture, wait func(context.Context) error) {
		r.install(r.traced("slow", nil, slowToStop(time.Minute)), r.traced("a", nil, fails(io.EOF, dependency.Fatal(retry.Permanent(errBoom)))))
		err := wait(r.ctx)
		assert.EqualError(r, err, "e: catacomb is dying, after a fatal error: e/a: boom")
		assert.ErrorIs(r, err, catacomb.ErrDying)
		assert.ErrorIs(r, err, errBoom)
		assert.False(r, retry.IsPermanent(err))
	})
}

func TestWaitWithANilContextFreezesNothing(t *testing.T) {
	eachWait(t, func(r *fixture, wait func(context.Context) error) {
		r.install(r.traced("a", keys("never")))
		assert.Panics(r, func() { _ = wait(nil) })
		assert.Equal(r, dependency.Waiting, r.state("a"))
	})
}

func TestWaitsTraceToTheRootCause(t *testing.T) {
	eachWait(t, func(r *fixture, wait func(context.Context) error) {
		r.install(r.traced("slow", nil), r.traced("a", keys("b", "typo")), r.traced("b", keys("c")), r.traced("c", nil, fails(errBoom)))
		err := wait(r.within(1500 * time.Millisecond))
		assert.ErrorIs(r, err, context.DeadlineExceeded)
		assert.ErrorIs(r, err, errBoom)
		assert.ErrorContains(r, err, "a needs b needs c, which is backing off: e/c: boom")
		assert.ErrorContains(r, err, "a needs typo, which is not installed")
		assert.NotContains(r, err.Error(), "slow")
	})
}

func TestWaitsNameTheDependentThatHoldsUpARestart(t *testing.T) {
	eachWait(t, func(r *fixture, wait func(context.Context) error) {
		r.install(r.traced("a", nil), r.traced("slow", keys("a"), slowToStop(time.Minute)))
		r.run("a").Fail(errBoom)
		assert.ErrorContains(r, wait(r.within(time.Second)), "a is stopping and held up by slow")
	})
}

func TestWorkerShowsItsWaitAndEndsCleanlyIfKilledInIt(t *testing.T) {
	eachWait(t, func(r *fixture, wait func(context.Context) error) {
		r.install(r.traced("a", nil, fails(errBoom)))
		w, err := newEmbedded(r.ctx, wait)
		require.NoError(r, err)
		synctest.Wait()
		assert.Regexp(r, "^waiting for .* in e$", w.Report().Status)
		assert.NoError(r, catacomb.Stop(r.ctx, w))
	})
}

func TestOldRunIsNeverSeenOnceRestartHasReturned(t *testing.T) {
	withEngine(t, func(r *fixture) {
		r.chain()
		for i := range 3 {
			require.NoError(r, r.Restart(key("a")))
			assert.Error(r, r.Ready(r.within(0), key("a")))
			got, err := key("b").Get(r.ctx, r.Engine)
			require.NoError(r, err)
			assert.Equal(r, i+2, got)
			synctest.Wait()
		}
	})
}

func TestEmptyEngineIsReady(t *testing.T) {
	withEngine(t, func(r *fixture) { assert.NoError(r, r.Ready(r.ctx)) })
}

func TestReportShowsTheGraphWithWhatEachRunOwns(t *testing.T) {
	withEngine(t, func(r *fixture) {
		r.install(r.traced("c", keys("a", "b")), r.traced("b", nil, fails(errBoom)),
			r.traced("a", nil, func(ctx context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (int, error) {
				catacomb.SetStatus(ctx, "serving")
				w, err := newEmbedded(ctx, nil)
				if err != nil {
					return 0, err
				}
				return 0, c.Add(w)
			}))
		sleep(time.Second)
		first := time.Now().Add(-time.Second).Format(time.TimeOnly)
		next := time.Now().Add(2 * time.Second).Format(time.TimeOnly)
		assert.Equal(r, `e [running]
├─ a [running] serving
│  └─ w [running]
├─ b [backing off] failingSince=`+first+` failures=2 nextStart=`+next+` starts=2 error: e/b: boom
└─ c [waiting] (needs a, b) blockedOn=[b]`, r.Report().String())
	})
}

func TestEngineThatNobodyAddedStillReportsItsManifolds(t *testing.T) {
	withEngine(t, func(r *fixture) {
		r.install(r.traced("a", nil, func(ctx context.Context, _ *catacomb.Catacomb, _ dependency.Inputs) (int, error) {
			e, err := dependency.NewEngine(ctx, dependency.Config{})
			if err != nil {
				return 0, err
			}
			return 0, e.Install(r.traced("inner", keys("never")))
		}))
		assert.Equal(r, "waiting", childOf(r, childOf(r, childOf(r, r.Report(), "a"), "engine"), "inner").State)
	})
}

func TestEndedContextGivesTheValueOrWhatTheRootCauseIsDoing(t *testing.T) {
	withEngine(t, func(r *fixture) {
		r.install(r.traced("free", nil), r.traced("work", keys("lease")),
			r.traced("lease", nil, func(ctx context.Context, _ *catacomb.Catacomb, _ dependency.Inputs) (int, error) {
				catacomb.SetStatus(ctx, "held by replica-2")
				<-ctx.Done()
				return 0, ctx.Err()
			}))
		got, err := key("free").Get(r.within(0), r.Engine)
		require.NoError(r, err)
		assert.Equal(r, 1, got)
		_, err = key("work").Get(r.within(0), r.Engine)
		assert.ErrorContains(r, err, "work needs lease, which is starting (held by replica-2)")
	})
}

func TestWaitShowsWhenItsRootCauseNextStarts(t *testing.T) {
	eachWait(t, func(r *fixture, wait func(context.Context) error) {
		r.install(r.traced("slow", keys("a"))) // first, since an empty engine is ready
		w, err := newEmbedded(r.ctx, wait)
		require.NoError(r, err)
		sleep(time.Minute)
		assert.NotContains(r, w.Report().Details, "nextTry")

		r.install(r.traced("a", keys("root")), r.traced("root", nil, fails(errBoom)))
		for range 3 {
			sleep(100 * time.Second)
			assert.Equal(r, r.status("root").NextStart, w.Report().Details["nextTry"])
		}
		assert.NoError(r, catacomb.Stop(r.ctx, w))
	})
}

func TestUninstallShowsItsWait(t *testing.T) {
	withEngine(t, func(r *fixture) {
		r.install(r.traced("a", nil, slowToStop(time.Minute)))
		w, err := newEmbedded(r.ctx, func(ctx context.Context) error { return r.Uninstall(ctx, key("a")) })
		require.NoError(r, err)
		began := time.Now()
		sleep(30 * time.Second)
		assert.Equal(r, "waiting for a to stop in e", w.Report().Status)
		assert.Equal(r, began, w.Report().Details["waitingSince"])
		assert.NoError(r, w.Wait())
	})
}

func TestReportTellsAManifoldFromAMemberByItsInputs(t *testing.T) {
	withEngine(t, func(r *fixture) {
		s := loggedSet(r, setConfig{Start: startsAtOnce[string, []int]})
		require.NoError(r, s.Put("a", nil))
		assert.NotNil(r, childOf(r, r.Report(), "owner").Inputs)
		assert.Nil(r, childOf(r, s.Report(), "a").Inputs)
	})
}
