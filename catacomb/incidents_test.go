package catacomb_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/lockcheck/hook"
	"github.com/sexton/sexton/lockorder"
	"github.com/sexton/sexton/lockorder/lockordertest"
)

// counted returns Work that is counted in live while it runs.
func counted(live *atomic.Int32) task {
	live.Add(1)
	return func(ctx context.Context) error {
		defer live.Add(-1)
		return idle(ctx)
	}
}

func TestAConstructorThatFailsHalfwayLeavesNoLoop(t *testing.T) {
	bubble(t, func(f *fixture) {
		var live atomic.Int32
		construct := func(ctx context.Context, _ *catacomb.Catacomb) error {
			loop := new(catacomb.Catacomb)
			if err := catacomb.Invoke(ctx, catacomb.Plan{Name: "loop", Site: loop, Work: counted(&live)}); err != nil { //lostworker:ignore it is left as an implicit child
				return err
			}
			return errBoom // the lookup fails, and nobody stops the loop
		}
		engine := f.root()
		for range 300 {
			if err := catacomb.Run(engine.ctx, "start", construct); !errors.Is(err, errBoom) || live.Load() != 0 {
				f.Fatalf("the start gave %v, and left %d loops", err, live.Load())
			}
		}
		assert.Equal(f, map[string]int{"root": 1}, f.goroutines())
		assert.Empty(f, engine.Report().Children)
		assert.NoError(f, stop(engine))
	})
}

func TestACacheThatIsOverwrittenEndsWithItsOwner(t *testing.T) {
	bubble(t, func(f *fixture) {
		var live atomic.Int32
		var cache *worker
		owner := f.root()
		for range 2 {
			cache = f.start(owner.ctx, "cache", counted(&live)) //lostworker:ignore it is left as an implicit child
		}
		require.NoError(f, owner.Add(cache))

		assert.Len(f, owner.Report().Children, 2)
		assert.NoError(f, stop(owner))
		assert.Zero(f, live.Load())
	})
}

func bareSend(events chan<- int) { events <- 1 }

func TestABareSendAfterTheReceiverLeftIsNamedByTheLog(t *testing.T) {
	bubble(t, func(f *fixture) {
		events, w := make(chan int), f.root()
		f.child(w, "notifier", onKilled(func(context.Context) error {
			bareSend(events)
			return nil
		}))
		w.Kill()
		time.Sleep(6 * time.Second)
		<-events

		logged := f.log.Entries()
		require.Len(f, logged, 1)
		assert.Equal(f, "root/notifier", logged[0].Attrs["path"])
		assert.Regexp(f, `^\S+\.bareSend\n\t\S+/incidents_test.go:\d+\n`, logged[0].Attrs["stack"])
	})
}

func TestStoppingAWorkerUnderALockThatItNeedsIsADeadlock(t *testing.T) {
	if hook.Locks == nil {
		t.Skip("locks are not checked in this build")
	}
	for name, stopIt := range map[string]func(context.Context, *worker) error{
		"Wait":          func(_ context.Context, w *worker) error { return stop(w) },
		"Stop":          func(ctx context.Context, w *worker) error { return catacomb.Stop(ctx, w) },
		"Stop, if bare": func(ctx context.Context, w *worker) error { return catacomb.Stop(ctx, &w.Catacomb) },
	} {
		t.Run(name, func(t *testing.T) {
			violations := lockordertest.Record(t)
			var mu lockorder.Mutex
			unlock := sync.OnceFunc(mu.Unlock)
			defer lockorder.SetHandler(func(lockorder.Violation) { unlock() })()

			f := &fixture{T: t, ctx: t.Context()}
			w := f.root()
			f.child(w, "loop", onKilled(func(context.Context) error {
				mu.Lock()
				defer mu.Unlock()
				return nil
			}))
			mu.Lock()
			require.NoError(t, stopIt(f.ctx, w))
			require.Len(t, violations(), 1)
			assert.Equal(t, lockorder.Deadlock, violations()[0].Kind)
			assert.Contains(t, violations()[0].Locks, "catacomb root")
		})
	}
}
