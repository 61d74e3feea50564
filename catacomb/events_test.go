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

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/dependency"
)

type eventLog struct {
	mu     sync.Mutex
	events []catacomb.Event
}

// observed makes f's workers report to a new eventLog.
func observed(f *fixture) *eventLog {
	l := new(eventLog)
	f.ctx = catacomb.WithObserver(f.ctx, func(e catacomb.Event) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.events = append(l.events, e)
	})
	return l
}

// of describes the events of one path.
func (l *eventLog) of(path string) (texts []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range l.events {
		if e.Path == path && e.Group == path {
			texts = append(texts, fmt.Sprint(e.Kind, " ", e.Took, " ", e.Err))
		}
	}
	return texts
}

const started = "started 0s <nil>"

func TestEachCatacombStartsAndThenStopsOrFails(t *testing.T) {
	type ending struct {
		work task
		want string
	}
	each(t, map[string]ending{
		"killed":  {idle, "stopped 1m0s <nil>"},
		"done":    {returning(nil), "stopped 0s <nil>"},
		"no work": {nil, "stopped 1m0s <nil>"},
		"failed":  {onStop(errBoom), "failed 1m0s w: boom"},
		"panic":   {func(context.Context) error { panic("bug") }, "failed 0s w: panic: bug"},
		"bounce":  {returning(dependency.ErrBounce), "stopped 0s <nil>"},
	}, func(f *fixture, e ending) {
		log, c := observed(f), new(catacomb.Catacomb)
		require.NoError(f, catacomb.Invoke(f.ctx, catacomb.Plan{Name: "w", Site: c, Work: e.work}))
		time.Sleep(time.Minute)
		_ = stop(c)
		assert.Equal(f, []string{started, e.want}, log.of("w"))
	})
}

func TestAPlanThatFailsGivesBothEventsAndARefusalNone(t *testing.T) {
	bubble(t, func(f *fixture) {
		log := observed(f)
		require.Error(f, catacomb.Invoke(f.ctx, catacomb.Plan{Name: "w", Site: new(catacomb.Catacomb), Init: []catacomb.Worker{nil}}))
		require.Error(f, catacomb.Invoke(f.ctx, catacomb.Plan{Init: []catacomb.Worker{newForeign()}}))
		assert.Equal(f, []string{started, "failed 0s w: Plan.Init[0]: the worker is nil"}, log.of("w"))
		assert.Len(f, log.events, 2)
	})
}

func TestOnlyTheWorkerThatIsSlowToStopSaysSoAndOnlyOnce(t *testing.T) {
	bubble(t, func(f *fixture) {
		log := observed(f)
		g, w := make(gate), f.root()
		f.child(w, "child", g.block)
		w.Kill()
		time.Sleep(time.Hour)
		close(g)
		require.NoError(f, w.Wait())
		assert.Equal(f, []string{started, "slow stop 5s <nil>", "stopped 1h0m0s <nil>"}, log.of("root/child"))
		assert.Equal(f, []string{started, "stopped 1h0m0s <nil>"}, log.of("root"))
	})
}

func TestObserversAddUpAndTheirPanicsAreContained(t *testing.T) {
	each(t, map[string]func(){"panic": func() { panic("bug") }, "Goexit": runtime.Goexit}, func(f *fixture, fail func()) {
		outer := observed(f)
		f.ctx = catacomb.WithObserver(catacomb.WithObserver(f.ctx, nil), func(catacomb.Event) { fail() })
		w := f.root()
		f.ctx = w.ctx
		inner := observed(f)
		require.NoError(f, w.Add(f.start(f.ctx, "child", idle)))
		require.NoError(f, stop(w))

		assert.Len(f, outer.events, 4)
		assert.Equal(f, []string{started, "stopped 0s <nil>"}, inner.of("root/child"))
		assert.Len(f, inner.events, 2)
		assert.Len(f, f.log.Find("panicked"), 4)
	})
}

func TestABlockedObserverHoldsUpOnlyItsWorkerAndIsNamed(t *testing.T) {
	each(t, map[string]catacomb.EventKind{"started": catacomb.EventStarted, "stopped": catacomb.EventStopped}, func(f *fixture, kind catacomb.EventKind) {
		g := make(gate)
		f.ctx = catacomb.WithObserver(f.ctx, func(e catacomb.Event) {
			if e.Path == "root/held" && e.Kind == kind {
				<-g
			}
		})
		w, held, ran := f.root(), new(catacomb.Catacomb), new(journal)
		require.NoError(f, errors.Join(catacomb.Invoke(w.ctx, catacomb.Plan{Name: "held", Site: held, Work: ran.note("work")}), w.Add(held)))
		assert.NoError(f, stop(f.child(w, "other", idle)))
		assert.Equal(f, kind == catacomb.EventStopped, len(ran.read()) > 0, "Work runs after EventStarted")

		time.Sleep(time.Minute)
		assert.Contains(f, w.Report().String(), "waiting for an observer")
		assert.Equal(f, []string{"root/held"}, paths(stuck(f, w)))
		close(g)
		synctest.Wait()
		assert.NoError(f, w.Wait())
	})
}

func TestEventKindsHaveNames(t *testing.T) {
	assert.Equal(t, "[started stopped failed retrying slow stop EventKind(0)]", fmt.Sprint([]catacomb.EventKind{
		catacomb.EventStarted, catacomb.EventStopped, catacomb.EventFailed, catacomb.EventRetrying, catacomb.EventSlowStop, 0,
	}))
}
