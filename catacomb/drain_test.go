package catacomb_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/dependency"
)

// draining returns a task that drains for a minute, and says when that ended.
func draining() (task, *time.Time) {
	ended := new(time.Time)
	return func(ctx context.Context) error {
		ctx, cancel := catacomb.Drain(ctx, time.Minute)
		defer cancel()
		<-ctx.Done()
		*ended = time.Now()
		return context.Cause(ctx)
	}, ended
}

func TestDrainOutlivesAnOrderlyStopButNotAFailure(t *testing.T) {
	type ending struct {
		stop func(root, child *worker)
		want time.Duration
	}
	each(t, map[string]ending{
		"killed":             {func(root, _ *worker) { root.Kill() }, time.Minute},
		"bounced":            {func(root, _ *worker) { root.Fail(dependency.ErrBounce) }, time.Minute},
		"the worker fails":   {func(_, child *worker) { child.Fail(errBoom) }, 0},
		"its owner fails":    {func(root, _ *worker) { root.Fail(errBoom) }, 0},
		"a sibling fails":    {func(root, _ *worker) { _ = root.Go("lease", returning(errBoom)) }, 0},
		"a hook fails":       {func(root, _ *worker) { _ = root.OnDying("lease", returning(errBoom)); root.Kill() }, 0},
		"fails in mid-drain": {func(root, _ *worker) { root.Kill(); time.Sleep(time.Second); root.Fail(errBoom) }, time.Second},
	}, func(f *fixture, e ending) {
		work, ended := draining()
		root := f.root()
		child := f.child(root, "child", idle)
		require.NoError(f, child.Keep("write", work))
		time.Sleep(time.Hour)
		began := time.Now()
		e.stop(root, child)
		assert.NotErrorIs(f, root.Wait(), context.Canceled, "the end of a drain is a clean one")
		assert.Equal(f, e.want, ended.Sub(began))
	})
}

func TestADrainBegunAfterAFailureHasEnded(t *testing.T) {
	bubble(t, func(f *fixture) {
		g, root := make(gate), f.root()
		child := f.child(root, "child", g.block)
		root.Fail(errBoom)
		ctx, cancel := catacomb.Drain(child.ctx, time.Minute)
		defer cancel()
		assert.ErrorIs(f, ctx.Err(), context.Canceled)
		close(g)
		assert.Error(f, root.Wait())
	})
}

func TestAFailureReachesAWorkerThatRunsUnderADrain(t *testing.T) {
	bubble(t, func(f *fixture) {
		work, ended := draining()
		root := f.root()
		require.NoError(f, root.Keep("outer", func(ctx context.Context) error {
			ctx, cancel := catacomb.Drain(ctx, time.Hour)
			defer cancel()
			return catacomb.Run(ctx, "inner", func(ctx context.Context, _ *catacomb.Catacomb) error { return work(ctx) })
		}))
		synctest.Wait()
		began := time.Now()
		root.Fail(errBoom)
		assert.ErrorIs(f, root.Wait(), errBoom)
		assert.Zero(f, ended.Sub(began))
	})
}

func TestAFailureLeavesTheDrainOfADetachedWorker(t *testing.T) {
	bubble(t, func(f *fixture) {
		work, ended := draining()
		root := f.root()
		detached := f.start(context.WithoutCancel(root.ctx), "detached", work)
		synctest.Wait()
		root.Fail(errBoom)
		assert.Error(f, root.Wait())
		began := time.Now()
		assert.NoError(f, stop(detached))
		assert.Equal(f, time.Minute, ended.Sub(began))
	})
}

func TestDrainOutsideAWorkerKeepsValuesAndOutlivesItsContext(t *testing.T) {
	bubble(t, func(f *fixture) {
		ctx, end := context.WithCancel(f.ctx)
		drain, cancel := catacomb.Drain(ctx, time.Minute)
		defer cancel()
		catacomb.Logger(drain).Info("kept")
		assert.Len(f, f.log.Entries(), 1)
		end()
		began := time.Now()
		<-drain.Done()
		assert.Equal(f, time.Minute, time.Since(began))
	})
}

func TestDrainEndsWhenAnInputFails(t *testing.T) {
	type ending struct {
		stop func(e *dependency.Engine, lease *catacomb.Catacomb)
		want time.Duration
	}
	each(t, map[string]ending{
		"shutdown": {func(e *dependency.Engine, _ *catacomb.Catacomb) { e.Kill() }, time.Minute},
		"restart":  {func(e *dependency.Engine, _ *catacomb.Catacomb) { _ = e.Restart(dependency.Key[int]("lease")) }, time.Minute},
		"bounce":   {func(_ *dependency.Engine, lease *catacomb.Catacomb) { lease.Fail(dependency.ErrBounce) }, time.Minute},
		"lost":     {func(_ *dependency.Engine, lease *catacomb.Catacomb) { lease.Fail(errBoom) }, 0},
		"ended":    {func(_ *dependency.Engine, lease *catacomb.Catacomb) { lease.Kill() }, 0},
		"lost in mid-drain": {func(e *dependency.Engine, lease *catacomb.Catacomb) {
			e.Kill()
			time.Sleep(time.Second)
			lease.Fail(errBoom)
		}, time.Second},
	}, func(f *fixture, end ending) {
		e, err := dependency.NewEngine(f.ctx, dependency.Config{})
		require.NoError(f, err)
		work, ended := draining()
		var lease *catacomb.Catacomb
		once := func(key dependency.Key[int], start func(*catacomb.Catacomb) error, inputs ...dependency.Input) error {
			started := false
			return e.Install(dependency.Manifold[int]{Key: key, Inputs: inputs, Start: func(_ context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (int, error) {
				if started {
					return 0, nil
				}
				started = true
				return 0, start(c)
			}})
		}
		require.NoError(f, errors.Join(
			once("lease", func(c *catacomb.Catacomb) error { lease = c; return nil }),
			once("client", func(*catacomb.Catacomb) error { return nil }, dependency.Key[int]("lease")),
			once("writer", func(c *catacomb.Catacomb) error { return c.Keep("write", work) }, dependency.Key[int]("client")),
			e.Ready(f.ctx)))
		began := time.Now()
		end.stop(e, lease)
		time.Sleep(time.Hour)
		_ = stop(e)
		assert.Equal(f, end.want, ended.Sub(began))
	})
}

func TestAFailureEndsTheDrainOfARunInsideAnInputThatStopsLater(t *testing.T) {
	bubble(t, func(f *fixture) {
		e, err := dependency.NewEngine(f.ctx, dependency.Config{})
		require.NoError(f, err)
		root := f.root(e)
		work, ended := draining()
		keep := func(key dependency.Key[int], work task, inputs ...dependency.Input) error {
			return e.Install(dependency.Manifold[int]{Key: key, Inputs: inputs, Start: func(_ context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (int, error) {
				return 0, c.Keep("task", work)
			}})
		}
		require.NoError(f, errors.Join(
			keep("store", func(ctx context.Context) error {
				return catacomb.Run(ctx, "flush", func(ctx context.Context, _ *catacomb.Catacomb) error { return work(ctx) })
			}),
			keep("user", func(ctx context.Context) error {
				<-ctx.Done()
				time.Sleep(time.Second)
				return nil
			}, dependency.Key[int]("store")),
			e.Ready(f.ctx)))
		synctest.Wait()
		began := time.Now()
		root.Fail(errBoom)
		assert.ErrorIs(f, root.Wait(), errBoom)
		assert.Equal(f, time.Second, ended.Sub(began))
	})
}
