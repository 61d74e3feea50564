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
func (r *rig) chain() {
	r.install(r.traced("a", nil), r.traced("b", keys("a")), r.traced("c", keys("b"), lingers(time.Second)))
	r.drain()
}

func TestDependentsStopFirst(t *testing.T) {
	for name, stop := range map[string]func(*rig){
		"Kill":      func(r *rig) { r.Kill() },
		"context":   func(r *rig) { r.cancel() },
		"Restart":   func(r *rig) { assert.NoError(r, r.Restart(key("a"))) },
		"Uninstall": func(r *rig) { assert.NoError(r, r.Uninstall(r.ctx, key("a"))) },
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.chain()
				go stop(r)
				assert.Empty(r, r.drain())
				assert.True(r, isDying(r.run("c")))
				assert.False(r, isDying(r.run("b")))
				assert.False(r, isDying(r.run("a")))
				assert.Equal(r, dependency.Stopping, r.state("a"))
				assert.Equal(r, []string{"b"}, r.status("a").BlockedOn)

				pass(time.Second)
				assert.Equal(r, []string{"-c", "-b", "-a"}, r.drain()[:3])
			})
		})
	}
}

func TestUnrelatedBranchesStopTogether(t *testing.T) {
	withRig(t, func(r *rig) {
		r.install(r.traced("root", nil), r.traced("left", keys("root"), lingers(time.Second)), r.traced("right", keys("root"), lingers(time.Second)))
		began := time.Now()
		require.NoError(r, catacomb.Stop(r.ctx, r.Engine))
		assert.Equal(r, time.Second, time.Since(began))
		assert.Equal(r, dependency.Stopped, r.state("root"))
	})
}

func TestFailureCancelsAllDependentsAtOnceButCleansUpInOrder(t *testing.T) {
	withRig(t, func(r *rig) {
		r.chain()
		r.run("a").Fail(dependency.ErrBounce)
		assert.Empty(r, r.drain(), "b has nothing left to do, but must hold a up until c has stopped")
		assert.True(r, isDying(r.run("b")))
		assert.True(r, isDying(r.run("c")))

		pass(time.Second)
		assert.Equal(r, []string{"-c", "-b", "-a", "+a", "+b", "+c"}, r.drain())
		assert.Zero(r, r.status("b").Failures)
	})
}

func TestFailureDuringAnOrderlyStopCancelsTheRest(t *testing.T) {
	withRig(t, func(r *rig) {
		r.chain()
		require.NoError(r, r.Uninstall(r.ctx, key("c")))
		r.install(r.traced("c", keys("b"), lingers(time.Second)))
		assert.Error(r, r.Uninstall(r.within(0), key("b")))
		r.run("a").Fail(errBoom)
		assert.True(r, isDying(r.run("b")), "it is uninstalled, but still uses a")
	})
}

func TestRunsNeverOverlapAcrossUninstallAndInstall(t *testing.T) {
	withRig(t, func(r *rig) {
		r.install(r.traced("a", nil, lingers(time.Minute), cleansUp(errBoom)))
		assert.Error(r, r.Uninstall(r.within(time.Second), key("a")))
		r.install(r.traced("a", nil))
		assert.Equal(r, []string{"+a"}, r.drain())
		pass(time.Minute)
		assert.Equal(r, []string{"-a", "+a"}, r.drain())
		assert.NoError(r, r.status("a").LastError)
		assert.NotEmpty(r, r.log.Find("boom"))
	})
}

func TestUninstallSaysWhoHoldsItUpAndCanBeCalledAgain(t *testing.T) {
	withRig(t, func(r *rig) {
		r.install(r.traced("a", nil, cleansUp(errBoom)), r.traced("b", keys("a"), lingers(time.Minute)))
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
	withRig(t, func(r *rig) {
		r.install(r.traced("a", nil), r.traced("b", keys("a"), lingers(time.Minute)))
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
	withRig(t, func(r *rig) {
		r.install(
			r.traced("cleanup", nil, cleansUp(errBoom)),
			r.traced("task", nil, func(_ context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (int, error) {
				return 0, c.Keep("loop", func(ctx context.Context) error {
					<-ctx.Done()
					return errStop
				})
			}),
			r.traced("backing off", nil, fails(errEarlier)),
			r.traced("failing", nil, lingers(time.Second), cleansUp(io.EOF), fails(errEarlier)),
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
	withRig(t, func(r *rig) {
		r.install(r.traced("a", nil, cleansUp(dependency.Fatal(errBoom))))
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
		withRig(t, func(r *rig) {
			outer, cancel := context.WithCancel(r.ctx)
			defer cancel()
			e, err := dependency.NewEngine(outer, dependency.Config{})
			require.NoError(r, err)
			// The worker hears of the shutdown before the engine tells it.
			require.NoError(r, e.Install(yields("a", nil, func(ctx context.Context, _ *catacomb.Catacomb, _ dependency.Inputs) (catacomb.Worker, error) {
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
	withRig(t, func(r *rig) {
		r.chain()
		r.install(r.traced("d", keys("c"), lingers(time.Minute)))
		r.run("a").Fail(errBoom)
		assert.True(r, isDying(r.run("c")), "it must not wait for d")
	})
}

func TestStartThatUninstallInterruptsIsOnlyLogged(t *testing.T) {
	withRig(t, func(r *rig) {
		r.install(r.traced("a", nil, func(ctx context.Context, _ *catacomb.Catacomb, _ dependency.Inputs) (int, error) {
			<-ctx.Done()
			return 0, errBoom
		}))
		assert.NoError(r, r.Uninstall(r.ctx, key("a")))
		assert.Len(r, r.log.Find("start was interrupted"), 1)
	})
}

func TestInputThatStaysUninstalledIsLogged(t *testing.T) {
	withRig(t, func(r *rig) {
		r.chain()
		require.NoError(r, r.Uninstall(r.ctx, key("a")))
		pass(10 * time.Second)
		assert.Len(r, r.log.Find("input is not installed"), 1)
	})
}

func TestMarkOfACleanupIsSpentInAShutdown(t *testing.T) {
	withRig(t, func(r *rig) {
		r.install(r.traced("a", nil, lingers(time.Second), cleansUp(retry.Permanent(io.EOF)), fails(errBoom)))
		err := catacomb.Stop(r.ctx, r.Engine)
		assert.ErrorIs(r, err, io.EOF)
		assert.False(r, retry.IsPermanent(err))
	})
}

func TestRequestThatCrossesWithTheShutdownIsNoError(t *testing.T) {
	withRig(t, func(r *rig) {
		r.install(r.traced("a", nil, func(_ context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (int, error) {
			return 0, c.Keep("settings", func(ctx context.Context) error {
				<-ctx.Done()
				return dependency.ErrBounce
			})
		}))
		assert.NoError(r, catacomb.Stop(r.ctx, r.Engine))
	})
}
