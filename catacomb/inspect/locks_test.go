//go:build !lockorder_off

package inspect_test

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/inspect"
	"github.com/sexton/sexton/lockorder"
	"github.com/sexton/sexton/lockorder/lockordertest"
)

func invert(a, b sync.Locker) {
	for range 2 {
		a.Lock()
		b.Lock()
		a.Unlock()
		b.Unlock()
		a, b = b, a
	}
}

func TestViolationsFollowProblemsAndRepeatsComeLast(t *testing.T) {
	type settings struct{}
	type cluster struct{}
	lockordertest.Record(t)
	for range 15 {
		invert(new(lockorder.Mutex), new(lockorder.Mutex))
	}
	invert(new(lockorder.MutexOf[settings]), new(lockorder.MutexOf[cluster]))

	root := app(report{Name: "api", State: "failed"})
	page := body(t, inspect.Handler(root), "")
	assert.Contains(t, page, "<h1>1 failed, 16 lock violations</h1>")
	assert.Less(t, strings.Index(page, `id="problems"`), strings.Index(page, `id="locks"`))
	assert.Less(t, strings.Index(page, `id="locks"`), strings.Index(page, `id="workers"`))
	assert.Contains(t, section(t, page, "locks"), "settings")
	assert.Equal(t, 16, strings.Count(body(t, inspect.Handler(root), follow(t, page, "6 more")), "LOCK VIOLATION"))
	assert.Equal(t, "ok\n", body(t, inspect.Live(root, time.Minute), ""), "an inversion has stopped nothing yet")
}

// deadlock deadlocks two tasks of c, named left and right. It returns a function that
// breaks the deadlock, which ends both.
func deadlock(t *testing.T, c *catacomb.Catacomb) (unwind func()) {
	lockordertest.Record(t)
	found, release := make(chan struct{}), make(chan struct{})
	t.Cleanup(lockorder.SetHandler(func(v lockorder.Violation) {
		if v.Kind == lockorder.Deadlock {
			close(found)
			<-release
			panic(v)
		}
	}))

	var a, b lockorder.Mutex
	var holding, ended sync.WaitGroup
	holding.Add(2)
	ended.Add(2)
	take := func(first, second sync.Locker) func(context.Context) error {
		return func(context.Context) error {
			defer ended.Done()
			defer func() { _ = recover() }()
			first.Lock()
			defer first.Unlock()
			holding.Done()
			holding.Wait()
			second.Lock()
			defer second.Unlock()
			return nil
		}
	}
	require.NoError(t, c.Go("left", take(&a, &b)))
	require.NoError(t, c.Go("right", take(&b, &a)))
	<-found
	unwind = sync.OnceFunc(func() { close(release); ended.Wait() })
	t.Cleanup(unwind)
	return unwind
}

func TestDeadlockMarksItsWorkersAndFailsTheProbeUntilItIsBroken(t *testing.T) {
	root, began := invoke(t.Context(), t, "locked", nil), time.Now().Round(0)
	require.NoError(t, root.Keep("bystander", untilDone))
	unwind := deadlock(t, root)

	h, live := inspect.Handler(root), inspect.Live(root, time.Hour)
	page := body(t, h, "?stacks=1")
	assert.Contains(t, page, "<h1>Deadlock in 2 workers")
	assert.Equal(t, 2, strings.Count(section(t, page, "workers"), `state critical">deadlocked<`))
	assert.Contains(t, section(t, page, "problems"), "(locks_test.go:")
	assert.Equal(t, "?path=locked/left", follow(t, section(t, page, "locks"), "locked/left"))
	assert.Contains(t, section(t, page, "locks"), "still blocked")
	assert.Contains(t, body(t, h, "?q=deadlock"), `id="locks"`)
	assert.ElementsMatch(t, []string{"deadlocked locked/left", "deadlocked locked/right"}, kinds(decode(t, h, "").Problems))
	assert.WithinRange(t, inspect.Problems(root)[0].Since, began, time.Now())
	w := get(live, "")
	assert.Equal(t, http.StatusServiceUnavailable, w.Code)
	assert.Regexp(t, `^deadlock: Mutex#.*locked/right`, w.Body.String())

	unwind()
	page = body(t, h, "")
	assert.Contains(t, page, "<h1>2 lock violations</h1>")
	assert.Regexp(t, ` ago</span><span>\d{4}-[^<]* UTC</span><span>since broken`, page)
	assert.NotRegexp(t, `\bnow\b`, section(t, page, "locks"))
	assert.Empty(t, inspect.Problems(root))
	assert.Equal(t, "ok\n", body(t, live, ""))
}

func TestDeadlockedWorkersAreFoundWhateverTheirLabels(t *testing.T) {
	for name, place := range map[string]func(t *testing.T) (root, inner *catacomb.Catacomb){
		"the root has an owner": func(t *testing.T) (root, inner *catacomb.Catacomb) {
			root = invoke(contextOf(t, invoke(t.Context(), t, "main", nil), "task"), t, "app", nil)
			return root, invoke(contextOf(t, root, "maker"), t, "inner", nil)
		},
		"adopted from elsewhere": func(t *testing.T) (root, inner *catacomb.Catacomb) {
			root, inner = invoke(t.Context(), t, "app", nil), invoke(t.Context(), t, "inner", nil)
			require.NoError(t, root.Add(inner))
			return root, inner
		},
	} {
		t.Run(name, func(t *testing.T) {
			root, inner := place(t)
			deadlock(t, inner)
			assert.ElementsMatch(t, []string{"deadlocked app/inner/left", "deadlocked app/inner/right"}, kinds(decode(t, inspect.Handler(root), "").Problems))
			assert.Empty(t, inspect.Problems(fixed(running("other", running("left")))), "another tree")
		})
	}
}

// waitBehind has a task wait for mu until that is a LongWait. The task takes mu itself
// first if relock is set.
func waitBehind(t *testing.T, mu *lockorder.Mutex, relock bool) *catacomb.Catacomb {
	long := make(chan struct{})
	seen := sync.OnceFunc(func() { close(long) })
	t.Cleanup(lockorder.SetLongWait(time.Millisecond))
	t.Cleanup(lockorder.SetHandler(func(v lockorder.Violation) {
		if v.Kind == lockorder.LongWait {
			seen()
		}
	}))
	root := invoke(t.Context(), t, "app", nil)
	require.NoError(t, root.Go("writer", func(context.Context) error {
		if relock {
			mu.Lock()
		}
		mu.Lock()
		defer mu.Unlock()
		return nil
	}))
	<-long
	return root
}

func TestLongWaitFailsTheProbeOnlyIfTheHolderCannotUnlock(t *testing.T) {
	for _, holder := range []string{"has exited", "holds itself", "is alive"} {
		t.Run(holder, func(t *testing.T) {
			lockordertest.Record(t)
			mu := new(lockorder.Mutex)
			switch holder {
			case "has exited":
				var exited sync.WaitGroup
				exited.Go(mu.Lock)
				exited.Wait()
			case "is alive":
				mu.Lock()
			}
			root := waitBehind(t, mu, holder == "holds itself")
			unlock := sync.OnceFunc(mu.Unlock)
			defer unlock()
			live := inspect.Live(root, time.Hour)
			if holder == "is alive" {
				assert.Equal(t, "ok\n", body(t, live, ""))
				assert.Empty(t, inspect.Problems(root))
				return
			}

			// The holder may not quite have exited yet.
			require.Eventually(t, func() bool { return get(live, "").Code != http.StatusOK }, time.Minute, time.Millisecond)
			assert.Regexp(t, `^app/writer waits for Mutex#.*`+holder, get(live, "").Body.String())
			assert.Equal(t, []string{"deadlocked app/writer"}, kinds(decode(t, inspect.Handler(root), "").Problems))
			unlock()
			require.Eventually(t, func() bool { return get(live, "").Code == http.StatusOK }, time.Minute, time.Millisecond)
		})
	}
}

func init() { browserTests["deadlocked workers are marked"] = deadlockedWorkersAreMarked }

func deadlockedWorkersAreMarked(t *testing.T, b browser) {
	root := invoke(t.Context(), t, "app", nil)
	deadlock(t, root)
	b.open(inspect.Handler(root), "")
	assert.Empty(t, b.unreadable("#locks .workers a, #locks .facts, #locks [open] pre"))
	assert.Equal(t, "deadlocked\ndeadlocked", b.text("#workers .state.critical"))
	b.follow("#locks a", "app/left")
	assert.Equal(t, "app/left", b.text("#problems h3"))
}
