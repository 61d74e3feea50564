package dependency_test

import (
	"context"
	"errors"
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

// chain installs c on b on a. Only c is slow to stop.
func (r *fixture) chain() {
	r.install(r.traced("a", nil), r.traced("b", keys("a")), r.traced("c", keys("b"), slowToStop(time.Second)))
	r.drain()
}

func TestDependentsStopFirst(t *testing.T) {
	for name, stop := range map[string]func(*fixture){
		"Kill":      func(r *fixture) { r.Kill() },
		"context":   func(r *fixture) { r.cancel() },
		"Restart":   func(r *fixture) { assert.NoError(r, r.Restart(key("a"))) },
		"Uninstall": func(r *fixture) { assert.NoError(r, r.Uninstall(r.ctx, key("a"))) },
	} {
		t.Run(name, func(t *testing.T) {
			withEngine(t, func(r *fixture) {
				r.chain()
				go stop(r)
				assert.Empty(r, r.drain())
				assert.True(r, isDying(r.run("c")))
				assert.False(r, isDying(r.run("b")))
				assert.False(r, isDying(r.run("a")))
				assert.Equal(r, dependency.Stopping, r.state("a"))
				assert.Equal(r, []string{"b"}, r.status("a").BlockedOn)

				sleep(time.Second)
				assert.Equal(r, []string{"-c", "-b", "-a"}, r.drain()[:3])
			})
		})
	}
}

func TestUnrelatedBranchesStopTogether(t *testing.T) {
	withEngine(t, func(r *fixture) {
		r.install(r.traced("root", nil), r.traced("left", keys("root"), slowToStop(time.Second)), r.traced("right", keys("root"), slowToStop(time.Second)))
		began := time.Now()
		require.NoError(r, catacomb.Stop(r.ctx, r.Engine))
		assert.Equal(r, time.Second, time.Since(began))
		assert.Equal(r, dependency.Stopped, r.state("root"))
	})
}

func TestFailureCancelsAllDependentsAtOnceButCleansUpInOrder(t *testing.T) {
	withEngine(t, func(r *fixture) {
		r.chain()
		r.run("a").Fail(dependency.ErrBounce)
		assert.Empty(r, r.drain(), "b has nothing left to do, but must hold a up until c has stopped")
		assert.True(r, isDying(r.run("b")))
		assert.True(r, isDying(r.run("c")))

		sleep(time.Second)
		assert.Equal(r, []string{"-c", "-b", "-a", "+a", "+b", "+c"}, r.drain())
		assert.Zero(r, r.status("b").Failures)
	})
}

func TestFailureDuringAnOrderlyStopCancelsTheRest(t *testing.T) {
	withEngine(t, func(r *fixture) {
		r.chain()
		require.NoError(r, r.Uninstall(r.ctx, key("c")))
		r.install(r.traced("c", keys("b"), slowToStop(time.Second)))
		assert.Error(r, r.Uninstall(r.within(0), key("b")))
		r.run("a").Fail(errBoom)
		assert.True(r, isDying(r.run("b")), "it is uninstalled, but still uses a")
	})
}

func TestRunsNeverOverlapAcrossUninstallAndInstall(t *testing.T) {
	withEngine(t, func(r *fixture) {
		r.install(r.traced("a", nil, slowToStop(time.Minute), cleanupReturns(errBoom)))
		assert.Error(r, r.Uninstall(r.within(time.Second), key("a")))
		r.install(r.traced("a", nil))
		assert.Equal(r, []string{"+a"}, r.drain())
		sleep(time.Minute)
		assert.Equal(r, []string{"-a", "+a"}, r.drain())
		assert.NoError(r, r.status("a").LastError)
		assert.NotEmpty(r, r.log.Find("boom"))
	})
}

func TestUninstallSaysWhoHoldsItUpAndCanBeCalledAgain(t *testing.T) {
	withEngine(t, func(r *fixture) {
		r.install(r.traced("a", nil, cleanupReturns(errBoom)), r.traced("b", keys("a"), slowToStop(time.Minute)))
		var stuck *catacomb.StuckError
		err := r.Uninstall(r.within(time.Second), key("a"))
		require.ErrorAs(r, err, &stuck)
		assert.ErrorIs(r, err, context.DeadlineExceeded)
		require.Len(r, stuck.Workers, 1)
		assert.Equal(r, "e/b/linger", stuck.Workers[0].Path)

		assert.ErrorIs(r, r.Uninstall(r.ctx, key("a")), errBoom)
		assert.NotContains(r, r.Status(), "a")
		assert.Equal(r, []string{"a"}, r.status("b").BlockedOn)
	})
}

func TestSlowShutdownNamesOnlyTheCulprit(t *testing.T) {
	withEngine(t, func(r *fixture) {
		r.install(r.traced("a", nil), r.traced("b", keys("a"), slowToStop(time.Minute)))
		var stuck *catacomb.StuckError
		require.ErrorAs(r, catacomb.Stop(r.within(6*time.Second), r.Engine), &stuck)
		require.Len(r, stuck.Workers, 1)
		assert.Equal(r, "e/b/linger", stuck.Workers[0].Path)
		require.Len(r, r.log.Entries(), 1)
		assert.Len(r, r.log.Find("e/b/linger"), 1)
	})
}

func TestWaitReturnsTheErrorsOfTheShutdown(t *testing.T) {
	errStop, errEarlier, errInterrupted := errors.New("stop"), errors.New("earlier"), errors.New("interrupted")
	withEngine(t, func(r *fixture) {
		r.install(
			r.traced("cleanup", nil, cleanupReturns(errBoom)),
			r.traced("task", nil, func(_ context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (int, error) {
				return 0, c.Keep("loop", func(ctx context.Context) error {
					<-ctx.Done()
					return errStop
				})
			}),
			r.traced("backing off", nil, fails(errEarlier)),
			r.traced("failing", nil, slowToStop(time.Second), cleanupReturns(io.EOF), fails(errEarlier)),
			r.traced("starting", nil, func(ctx context.Context, _ *catacomb.Catacomb, _ dependency.Inputs) (int, error) {
				<-ctx.Done()
				return 0, errInterrupted
			}))
		err := catacomb.Stop(r.ctx, r.Engine)
		assert.ErrorIs(r, err, errBoom)
		assert.ErrorIs(r, err, errStop)
		assert.ErrorIs(r, err, io.EOF)
		assert.ErrorContains(r, err, "e/task/loop: stop")
		assert.NotErrorIs(r, err, errEarlier)
		assert.NotErrorIs(r, err, errInterrupted)
		assert.Equal(r, "interrupted", r.log.Find("e/starting")[0].Attrs["error"])
	})
}

func TestErrorFromARestartIsShownButIsNoFailure(t *testing.T) {
	withEngine(t, func(r *fixture) {
		r.install(r.traced("a", nil, cleanupReturns(retry.Permanent(errBoom))))
		require.NoError(r, r.Restart(key("a")))
		st := r.status("a")
		assert.Equal(r, dependency.Running, st.State)
		assert.Zero(r, st.Failures)
		assert.ErrorIs(r, st.LastError, errBoom)
		assert.Len(r, r.log.Find("failed while stopping"), 1)
	})
}

func TestCleanShutdownNeverReportsAnEnd(t *testing.T) {
	for range 100 {
		withEngine(t, func(r *fixture) {
			outer, cancel := context.WithCancel(r.ctx)
			defer cancel()
			e, err := dependency.NewEngine(outer, dependency.Config{})
			require.NoError(r, err)
			// The worker hears of the shutdown before the engine tells it.
			require.NoError(r, e.Install(workerManifold("a", nil, func(ctx context.Context, _ *catacomb.Catacomb, _ dependency.Inputs) (catacomb.Worker, error) {
				return newEmbedded(ctx, func(context.Context) error {
					<-outer.Done()
					return nil
				})
			})))
			synctest.Wait()
			cancel()
			require.NoError(r, e.Wait())
			require.Empty(r, r.log.Entries())
		})
	}
}

func TestFailureCancelsDependentsThatAreFarFromBothEnds(t *testing.T) {
	withEngine(t, func(r *fixture) {
		r.chain()
		r.install(r.traced("d", keys("c"), slowToStop(time.Minute)))
		r.run("a").Fail(errBoom)
		assert.True(r, isDying(r.run("c")), "it must not wait for d")
	})
}

func TestStartThatUninstallInterruptsIsOnlyLogged(t *testing.T) {
	withEngine(t, func(r *fixture) {
		r.install(r.traced("a", nil, func(ctx context.Context, _ *catacomb.Catacomb, _ dependency.Inputs) (int, error) {
			<-ctx.Done()
			return 0, errBoom
		}))
		assert.NoError(r, r.Uninstall(r.ctx, key("a")))
		assert.Len(r, r.log.Find("start was interrupted"), 1)
	})
}

func TestInputThatStaysUninstalledIsLogged(t *testing.T) {
	withEngine(t, func(r *fixture) {
		r.chain()
		require.NoError(r, r.Uninstall(r.ctx, key("a")))
		sleep(10 * time.Second)
		assert.Len(r, r.log.Find("input is not installed"), 1)
	})
}

func TestMarkOfACleanupIsConsumedInAShutdown(t *testing.T) {
	withEngine(t, func(r *fixture) {
		r.install(r.traced("a", nil, slowToStop(time.Second), cleanupReturns(retry.Permanent(io.EOF)), fails(errBoom)))
		err := catacomb.Stop(r.ctx, r.Engine)
		assert.ErrorIs(r, err, io.EOF)
		assert.False(r, retry.IsPermanent(err))
	})
}

func TestRequestDuringTheShutdownIsNoError(t *testing.T) {
	withEngine(t, func(r *fixture) {
		r.install(r.traced("a", nil, func(_ context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (int, error) {
			return 0, c.Keep("settings", func(ctx context.Context) error {
				<-ctx.Done()
				return dependency.ErrBounce
			})
		}))
		assert.NoError(r, catacomb.Stop(r.ctx, r.Engine))
	})
}

func TestReportSaysWhoseTurnItIsToStop(t *testing.T) {
	withEngine(t, func(r *fixture) {
		r.install(r.traced("a", nil, slowToStop(time.Minute)), r.traced("b", keys("a"), slowToStop(time.Minute)))
		require.NoError(r, r.Restart(key("a")))
		sleep(time.Second)
		assert.Equal(r, map[string]any{"stopsAfter": 1}, childOf(r, r.Report(), "a").Details)
		assert.Empty(r, childOf(r, r.Report(), "b").Details)
		sleep(time.Minute)
		assert.Equal(r, map[string]any{"unblockedAt": time.Now().Add(-time.Second)}, childOf(r, r.Report(), "a").Details)
	})
}
