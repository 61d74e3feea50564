package dependency_test

import (
	"context"
	"fmt"
	"io"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/retry"
)

// observed makes a fixture record events, through an observer that takes a moment.
func observed(r *fixture) {
	r.ctx = catacomb.WithObserver(r.ctx, func(e catacomb.Event) {
		time.Sleep(time.Millisecond)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.seen = append(r.seen, e)
	})
}

func (r *fixture) eventsOf(path string) []catacomb.Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.seen), func(e catacomb.Event) bool { return e.Path != path })
}

const (
	started  = catacomb.EventStarted
	stopped  = catacomb.EventStopped
	failed   = catacomb.EventFailed
	retrying = catacomb.EventRetrying
)

func kindsOf(events []catacomb.Event) (kinds []catacomb.EventKind) {
	for _, e := range events {
		kinds = append(kinds, e.Kind)
	}
	return kinds
}

func TestEachRunHasItsEventsInOrder(t *testing.T) {
	type kinds = []catacomb.EventKind
	for name, c := range map[string]struct {
		start  starter
		filter func(error) error
		want   kinds
	}{
		"healthy":          {fails(nil), nil, kinds{started, stopped}},
		"a failure":        {fails(errBoom, nil), nil, kinds{started, failed, retrying, started, stopped}},
		"an unasked end":   {once(endsAfter(time.Second, nil)), nil, kinds{started, failed, retrying, started, stopped}},
		"a bounce":         {fails(dependency.ErrBounce, nil), nil, kinds{started, stopped, started, stopped}},
		"missing":          {fails(dependency.ErrMissing), nil, kinds{started, stopped}},
		"permanent":        {fails(retry.Permanent(errBoom)), nil, kinds{started, failed}},
		"fatal":            {fails(dependency.Fatal(errBoom)), nil, kinds{started, failed}},
		"a failed cleanup": {cleanupReturns(io.EOF), nil, kinds{started, failed}},
		"slow to stop":     {slowToStop(time.Minute), nil, kinds{started, catacomb.EventSlowStop, stopped}},
		"filtered":         {fails(errBoom, nil), func(error) error { return dependency.ErrBounce }, kinds{started, stopped, started, stopped}},
	} {
		t.Run(name, func(t *testing.T) {
			withEngine(t, func(r *fixture) {
				r.install(manifold{Key: "a", Start: c.start, Filter: c.filter})
				sleep(time.Minute)
				r.Kill()
				_ = r.Wait()
				assert.Equal(r, c.want, kindsOf(r.eventsOf("e/a")))
			}, observed)
		})
	}
}

func TestMembersEventsHaveTheErrorTheDelayAndAGroup(t *testing.T) {
	withEngine(t, func(r *fixture) {
		s := loggedSet(r, setConfig{Start: func(context.Context, *catacomb.Catacomb, string, []int) (int, error) {
			time.Sleep(time.Minute)
			return 0, errThrottled
		}})
		sleep(time.Second)
		require.NoError(r, s.Put("a", nil))
		sleep(2 * time.Minute)
		events := r.eventsOf("e/owner/set/a")
		require.Len(r, events, 3)
		assert.Equal(r, "e/owner/set/*", events[1].Group)
		assert.ErrorIs(r, events[1].Err, errBoom)
		assert.Equal(r, time.Minute, events[1].Took.Truncate(time.Second))
		assert.Equal(r, time.Hour, events[2].Next)
	}, observed)
}

func TestRestartCannotOvertakeARunsEvents(t *testing.T) {
	for i := range 8 {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			withEngine(t, func(r *fixture) {
				r.install(r.traced("a", nil))
				sleep(time.Second)
				r.run("a").Fail(errBoom)
				time.Sleep(time.Duration(i) * time.Millisecond / 3)
				require.NoError(r, r.Restart(key("a")))
				sleep(time.Second / 2)
				assert.Equal(r, []catacomb.EventKind{started, failed, retrying, started}, kindsOf(r.eventsOf("e/a")))
				assert.Zero(r, r.status("a").Failures)
			}, observed)
		})
	}
}

func TestObserverMayCallTheEngine(t *testing.T) {
	withEngine(t, func(r *fixture) {
		r.install(r.traced("a", nil, fails(errBoom, nil)))
		synctest.Wait()
		assert.Equal(r, dependency.Running, r.state("a"))
	}, func(r *fixture) {
		r.ctx = catacomb.WithObserver(r.ctx, func(e catacomb.Event) {
			if e.Kind == retrying {
				assert.NoError(r, r.Restart(key("a")))
			}
		})
	})
}
