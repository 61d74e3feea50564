package catacomb_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/pause"
)

func TestAFailedInvokeStopsItsWorkersAndRunsNothing(t *testing.T) {
	type spoiler struct {
		spoil func(f *fixture, ctx *context.Context, p *catacomb.Plan)
		text  string
		is    error
	}
	each(t, map[string]spoiler{
		"nil context": {spoil: func(_ *fixture, ctx *context.Context, _ *catacomb.Plan) { *ctx = nil }, text: "context is nil"},
		"nil site":    {spoil: func(_ *fixture, _ *context.Context, p *catacomb.Plan) { p.Site = nil }, text: "Plan.Site is nil"},
		"negative timeout": {
			spoil: func(_ *fixture, _ *context.Context, p *catacomb.Plan) { p.CleanupTimeout = -1 }, text: "Plan.CleanupTimeout",
		},
		"nil worker": {spoil: func(_ *fixture, _ *context.Context, p *catacomb.Plan) {
			p.Init = append([]catacomb.Worker{(*foreign)(nil)}, p.Init...)
		}, text: "Plan.Init[0]: the worker is nil"},
		"worker not invoked": {spoil: func(_ *fixture, _ *context.Context, p *catacomb.Plan) {
			p.Init = append(p.Init, new(worker))
		}, text: "Plan.Init[2]", is: catacomb.ErrNotInvoked},
		"site in use": {spoil: func(f *fixture, _ *context.Context, p *catacomb.Plan) {
			first := f.root()
			f.Cleanup(func() {
				assert.Equal(f, "running", state(first))
				assert.NoError(f, stop(first))
			})
			p.Site = &first.Catacomb
		}, text: `invoked already, as "root"`},
		"site killed": {spoil: func(_ *fixture, _ *context.Context, p *catacomb.Plan) { p.Site.Kill() }, is: catacomb.ErrDying},
		"site failed": {spoil: func(_ *fixture, _ *context.Context, p *catacomb.Plan) { p.Site.Fail(errBoom) }, is: errBoom},
		"context ended": {spoil: func(_ *fixture, ctx *context.Context, _ *catacomb.Plan) {
			var cancel func()
			*ctx, cancel = context.WithCancel(*ctx)
			cancel()
		}, is: context.Canceled},
	}, func(f *fixture, c spoiler) {
		alien := newForeign()
		alien.onKill = errLater
		slow := f.start(f.ctx, "slow", func(ctx context.Context) error {
			<-ctx.Done()
			time.Sleep(time.Second)
			return nil
		})
		ctx, plan := f.ctx, catacomb.Plan{
			Name: "root", Site: new(catacomb.Catacomb), Init: []catacomb.Worker{alien, slow},
			Work: func(context.Context) error { panic("the plan ran") },
		}
		c.spoil(f, &ctx, &plan)

		err := catacomb.Invoke(ctx, plan)
		assert.ErrorContains(f, err, c.text)
		if c.is != nil {
			assert.ErrorIs(f, err, c.is)
		}
		assert.ErrorIs(f, err, errLater, "the error of a worker that it stopped")
		assert.True(f, pause.Closed(slow.Dead()))
		assert.Empty(f, f.log.Entries())
	})
}

func TestThePlanRunsWheneverInvokeReturnsNil(t *testing.T) {
	bubble(t, func(f *fixture) {
		for range 300 {
			var c catacomb.Catacomb
			ran := false
			go c.Kill()
			err := catacomb.Invoke(f.ctx, catacomb.Plan{Name: "root", Site: &c, Work: func(ctx context.Context) error {
				ran = true
				return idle(ctx)
			}})
			require.NoError(f, c.Wait())
			require.Equal(f, err == nil, ran)
		}
	})
}

func TestTheDefaultNameIsTheCallersLine(t *testing.T) {
	bubble(t, func(f *fixture) {
		var c catacomb.Catacomb
		require.NoError(f, catacomb.Invoke(f.ctx, catacomb.Plan{Site: &c, Work: returning(errBoom)}))
		assert.Regexp(f, `^plan_test.go:\d+: boom$`, c.Wait())
		assert.Regexp(f, `^plan_test.go:\d+: boom$`, catacomb.Run(f.ctx, "", func(context.Context, *catacomb.Catacomb) error { return errBoom }))
	})
}

func TestUseBeforeInvokeIsAnError(t *testing.T) {
	bubble(t, func(f *fixture) {
		var c catacomb.Catacomb
		child := newForeign()
		for _, err := range []error{
			c.Wait(), c.Add(child), c.Go("", idle), c.Keep("", idle), c.OnDying("", idle), c.Defer("", idle),
			catacomb.Await(f.ctx, &c, 0),
		} {
			assert.ErrorIs(f, err, catacomb.ErrNotInvoked)
		}
		assert.True(f, pause.Closed(child.done))
		assert.Equal(f, "inert", state(&c))

		dying, dead := c.Dying(), c.Dead()
		require.NoError(f, catacomb.Invoke(f.ctx, catacomb.Plan{Site: &c}), "none of that spoils it")
		assert.NoError(f, stop(&c))
		assert.True(f, pause.Closed(dying) && pause.Closed(dead))
	})
}

func TestKillBeforeInvokeIsFinal(t *testing.T) {
	bubble(t, func(f *fixture) {
		var c catacomb.Catacomb
		c.Kill()
		assert.True(f, pause.Closed(c.Dying()) && pause.Closed(c.Dead()))
		assert.ErrorIs(f, c.Wait(), catacomb.ErrNotInvoked)
		assert.ErrorIs(f, catacomb.Invoke(f.ctx, catacomb.Plan{Site: &c}), catacomb.ErrDying)
		assert.ErrorIs(f, c.Go("job", idle), catacomb.ErrDying)
	})
}

func TestADyingCatacombStartsNoTask(t *testing.T) {
	bubble(t, func(f *fixture) {
		var j journal
		g := make(gate)
		w := f.start(f.ctx, "root", g.block)
		w.Kill()
		assert.ErrorIs(f, w.Go("job", j.note("job")), catacomb.ErrDying)
		assert.ErrorIs(f, w.Keep("service", j.note("service")), catacomb.ErrDying)
		close(g)
		assert.NoError(f, w.Wait())
		assert.Empty(f, j.read())
	})
}

func TestANilFunctionIsAnError(t *testing.T) {
	bubble(t, func(f *fixture) {
		w := f.root()
		for _, err := range []error{w.Go("x", nil), w.Keep("x", nil), w.OnDying("x", nil), w.Defer("x", nil)} {
			assert.EqualError(f, err, `root: the function for "x" is nil`)
		}
		assert.ErrorContains(f, catacomb.Run(f.ctx, "x", nil), "needs work")
		assert.NoError(f, stop(w))
	})
}

func TestWaitAfterADeadlineGivesTheDeadlineError(t *testing.T) {
	each(t, map[string]task{
		"nil":     idle,
		"its own": func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() },
	}, func(f *fixture, work task) {
		ctx, cancel := context.WithTimeout(f.ctx, time.Minute)
		defer cancel()
		w := f.start(ctx, "root", work)
		f.child(w, "child", work)
		assert.Equal(f, context.DeadlineExceeded, w.Wait())
		assert.Equal(f, context.DeadlineExceeded, w.ctx.Err())
	})
}

func TestADeadlineThatPassesAfterKillIsNoError(t *testing.T) {
	bubble(t, func(f *fixture) {
		ctx, cancel := context.WithTimeout(f.ctx, time.Second)
		defer cancel()
		w := f.start(ctx, "root", func(context.Context) error { return idle(ctx) })
		assert.NoError(f, stop(w))
	})
}

func TestAChildsOwnDeadlineFailsItsOwner(t *testing.T) {
	bubble(t, func(f *fixture) {
		w := f.root()
		ctx, cancel := context.WithTimeout(w.ctx, time.Second)
		defer cancel()
		require.NoError(f, w.Add(f.start(ctx, "child", idle)))
		assert.EqualError(f, w.Wait(), "root/child: context deadline exceeded")
	})
}

func TestRunNeverPassesUnfinishedWorkAsDone(t *testing.T) {
	type run struct {
		work func(ctx context.Context, c *catacomb.Catacomb, cancel func()) error
		want []error
	}
	each(t, map[string]run{
		"finished": {func(_ context.Context, c *catacomb.Catacomb, _ func()) error {
			_ = c.Keep("service", idle)
			return c.Go("job", returning(nil))
		}, nil},
		"cancelled once finished": {func(_ context.Context, c *catacomb.Catacomb, cancel func()) error {
			return c.Defer("cancel", func(context.Context) error { cancel(); return nil })
		}, nil},
		"failed": {func(context.Context, *catacomb.Catacomb, func()) error { return errBoom }, []error{errBoom}},
		"cancelled": {func(_ context.Context, _ *catacomb.Catacomb, cancel func()) error {
			cancel()
			return nil
		}, []error{context.Canceled}},
		"cancelled during a job": {func(_ context.Context, c *catacomb.Catacomb, cancel func()) error {
			time.AfterFunc(time.Second, cancel)
			return c.Go("job", idle)
		}, []error{context.Canceled}},
		"cancelled and failed": {func(_ context.Context, _ *catacomb.Catacomb, cancel func()) error {
			cancel()
			return errBoom
		}, []error{errBoom, context.Canceled}},
		"timed out": {func(ctx context.Context, _ *catacomb.Catacomb, _ func()) error {
			return idle(ctx)
		}, []error{context.DeadlineExceeded}},
		"timed out and failed": {func(ctx context.Context, _ *catacomb.Catacomb, _ func()) error {
			return onStop(errBoom)(ctx)
		}, []error{errBoom, context.DeadlineExceeded}},
		"killed": {func(ctx context.Context, c *catacomb.Catacomb, _ func()) error {
			c.Kill()
			return ctx.Err()
		}, []error{catacomb.ErrDying}},
	}, func(f *fixture, r run) {
		ctx, cancel := context.WithTimeout(f.ctx, time.Hour)
		defer cancel()
		err := catacomb.Run(ctx, "run", func(ctx context.Context, c *catacomb.Catacomb) error { return r.work(ctx, c, cancel) })
		if r.want == nil {
			assert.NoError(f, err)
		}
		for _, want := range r.want {
			assert.ErrorIs(f, err, want)
		}
	})
}

func TestRunKeepsWhatInterruptedWorkHadToSay(t *testing.T) {
	bubble(t, func(f *fixture) {
		ctx, cancel := context.WithCancel(f.ctx)
		err := catacomb.Run(ctx, "run", func(ctx context.Context, _ *catacomb.Catacomb) error {
			cancel()
			return fmt.Errorf("after 3 of 5: %w", ctx.Err())
		})
		assert.EqualError(f, err, "after 3 of 5: context canceled")
	})
}

func TestRunKeepsTheCauseOfACancellationThatWorkReturned(t *testing.T) {
	bubble(t, func(f *fixture) {
		ctx, cancel := context.WithCancelCause(f.ctx)
		err := catacomb.Run(ctx, "run", func(ctx context.Context, _ *catacomb.Catacomb) error {
			cancel(errBoom)
			return context.Cause(ctx)
		})
		assert.ErrorIs(f, err, context.Canceled)
		assert.ErrorIs(f, err, errBoom)
	})
}

func TestARunInsideAWorkerEndsCleanlyWithIt(t *testing.T) {
	bubble(t, func(f *fixture) {
		w := f.start(f.ctx, "root", func(ctx context.Context) error {
			return catacomb.Run(ctx, "run", func(ctx context.Context, _ *catacomb.Catacomb) error { return idle(ctx) })
		})
		assert.Equal(f, "running", state(w))
		assert.NoError(f, stop(w))
	})
}

func TestStopIsFinalBeforeInvokeEvenIfItsContextHasEnded(t *testing.T) {
	bubble(t, func(f *fixture) {
		ended, cancel := context.WithCancel(f.ctx)
		cancel()
		for range 5 {
			c := new(catacomb.Catacomb)
			_ = catacomb.Stop(ended, c)
			require.True(f, pause.Closed(c.Dying()))
		}
	})
}

func TestWaitGivesAFailureFromBeforeInvokeOnceDyingIsClosed(t *testing.T) {
	bubble(t, func(f *fixture) {
		for range 1000 {
			c := new(catacomb.Catacomb)
			dying := c.Dying()
			go c.Fail(errBoom)
			<-dying
			require.ErrorIs(f, c.Wait(), errBoom)
		}
	})
}
