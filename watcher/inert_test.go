package watcher_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/pause"
	"github.com/sexton/sexton/retry"
	"github.com/sexton/sexton/watcher"
)

func lineAfter(n int) string {
	_, _, line, _ := runtime.Caller(1)
	return fmt.Sprintf("inert_test.go:%d", line+n)
}

// everyKind returns an unregistered watcher of each kind, and the line that made them.
func everyKind() ([]*watcher.Watcher[int], string) {
	value, hub, cfg := new(watcher.Value[int]), new(watcher.Hub[int]), config{Name: "pods", Source: idle}
	line := lineAfter(1)
	return []*watcher.Watcher[int]{watcher.New(cfg), value.Watch("pods"), hub.Subscribe("pods", 1)}, line
}

func TestAnUnregisteredWatcherNamesItselfWhenUsed(t *testing.T) {
	watchers, line := everyKind()
	want := `watcher "pods" (made at ` + line + `) is not registered: pass it to Plan.Init or Catacomb.Add of a Sexton catacomb; another library's cannot start it`
	for _, w := range watchers {
		_, err := w.Next(t.Context())
		assert.ErrorIs(t, err, watcher.ErrUnregistered)
		assert.EqualError(t, err, want)
		assert.EqualError(t, w.Wait(), want)
		assert.PanicsWithError(t, want, func() { w.Changes() })
		assert.Equal(t, "pods [inert]", w.Report().String())
	}
}

func TestChangesInsideWorkFailsTheWorker(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		err := catacomb.Run(o.ctx, "task", func(context.Context, *catacomb.Catacomb) error {
			<-watcher.New(config{Source: idle}).Changes()
			return nil
		})
		assert.ErrorIs(t, err, watcher.ErrUnregistered)
	})
}

func TestAWatcherKilledBeforeItIsTakenNeverStarts(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		watchers, _ := everyKind()
		for _, w := range watchers {
			w.Kill()
			assert.NoError(t, w.Wait())
			assert.ErrorIs(t, o.Add(w), catacomb.ErrDying)
			events, err := drain(w)
			assert.Empty(t, events)
			assert.ErrorIs(t, err, catacomb.ErrDying)
		}
	})
}

func TestADyingOwnerStartsNoWatcher(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		o.Kill()
		watchers, _ := everyKind()
		for _, w := range watchers {
			assert.ErrorIs(t, o.Add(w), catacomb.ErrDying)
			assert.NoError(t, w.Wait())
			events, err := drain(w)
			assert.Empty(t, events)
			assert.ErrorIs(t, err, catacomb.ErrDying)
		}
	})
}

func TestAWatcherHasOneOwner(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		watchers, _ := everyKind()
		for _, w := range watchers {
			o.add(o.add(w))
			assert.ErrorIs(t, newOwner(t).Add(w), catacomb.ErrOwned)
			assert.Equal(t, "running", w.Report().State)
		}
		assert.Len(t, o.Report().Children, len(watchers))
	})
}

func TestABadConfigFailsTheRegistration(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		var hub watcher.Hub[int]
		for want, w := range map[string]*watcher.Watcher[int]{
			"Config.Source is nil":          watcher.New(config{}),
			"Config.MaxSilence is negative": watcher.New(config{Source: idle, MaxSilence: -time.Second}),
			"Config.Reconnect.Factor":       watcher.New(config{Source: idle, Reconnect: &retry.Backoff{Factor: 0.5}}),
			"the buffer is 0":               hub.Subscribe("", 0),
			"the buffer is -1":              hub.Subscribe("", -1),
			"more than a channel can hold":  hub.Subscribe("", math.MaxInt),
		} {
			err := o.Add(w)
			assert.ErrorContains(t, err, want)
			assert.ErrorContains(t, err, "made at inert_test.go")
			_, err = w.Next(o.ctx)
			assert.ErrorContains(t, err, want)
		}
	})
}

func TestZeroValuesThatCannotWorkSaySo(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		var w watcher.Watcher[int]
		assert.ErrorContains(t, o.Add(&w), "constructor")
		_, err := w.Next(o.ctx)
		assert.ErrorIs(t, err, watcher.ErrUnregistered)
		new(sink).Heartbeat()
		assert.ErrorContains(t, new(sink).Send(1), "not made by a watcher")
	})
}

// A connections counts the runs of a source.
type connections struct{ opened, open atomic.Int64 }

func (c *connections) source(ctx context.Context, out *sink) error {
	c.opened.Add(1)
	c.open.Add(1)
	defer c.open.Add(-1)
	return idle(ctx, out)
}

var restarts = flag.Int("restarts", 300, "how many times the tests of a leak restart a worker")

// checkRestartsLeakNothing restarts a failing worker under an owner that lives on.
func checkRestartsLeakNothing(t *testing.T, restart func(ctx context.Context)) {
	bubble(t, func(t *testing.T, o *owner) {
		require.NoError(t, catacomb.Run(o.ctx, "engine", func(ctx context.Context, c *catacomb.Catacomb) error {
			before := runtime.NumGoroutine()
			for i := 0; i < *restarts && !t.Failed(); i++ {
				restart(ctx)
			}
			advance(0)
			assert.LessOrEqual(t, runtime.NumGoroutine(), before+5, "the runtime may start a few of its own")
			assert.Empty(t, c.Report().Children)
			return nil
		}))
	})
}

// Juju's provisioner was handed three watchers, listed two in its plan, and leaked
// the third at every restart.
func TestLeakedWatcherIncident(t *testing.T) {
	var listed, forgotten connections
	var retries watcher.Value[int]
	var last error
	var line string
	checkRestartsLeakNothing(t, func(ctx context.Context) {
		machines := watcher.New(config{Name: "machines", Source: listed.source})
		if line == "" {
			line = lineAfter(2)
		}
		profiles := watcher.New(config{Name: "profiles", Source: forgotten.source})
		var task catacomb.Catacomb
		assert.NoError(t, catacomb.Invoke(ctx, catacomb.Plan{
			Name: "provisioner",
			Site: &task,
			Init: []catacomb.Worker{machines, retries.Watch("retries")},
			Work: func(ctx context.Context) error {
				_, err := profiles.Next(ctx)
				return err
			},
		}))
		last = task.Wait()
		assert.ErrorIs(t, last, watcher.ErrUnregistered)
	})
	assert.ErrorContains(t, last, `engine/provisioner: watcher "profiles" (made at `+line+`) is not registered`)
	assert.Zero(t, listed.open.Load())
	assert.Zero(t, forgotten.opened.Load())
}

func TestAConstructorThatFailsHalfwayLeaksNothing(t *testing.T) {
	var dropped, taken connections
	construct := func(ctx context.Context, lookup error) error {
		if lookup != nil {
			_ = watcher.New(config{Source: dropped.source})
			return lookup
		}
		good, bad := watcher.New(config{Source: taken.source}), watcher.New(config{})
		return catacomb.Invoke(ctx, catacomb.Plan{Name: "task", Site: new(catacomb.Catacomb), Init: []catacomb.Worker{good, bad}})
	}
	credentials := errors.New("bad credentials")
	checkRestartsLeakNothing(t, func(ctx context.Context) {
		assert.Error(t, construct(ctx, credentials))
		assert.Error(t, construct(ctx, nil))
		assert.Zero(t, taken.open.Load())
	})
	assert.Zero(t, dropped.opened.Load())
}

// A wrapper embeds a watcher, and has a goroutine of its own to stop.
type wrapper struct {
	*watcher.Watcher[int]
	stop    context.CancelFunc
	stopped chan struct{}
}

func wrap(inner *watcher.Watcher[int]) *wrapper {
	ctx, stop := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	go func() {
		<-ctx.Done()
		time.Sleep(time.Second)
		close(stopped)
	}()
	return &wrapper{inner, stop, stopped}
}

func (w *wrapper) Kill() {
	w.stop()
	w.Watcher.Kill()
}

func (w *wrapper) Wait() error {
	<-w.stopped
	return errors.Join(w.Watcher.Wait(), errClose)
}

func TestARefusedWrapperIsStoppedByItsOwnMethods(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		bad := wrap(watcher.New(config{}))
		err := o.Add(bad)
		assert.ErrorContains(t, err, "Source")
		assert.ErrorIs(t, err, errClose)
		assert.True(t, pause.Closed(bad.stopped))

		require.NoError(t, o.stop())
		late := wrap(watcher.New(config{Source: idle}))
		err = o.Add(late)
		assert.ErrorIs(t, err, catacomb.ErrDying)
		assert.ErrorIs(t, err, errClose)
		assert.True(t, pause.Closed(late.stopped))
	})
}

func TestARefusedPlanKillsAllItsWorkersBeforeItWaitsForAWrapper(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		first, second := wrap(watcher.New(config{})), wrap(watcher.New(config{Source: idle}))
		first.stopped = second.stopped // as if it read from the second
		err := catacomb.Invoke(o.ctx, catacomb.Plan{Site: new(catacomb.Catacomb), Init: []catacomb.Worker{first, second}})
		assert.ErrorContains(t, err, "Source")
		assert.ErrorIs(t, err, errClose)
	})
}
