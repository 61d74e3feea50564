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

func TestDeadlockIsShownAndFailsTheProbe(t *testing.T) {
	lockordertest.Record(t)
	found, release := make(chan struct{}), make(chan struct{})
	defer lockorder.SetHandler(func(v lockorder.Violation) {
		if v.Kind == lockorder.Deadlock {
			close(found)
			<-release
			panic(v) // unwinds one side
		}
	})()

	var a, b lockorder.Mutex
	var holding sync.WaitGroup
	holding.Add(2)
	take := func(first, second sync.Locker) func(context.Context) error {
		return func(context.Context) error {
			first.Lock()
			defer first.Unlock()
			holding.Done()
			holding.Wait()
			second.Lock()
			defer second.Unlock()
			return nil
		}
	}
	root := invoke(t.Context(), t, "locked", nil)
	require.NoError(t, root.Go("left", take(&a, &b)))
	require.NoError(t, root.Go("right", take(&b, &a)))
	<-found

	h := inspect.Handler(root)
	assert.Contains(t, body(t, h, "?stacks=1"), "<h1>Deadlock")
	assert.Equal(t, "Deadlock", decode(t, h, "").Violations[0].Kind)
	w := get(inspect.Live(root, time.Hour), "")
	assert.Equal(t, http.StatusServiceUnavailable, w.Code)
	assert.Contains(t, w.Body.String(), "deadlock: Mutex#")

	close(release)
	assert.Error(t, root.Wait())
}
