package catacomb_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/pause"
)

// stuck gives w a second to stop, which must not be enough.
func stuck(f *fixture, w catacomb.Worker) *catacomb.StuckError {
	f.Helper()
	ctx, cancel := context.WithTimeout(f.ctx, time.Second)
	defer cancel()
	var e *catacomb.StuckError
	require.ErrorAs(f, catacomb.Stop(ctx, w), &e)
	return e
}

func paths(e *catacomb.StuckError) (paths []string) {
	for _, w := range e.Workers {
		paths = append(paths, w.Path)
	}
	return paths
}

func TestStopReturnsTheWorkersResult(t *testing.T) {
	bubble(t, func(f *fixture) {
		assert.NoError(f, catacomb.Stop(f.ctx, f.root()))
		assert.EqualError(f, catacomb.Stop(f.ctx, f.start(f.ctx, "root", onStop(errBoom))), "root: boom")

		own := f.override(f.ctx, &overrider{onWait: func(error) error { return errBoom }}, idle)
		assert.Equal(f, errBoom, catacomb.Stop(f.ctx, own))
		assert.EqualValues(f, 1, own.kills.Load())

		alien := newForeign()
		alien.onKill = context.Canceled
		assert.NoError(f, catacomb.Stop(f.ctx, alien))
	})
}

func TestStopOfADeadWorkerIsNotStuckEvenWithAnEndedContext(t *testing.T) {
	bubble(t, func(f *fixture) {
		ctx, cancel := context.WithCancel(f.ctx)
		cancel()
		w := f.start(f.ctx, "root", returning(errBoom))
		<-w.Dead()
		assert.EqualError(f, catacomb.Stop(ctx, w), "root: boom")
	})
}

func TestStopFinishesTheJobOfAKillThatPanics(t *testing.T) {
	bubble(t, func(f *fixture) {
		w := f.override(f.ctx, &overrider{onKill: func() { panic(errBoom) }}, func(ctx context.Context) error {
			<-ctx.Done()
			time.Sleep(time.Second)
			return errLater
		})
		err := catacomb.Stop(f.ctx, w)
		assert.ErrorAs(f, err, new(*catacomb.PanicError))
		assert.ErrorIs(f, err, errLater)

		assert.ErrorIs(f, catacomb.Stop(f.ctx, funcs{kill: func() { panic(errBoom) }}), errBoom)
	})
}

func TestAStuckErrorNamesOnlyTheInnermostWorkerAndWhere(t *testing.T) {
	bubble(t, func(f *fixture) {
		g, w := make(gate), f.root()
		f.child(w, "prompt", idle)
		require.NoError(f, f.child(w, "child", idle).Go("job", func(ctx context.Context) error {
			catacomb.SetStatus(ctx, "flushing")
			return g.block(ctx)
		}))

		e := stuck(f, w)
		require.Len(f, e.Workers, 1)
		innermost := e.Workers[0]
		assert.Equal(f, catacomb.StuckWorker{Path: "root/child/job", For: time.Second, Status: "flushing", Stack: innermost.Stack}, innermost)
		assert.Contains(f, innermost.Stack, "gate.block")
		assert.ErrorIs(f, e, context.DeadlineExceeded)
		assert.Regexp(f, `^stuck stopping: root/child/job for 1s \(flushing\): context deadline exceeded\n\nroot/child/job is at:\n`, e)

		close(g)
		assert.NoError(f, w.Wait())
	})
}

func TestStopIsNotInTheStackAndLeavesNothingBehind(t *testing.T) {
	bubble(t, func(f *fixture) {
		g := make(gate)
		w := f.start(f.ctx, "root", g.block)
		for _, target := range []catacomb.Worker{w, &w.Catacomb} {
			assert.NotContains(f, stuck(f, target).Workers[0].Stack, "stopCall")
		}
		assert.Equal(f, map[string]int{"root": 1}, f.goroutines())
		close(g)
		assert.NoError(f, w.Wait())
	})
}

func TestAStuckErrorsCauseIsTheFailureSoFar(t *testing.T) {
	bubble(t, func(f *fixture) {
		g, w := make(gate), f.root()
		f.child(w, "child", g.block).Fail(errBoom)
		assert.EqualError(f, stuck(f, w).Cause, "root/child: boom")
		close(g)
		assert.ErrorIs(f, w.Wait(), errBoom)
	})
}

// hangs has each way to hold a shutdown up, by the path that gets the blame.
var hangs = map[string]func(f *fixture, w *worker, g gate) error{
	"root/hook":     func(_ *fixture, w *worker, g gate) error { return w.OnDying("hook", g.block) },
	"root/cleanup":  func(_ *fixture, w *worker, g gate) error { return w.Defer("cleanup", g.block) },
	"root/implicit": func(f *fixture, w *worker, g gate) error { f.start(w.ctx, "implicit", g.block); return nil }, //lostworker:ignore it is left as an implicit child
	"root/child/leaf": func(f *fixture, w *worker, g gate) error {
		f.child(f.child(w, "child", idle), "leaf", g.block)
		return nil
	},
	"root/job/run": func(_ *fixture, w *worker, g gate) error {
		return w.Go("job", func(ctx context.Context) error {
			return catacomb.Run(ctx, "run", func(ctx context.Context, _ *catacomb.Catacomb) error { return g.block(ctx) })
		})
	},
	"root/catacomb_test.funcs": func(_ *fixture, w *worker, g gate) error {
		return w.Add(funcs{func() {}, func() error { return g.block(w.ctx) }})
	},
	"root/hidden": func(f *fixture, w *worker, g gate) error {
		return w.Add(struct{ catacomb.Worker }{f.start(w.ctx, "hidden", g.block)})
	},
	"overrider": func(f *fixture, w *worker, g gate) error {
		return w.Add(f.override(f.ctx, &overrider{onKill: func() { _ = g.block(w.ctx) }}, nil))
	},
	"root/overrider": func(f *fixture, w *worker, g gate) error {
		return w.Add(f.override(w.ctx, &overrider{onWait: func(error) error { return g.block(w.ctx) }}, idle))
	},
}

func TestWhoeverHangsIsBlamedByStopAndByTheLog(t *testing.T) {
	each(t, hangs, func(f *fixture, hang func(*fixture, *worker, gate) error) {
		_, want, _ := strings.Cut(f.Name(), "/")
		g, w := make(gate), f.root()
		defer w.Wait() //nolint:errcheck // only the blame matters
		defer close(g)
		require.NoError(f, hang(f, w, g))
		synctest.Wait()

		e := stuck(f, w)
		require.Equal(f, []string{want}, paths(e))
		assert.Contains(f, e.Workers[0].Stack, "gate.block")

		time.Sleep(5 * time.Second)
		logged := f.log.Entries()
		require.Len(f, logged, 1)
		assert.Equal(f, want, logged[0].Attrs["path"])
		assert.Contains(f, logged[0].Attrs["stack"], "gate.block")
	})
}

func TestAStuckForeignWorkerIsNamedByItsType(t *testing.T) {
	bubble(t, func(f *fixture) {
		alien := newForeign()
		alien.ignoresKill = true
		e := stuck(f, alien)
		alien.end(nil)
		assert.Equal(f, []string{"catacomb_test.foreign"}, paths(e))
		assert.Equal(f, time.Second, e.Workers[0].For)
		assert.Contains(f, e.Workers[0].Stack, "(*foreign).Wait")
	})
}

func TestAStuckErrorsTextIsBounded(t *testing.T) {
	e := &catacomb.StuckError{Workers: make([]catacomb.StuckWorker, 1000)}
	assert.Regexp(t, "^.{0,200}, and 990 more$", e)
}

func TestASlowShutdownIsLoggedAtGrowingIntervalsUntilItEnds(t *testing.T) {
	bubble(t, func(f *fixture) {
		g := make(gate)
		w := f.start(f.ctx, "root", g.block)
		catacomb.SetStatus(w.ctx, "flushing")
		time.Sleep(time.Hour)
		w.Kill()
		time.Sleep(2 * time.Minute)
		close(g)
		require.NoError(f, w.Wait())
		time.Sleep(time.Hour)

		var ages []string
		for _, e := range f.log.Entries() {
			assert.Regexp(f, "(?s)^WARN slow to stop .*status=flushing", e)
			ages = append(ages, e.Attrs["for"])
		}
		assert.Equal(f, []string{"5s", "15s", "35s", "1m15s"}, ages)
	})
}

func TestAWorkerThatWaitsForItselfIsLogged(t *testing.T) {
	bubble(t, func(f *fixture) {
		var c catacomb.Catacomb
		escape, cancel := context.WithTimeout(f.ctx, 6*time.Second) // Wait would have none
		defer cancel()
		require.NoError(f, catacomb.Invoke(f.ctx, catacomb.Plan{Name: "root", Site: &c, Work: func(context.Context) error {
			return catacomb.Stop(escape, &c)
		}}))
		assert.ErrorAs(f, c.Wait(), new(*catacomb.StuckError))
		assert.Len(f, f.log.Find("catacomb.Stop"), 1)
	})
}

func TestAwaitReturnsWhenTheWorkerEnds(t *testing.T) {
	bubble(t, func(f *fixture) {
		w := f.start(f.ctx, "root", func(context.Context) error {
			time.Sleep(time.Hour) // grace does not count a worker's life
			return errBoom
		})
		assert.EqualError(f, catacomb.Await(f.ctx, w, time.Second), "root: boom")

		alien := newForeign()
		alien.end(context.Canceled)
		assert.Equal(f, context.Canceled, catacomb.Await(f.ctx, alien, 0), "nobody told it to stop")
	})
}

func TestAwaitKillsWhenItsContextEndsAndZeroGraceIsNoLimit(t *testing.T) {
	bubble(t, func(f *fixture) {
		ctx, cancel := context.WithTimeout(f.ctx, time.Second)
		defer cancel()
		w := f.start(f.ctx, "root", onKilled(func(context.Context) error {
			time.Sleep(4 * time.Second)
			return nil
		}))
		assert.NoError(f, catacomb.Await(ctx, w, 0))
		assert.True(f, pause.Closed(w.Dead()))
	})
}

func TestAwaitKillsAWorkerThatSawTheSharedContextEndFirst(t *testing.T) {
	bubble(t, func(f *fixture) {
		for range 50 {
			ctx, cancel := context.WithCancel(f.ctx)
			// Await hears of the end late: its Done is never closed.
			late := doneless{ctx, make(chan struct{})}
			own := f.override(ctx, new(overrider), idle)
			cancel()
			require.NoError(f, catacomb.Await(late, own, time.Second))
			require.EqualValues(f, 1, own.kills.Load())
			require.NoError(f, catacomb.Await(late, funcs{func() {}, ctx.Err}, time.Second))
		}
	})
}

type doneless struct {
	context.Context
	done chan struct{}
}

func (c doneless) Done() <-chan struct{} { return c.done }

func TestAwaitGivesUpAfterGraceWhateverBeganTheDying(t *testing.T) {
	each(t, map[string]error{"context": context.Canceled, "failure": errBoom}, func(f *fixture, cause error) {
		ctx, cancel := context.WithCancel(f.ctx)
		defer cancel()
		g := make(gate)
		w := f.start(f.ctx, "root", g.block)
		time.AfterFunc(time.Hour, func() {
			if cause == errBoom { //nolint:errorlint // it is the case's own
				w.Fail(cause)
			} else {
				cancel()
			}
		})
		began := time.Now()
		err := catacomb.Await(ctx, w, 3*time.Second)
		close(g)
		assert.ErrorAs(f, err, new(*catacomb.StuckError))
		assert.ErrorIs(f, err, cause)
		assert.Equal(f, time.Hour+3*time.Second, time.Since(began))
	})
}

func TestStopAndAwaitRefuseBadArguments(t *testing.T) {
	var none context.Context
	assert.ErrorContains(t, catacomb.Stop(none, newForeign()), "context is nil")
	assert.ErrorContains(t, catacomb.Await(t.Context(), nil, 0), "worker is nil")
	assert.ErrorContains(t, catacomb.Await(t.Context(), newForeign(), -1), "grace is negative")
}
