package watcher_test

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/watcher"
	"github.com/sexton/sexton/watcher/watchertest"
)

func TestAValueGivesItsValueAtRegistrationAndThenTheLatest(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		var v watcher.Value[int]
		assert.Equal(t, 0, watchertest.Next(t, o.add(v.Watch("unset"))))
		w := v.Watch("replicas")
		v.Set(1)
		assert.Equal(t, 1, <-o.add(w).Changes())
		watchertest.Quiet(t, w, time.Minute)
		v.Set(2)
		v.Set(3)
		advance(time.Second)
		assert.Equal(t, "replicas [running] lastEventAge=1s unread=1", w.Report().String())
		assert.Equal(t, 3, v.Get())
		assert.Equal(t, 3, <-w.Changes())
	})
}

func TestValueAndHubWatchersUseNoGoroutine(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		var v watcher.Value[int]
		var h watcher.Hub[int]
		before := runtime.NumGoroutine()
		for range 100 {
			o.add(v.Watch("value"))
			o.add(h.Subscribe("hub", 1))
		}
		v.Set(1)
		h.Publish(1)
		assert.LessOrEqual(t, runtime.NumGoroutine(), before+5, "the runtime may start a few of its own")
	})
}

func TestSetAndPublishAllocateNothing(t *testing.T) {
	o := newOwner(t)
	var v watcher.Value[int]
	var h watcher.Hub[int]
	for range 3 {
		assert.Zero(t, testing.AllocsPerRun(100, func() {
			v.Set(v.Get() + 1000)
			h.Publish(1000)
		}))
		o.add(v.Watch("value"))
		o.add(h.Subscribe("hub", 1000))
	}
}

func TestAStoppedWatcherIsForgotten(t *testing.T) {
	var v watcher.Value[int]
	var h watcher.Hub[int]
	var gone []weak.Pointer[watcher.Watcher[int]]
	bubble(t, func(_ *testing.T, o *owner) {
		gone = append(gone, weak.Make(o.add(v.Watch("value"))), weak.Make(o.add(h.Subscribe("hub", 1))))
	})
	runtime.GC()
	for _, w := range gone {
		assert.True(t, w.Value() == nil)
	}
	v.Set(1)
	h.Publish(1)
}

// Argo CD's notifier sent on a full channel, under the lock that its subscriber
// needed before it would read.
func TestSetAndPublishAreSafeUnderALock(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		var mu sync.Mutex
		var v watcher.Value[int]
		var h watcher.Hub[int]
		w := o.add(v.Watch("settings"))
		o.add(h.Subscribe("events", 1))
		require.NoError(t, o.OnDying("needs the lock", func(context.Context) error {
			mu.Lock()
			defer mu.Unlock()
			h.Publish(0)
			return nil
		}))

		mu.Lock()
		for i := range 100 {
			v.Set(i)
		}
		for i := range 100 {
			h.Publish(i)
		}
		mu.Unlock()
		assert.Equal(t, 99, watchertest.Next(t, w))
		assert.ErrorIs(t, o.Wait(), watcher.ErrOverflow)
	})
}

// Argo CD's slow subscriber first blocked the broadcast, and then lost events.
func TestASlowSubscriberOverflowsAlone(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		var h watcher.Hub[int]
		slow := h.Subscribe("slow", 2)
		h.Publish(0) // before registration
		other := newOwner(t)
		before, _, after := other.add(h.Subscribe("a", 10)), o.add(slow), other.add(h.Subscribe("b", 10))
		for i := 1; i <= 3; i++ {
			h.Publish(i)
		}
		assert.Equal(t, 1, <-slow.Changes())
		h.Publish(4) // there is room again, but it would follow a gap

		events, err := drain(slow)
		assert.Equal(t, []int{2}, events)
		assert.EqualError(t, err, "owner/slow: subscriber's buffer overflowed: it holds 2 events")
		assert.ErrorIs(t, o.Wait(), watcher.ErrOverflow)
		require.NoError(t, other.stop())
		for _, w := range []*watcher.Watcher[int]{before, after} {
			events, err := drain(w)
			assert.Equal(t, []int{1, 2, 3, 4}, events)
			assert.Same(t, catacomb.ErrDying, err)
		}
	})
}

// A reader stops with its context, which ends before the subscriber is told.
func TestAnOverflowDuringAShutdownIsNoFailure(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		for range 50 {
			var h watcher.Hub[int]
			var c catacomb.Catacomb
			ctx, cancel := context.WithCancel(o.ctx)
			require.NoError(t, catacomb.Invoke(ctx, catacomb.Plan{Site: &c, Init: []catacomb.Worker{h.Subscribe("events", 1)}}))
			h.Publish(1)
			cancel()
			h.Publish(2)
			require.NoError(t, c.Wait())
		}
	})
}

func TestSubscribersAgreeOnTheOrder(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		var h watcher.Hub[int]
		a, b := o.add(h.Subscribe("a", 400)), o.add(h.Subscribe("b", 400))
		var wg sync.WaitGroup
		for publisher := range 4 {
			wg.Go(func() {
				for range 100 {
					h.Publish(publisher)
				}
			})
		}
		wg.Wait()
		require.NoError(t, o.stop())
		first, _ := drain(a)
		second, _ := drain(b)
		assert.Len(t, first, 400)
		assert.Equal(t, first, second)
	})
}

func TestWatchersComeAndGoWhileEventsFlow(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		var v watcher.Value[int]
		var h watcher.Hub[int]
		var wg sync.WaitGroup
		defer wg.Wait()
		for round := range 50 {
			brief := newOwner(t)
			wg.Go(func() {
				for i := range 50 {
					v.Set(round*50 + i)
					h.Publish(round*50 + i)
					runtime.Gosched()
				}
			})
			value, hub := brief.add(v.Watch("value")), brief.add(h.Subscribe("hub", 2))
			wg.Go(brief.Kill)
			values, _ := drain(value)
			events, _ := drain(hub)
			wg.Wait()
			assert.NotEmpty(t, values)
			assert.True(t, slices.IsSorted(values))
			for i, event := range events {
				assert.Equal(t, events[0]+i, event, "there is no gap")
			}
			assert.Empty(t, value.Changes(), "nothing follows the end")
			assert.Empty(t, hub.Changes(), "nothing follows the end")
			assert.Empty(t, brief.log.String(), "an overflow never comes too late for Wait")
		}
	})
}
