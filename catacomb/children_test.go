package catacomb_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/tomb.v2"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/pause"
	"github.com/sexton/sexton/watcher"
)

func TestAChildThatEndsWithNilIsForgotten(t *testing.T) {
	bubble(t, func(f *fixture) {
		w := f.root()
		alien, ours := newForeign(), f.child(w, "child", idle)
		require.NoError(f, w.Add(alien))
		alien.end(nil)
		ours.Kill()
		weakAlien, weakOurs := weak.Make(alien), weak.Make(ours)

		assert.Equal(f, "running", state(w))
		assert.Empty(f, w.Report().Children)
		time.Sleep(time.Minute) // the runtime drops stopped timers lazily
		runtime.GC()
		assert.True(f, weakAlien.Value() == nil && weakOurs.Value() == nil, "the owner keeps them in memory")
		assert.NoError(f, stop(w))
	})
}

func TestAddOnADyingCatacombStopsTheWorkerFirst(t *testing.T) {
	bubble(t, func(f *fixture) {
		g := make(gate)
		w := f.start(f.ctx, "root", g.block)
		w.Kill()
		for range 2 { // dying, then dead
			late := f.start(f.ctx, "late", func(ctx context.Context) error {
				<-ctx.Done()
				time.Sleep(time.Second)
				return errBoom
			})
			err := w.Add(late)
			assert.ErrorIs(f, err, catacomb.ErrDying)
			assert.ErrorIs(f, err, errBoom)
			assert.True(f, pause.Closed(late.Dead()))

			if !pause.Closed(g) {
				close(g)
			}
			assert.NoError(f, w.Wait())
		}
	})
}

func TestAddRacingKillLeavesNothingRunning(t *testing.T) {
	bubble(t, func(f *fixture) {
		for range 200 {
			w, alien, ours := f.root(), newForeign(), f.start(f.ctx, "child", idle)
			go w.Kill()
			errs := []error{w.Add(alien), w.Add(ours)}
			for i, done := range []<-chan struct{}{alien.done, ours.Dead()} {
				require.True(f, errs[i] == nil || errors.Is(errs[i], catacomb.ErrDying) && pause.Closed(done))
			}
			require.NoError(f, w.Wait())
			require.True(f, pause.Closed(alien.done) && pause.Closed(ours.Dead()))
		}
	})
}

func TestTakingAWorkerDoesNotChangeItsContext(t *testing.T) {
	bubble(t, func(f *fixture) {
		child := f.start(f.ctx, "child", onStop(errBoom))
		assert.EqualError(f, stop(f.root(child)), "child: boom")
	})
}

func TestASecondOwnerIsRefusedAndTheWorkerRunsOn(t *testing.T) {
	each(t, map[string]func(*fixture) catacomb.Worker{
		"embedding": func(f *fixture) catacomb.Worker { return f.start(f.ctx, "child", idle) },
		"watcher":   func(*fixture) catacomb.Worker { return new(watcher.Value[int]).Watch("child") },
		"tomb":      func(*fixture) catacomb.Worker { return catacomb.FromTomb("child", new(tomb.Tomb)) },
	}, func(f *fixture, start func(*fixture) catacomb.Worker) {
		child := start(f)
		first, second := f.root(child), f.start(f.ctx, "second", idle)

		err := second.Add(child)
		assert.ErrorIs(f, err, catacomb.ErrOwned)
		assert.ErrorContains(f, err, "child belongs to root")
		assert.NoError(f, stop(second))
		assert.ErrorIs(f, second.Add(child), catacomb.ErrOwned)
		err = catacomb.Invoke(f.ctx, catacomb.Plan{Site: new(catacomb.Catacomb), Init: []catacomb.Worker{child}})
		assert.ErrorIs(f, err, catacomb.ErrOwned)

		synctest.Wait()
		assert.Len(f, first.Report().Children, 1)
		assert.NoError(f, stop(first))
	})
}

func TestAnOwnershipCycleIsRefused(t *testing.T) {
	bubble(t, func(f *fixture) {
		root := f.root()
		child := f.child(root, "child", idle)
		implicit := f.start(child.ctx, "implicit", idle)
		for _, owner := range []*worker{root, child, implicit} {
			assert.ErrorIs(f, owner.Add(root), catacomb.ErrOwned)
		}
		err := catacomb.Invoke(implicit.ctx, catacomb.Plan{Site: new(catacomb.Catacomb), Init: []catacomb.Worker{root}})
		assert.ErrorIs(f, err, catacomb.ErrOwned)
		assert.NoError(f, stop(implicit))
		assert.ErrorIs(f, implicit.Add(root), catacomb.ErrOwned)

		assert.Equal(f, "running", state(root))
		assert.NoError(f, stop(root))
	})
}

func TestOfTwoThatTakeEachOtherAtOnceOneIsRefused(t *testing.T) {
	bubble(t, func(f *fixture) {
		for range 100 {
			a, b := f.root(), f.root()
			var wg sync.WaitGroup
			var errA error
			wg.Go(func() { errA = a.Add(b) })
			errB := b.Add(a)
			wg.Wait()
			require.NotEqual(f, errA == nil, errB == nil)
			require.NoError(f, errors.Join(stop(a), stop(b)))
		}
	})
}

func TestAddingAChildAgainDoesNothing(t *testing.T) {
	bubble(t, func(f *fixture) {
		alien, ours := newForeign(), f.start(f.ctx, "child", idle)
		w := f.root(alien, ours, alien)
		assert.NoError(f, errors.Join(w.Add(alien), w.Add(ours)))
		assert.Len(f, w.Report().Children, 2)
		assert.NoError(f, stop(w))
		assert.EqualValues(f, 1, alien.kills.Load())
	})
}

func TestAWorkerThatCouldNotStartIsRefusedEveryTime(t *testing.T) {
	bubble(t, func(f *fixture) {
		w, unstarted, bad := f.root(), new(worker), watcher.New(watcher.Config[int]{})
		for range 2 {
			assert.ErrorIs(f, w.Add(unstarted), catacomb.ErrNotInvoked)
			assert.ErrorContains(f, w.Add(bad), "Source")
		}
		assert.ErrorIs(f, catacomb.Invoke(f.ctx, catacomb.Plan{Site: &unstarted.Catacomb}), catacomb.ErrDying)
		assert.NoError(f, stop(w))
	})
}

func TestAWorkerThatIsNotThereIsAnError(t *testing.T) {
	each(t, map[string]catacomb.Worker{
		"nil":               nil,
		"nil pointer":       (*worker)(nil),
		"nil catacomb":      struct{ *catacomb.Catacomb }{},
		"nil embedded type": struct{ *overrider }{},
		"nil watcher":       struct{ *watcher.Watcher[int] }{},
		"zero watcher":      new(watcher.Watcher[int]),
	}, func(f *fixture, child catacomb.Worker) {
		w := f.root()
		assert.Regexp(f, "is nil|not made by its constructor", w.Add(child))
		assert.Regexp(f, "is nil|not made by its constructor", catacomb.Stop(f.ctx, child))
		assert.NoError(f, stop(w))
	})
}

func TestWorkersThatCannotBeComparedAreChildrenLikeAnyOther(t *testing.T) {
	type marked struct {
		_ [0]func()
		*foreign
	}
	each(t, map[string]func(*foreign) catacomb.Worker{
		"func field":      func(w *foreign) catacomb.Worker { return funcs{w.Kill, w.Wait} },
		"empty array":     func(w *foreign) catacomb.Worker { return marked{foreign: w} },
		"interface field": func(w *foreign) catacomb.Worker { return struct{ catacomb.Worker }{funcs{w.Kill, w.Wait}} },
	}, func(f *fixture, wrap func(*foreign) catacomb.Worker) {
		a, b, late := newForeign(), newForeign(), newForeign()
		w := f.root(wrap(a), wrap(b))
		a.end(errBoom)
		assert.ErrorIs(f, w.Wait(), errBoom)
		assert.ErrorIs(f, w.Add(wrap(late)), catacomb.ErrDying)
		assert.True(f, pause.Closed(b.done) && pause.Closed(late.done))
	})
}

func TestAChildsOwnKillAndWaitAreCalled(t *testing.T) {
	each(t, map[string]bool{"Kill": false, "context": true}, func(f *fixture, byContext bool) {
		for range 50 {
			ctx, cancel := context.WithCancel(f.ctx)
			w := f.start(ctx, "root", idle)
			child := f.override(w.ctx, &overrider{onWait: func(error) error { return errBoom }}, idle)
			require.NoError(f, w.Add(child))
			if !byContext {
				w.Kill()
			}
			cancel()
			require.EqualError(f, w.Wait(), "root/overrider: boom")
			require.EqualValues(f, 1, child.kills.Load())
		}
	})
}

func TestAChildsOwnWaitCanExcuseItsFailure(t *testing.T) {
	bubble(t, func(f *fixture) {
		w := f.root(f.override(f.ctx, &overrider{onWait: func(error) error { return nil }}, returning(errBoom)))
		assert.Equal(f, "running", state(w))
		assert.NoError(f, stop(w))
	})
}

func TestWhatAChildCostsInGoroutines(t *testing.T) {
	bubble(t, func(f *fixture) {
		ctx, cancel := context.WithCancel(f.ctx)
		defer cancel()
		w := f.start(ctx, "root", idle)
		for range 100 {
			f.child(w, "embedding", idle)
			require.NoError(f, w.Add(newForeign()))
		}
		assert.Equal(f, map[string]int{"root": 1, "root/embedding": 100, "root/catacomb_test.foreign": 100}, f.goroutines())
		assert.NoError(f, stop(w))
	})
}

func TestFromTomb(t *testing.T) {
	type use struct {
		prepare func(*tomb.Tomb)
		want    error
	}
	each(t, map[string]use{
		"never started": {func(*tomb.Tomb) {}, nil},
		"running":       {func(t *tomb.Tomb) { t.Go(func() error { <-t.Dying(); return tomb.ErrDying }) }, nil},
		"failing":       {func(t *tomb.Tomb) { t.Go(func() error { <-t.Dying(); return errBoom }) }, errBoom},
		"dead":          {func(t *tomb.Tomb) { t.Go(func() error { return errBoom }); <-t.Dead() }, errBoom},
	}, func(f *fixture, u use) {
		var old tomb.Tomb
		u.prepare(&old)
		err := stop(f.root(catacomb.FromTomb("old", &old)))
		if assert.ErrorIs(f, err, u.want); u.want != nil {
			assert.Equal(f, "root/old: boom", fmt.Sprint(err))
		}
		assert.True(f, pause.Closed(old.Dead()))
	})
	assert.ErrorContains(t, stop(catacomb.FromTomb("", nil)), "nil tomb")
}
