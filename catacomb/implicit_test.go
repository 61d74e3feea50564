package catacomb_test

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/pause"
)

func TestAContextsOwnerWaitsForTheImplicitChildrenThatItsCancellationReaches(t *testing.T) {
	type derivation func(context.Context) (context.Context, context.CancelFunc)
	each(t, map[string]derivation{
		"same":       func(ctx context.Context) (context.Context, context.CancelFunc) { return ctx, func() {} },
		"WithCancel": context.WithCancel,
		"WithTimeout": func(ctx context.Context) (context.Context, context.CancelFunc) {
			return context.WithTimeout(ctx, time.Hour)
		},
	}, func(f *fixture, derive derivation) {
		g, w := make(gate), f.root()
		ctx, cancel := derive(w.ctx)
		defer cancel()
		implicit := f.start(ctx, "implicit", g.block)

		w.Kill()
		assert.Equal(f, "dying", state(w))
		close(g)
		assert.NoError(f, w.Wait())
		assert.True(f, pause.Closed(implicit.Dead()))
	})
}

func TestWithoutCancelDetachesAnImplicitChild(t *testing.T) {
	bubble(t, func(f *fixture) {
		w := f.root()
		free := f.start(context.WithoutCancel(w.ctx), "free", idle)
		assert.NoError(f, stop(w))
		assert.Equal(f, "running", state(free))
		assert.NoError(f, stop(free))
	})
}

func TestAnImplicitChildOfACleanupEndsWithIt(t *testing.T) {
	bubble(t, func(f *fixture) {
		g, w := make(gate), f.root()
		require.NoError(f, w.Defer("cleanup", func(ctx context.Context) error {
			f.start(ctx, "implicit", func(ctx context.Context) error { return errors.Join(idle(ctx), g.block(ctx)) }) //lostworker:ignore it is left as an implicit child
			return nil
		}))
		w.Kill()
		assert.Equal(f, "dying", state(w))
		close(g)
		assert.NoError(f, w.Wait())
	})
}

func TestAnImplicitChildShowsOnceBeforeAndAfterItIsTaken(t *testing.T) {
	bubble(t, func(f *fixture) {
		w, other := f.root(), f.start(f.ctx, "other", idle)
		a, b := f.start(w.ctx, "a", idle), f.start(w.ctx, "b", idle)
		assert.Equal(f, "root [running]\n├─ a [running]\n└─ b [running]", w.Report().String())

		require.NoError(f, errors.Join(w.Add(a), other.Add(b)))
		assert.Equal(f, "root [running]\n└─ a [running]", w.Report().String())
		assert.Equal(f, "other [running]\n└─ b [running]", other.Report().String())
		assert.NoError(f, errors.Join(stop(w), stop(other)))
	})
}

func TestAnImplicitChildsFailureIsLoggedAndSparesTheContextsOwner(t *testing.T) {
	bubble(t, func(f *fixture) {
		w := f.root()
		f.start(w.ctx, "implicit", returning(errBoom)) //lostworker:ignore it is left as an implicit child
		assert.Equal(f, "running", state(w))
		f.start(w.ctx, "last", onStop(errLater)) //lostworker:ignore it is left as an implicit child
		assert.NoError(f, stop(w))

		logged := f.log.Find("nobody owns it")
		require.Len(f, logged, 2)
		assert.Equal(f, slog.LevelError, logged[0].Level)
		assert.Equal(f, map[string]string{"worker": "root/implicit", "error": "root/implicit: boom"}, logged[0].Attrs)
		assert.Equal(f, "root/last: later", logged[1].Attrs["error"])
	})
}

func TestAnImplicitChildsFailureIsNotLoggedIfSomeoneWaits(t *testing.T) {
	each(t, map[string]func(*fixture, context.Context) error{
		"Wait": func(f *fixture, ctx context.Context) error {
			return f.start(ctx, "implicit", func(context.Context) error { time.Sleep(time.Second); return errBoom }).Wait()
		},
		"Stop": func(f *fixture, ctx context.Context) error {
			return catacomb.Stop(ctx, f.start(ctx, "implicit", onStop(errBoom)))
		},
		"Run": func(_ *fixture, ctx context.Context) error {
			return catacomb.Run(ctx, "implicit", func(context.Context, *catacomb.Catacomb) error { return errBoom })
		},
	}, func(f *fixture, wait func(*fixture, context.Context) error) {
		w := f.root()
		assert.ErrorIs(f, wait(f, w.ctx), errBoom)
		assert.NoError(f, stop(w))
		assert.Empty(f, f.log.Entries())
	})
}

func TestAnImplicitChildsFailureIsLoggedOnceStopHasGivenUp(t *testing.T) {
	bubble(t, func(f *fixture) {
		g, w := make(gate), f.root()
		_ = stuck(f, f.start(w.ctx, "implicit", g.then(errBoom)))
		synctest.Wait()
		close(g)
		assert.NoError(f, stop(w))
		assert.Len(f, f.log.Find("root/implicit: boom"), 1)
	})
}

func TestAnImplicitChildThatFailedBeforeItWasTakenFailsItsOwner(t *testing.T) {
	bubble(t, func(f *fixture) {
		for i := range 200 {
			w := f.root()
			implicit := f.start(w.ctx, "implicit", returning(errBoom))
			if i == 0 {
				synctest.Wait() // the rest race
			}
			require.NoError(f, w.Add(implicit))
			require.EqualError(f, w.Wait(), "root/implicit: boom")
		}
	})
}

func TestAnImplicitChildTakenFromADyingContextOwnerIsItsNewOwnersToWaitFor(t *testing.T) {
	bubble(t, func(f *fixture) {
		g, first, owner := make(gate), f.root(), f.start(f.ctx, "owner", idle)
		implicit := f.start(first.ctx, "implicit", g.then(errBoom))
		first.Kill()
		assert.Equal(f, "dying", state(first))

		require.NoError(f, owner.Add(implicit))
		assert.NoError(f, first.Wait())
		close(g)
		assert.EqualError(f, owner.Wait(), "root/implicit: boom")
	})
}

func TestAnImplicitChildThatItsDyingContextOwnerRefusesStillStopsBeforeTheCleanups(t *testing.T) {
	bubble(t, func(f *fixture) {
		for range 200 {
			var stopped atomic.Bool
			w := f.root()
			implicit := f.start(w.ctx, "implicit", func(ctx context.Context) error {
				defer stopped.Store(true)
				<-ctx.Done()
				time.Sleep(time.Second)
				return errBoom
			})
			require.NoError(f, w.Defer("check", func(context.Context) error {
				assert.True(f, stopped.Load())
				return nil
			}))
			go w.Kill()
			addErr := w.Add(implicit)
			require.NotEqual(f, errors.Is(addErr, errBoom), errors.Is(w.Wait(), errBoom), "one of them has the error")
		}
		assert.Empty(f, f.log.Entries())
	})
}

func TestAnImplicitChildInvokedAsItsContextOwnerDiesIsRefusedOrAwaited(t *testing.T) {
	bubble(t, func(f *fixture) {
		for range 300 {
			w, implicit := f.root(), new(catacomb.Catacomb)
			go w.Kill()
			err := catacomb.Invoke(w.ctx, catacomb.Plan{Name: "implicit", Site: implicit, Work: func(context.Context) error {
				time.Sleep(time.Second)
				return nil
			}})
			require.True(f, err == nil || errors.Is(err, context.Canceled))
			require.NoError(f, w.Wait())
			require.True(f, pause.Closed(implicit.Dead()))
		}
	})
}
