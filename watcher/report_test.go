package watcher_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/inspect"
	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/internal/errs"
	"github.com/sexton/sexton/internal/pause"
	"github.com/sexton/sexton/retry"
	"github.com/sexton/sexton/watcher"
	"github.com/sexton/sexton/watcher/watchertest"
)

// waits returns how long each wait in a report has lasted, by its status.
func waits(r catacomb.Report) map[string]time.Duration {
	found := make(map[string]time.Duration)
	if since, ok := r.Details["waitingSince"].(time.Time); ok {
		found[r.Status] = time.Since(since)
	}
	for _, child := range r.Children {
		for status, age := range waits(child) {
			found[status] = age
		}
	}
	return found
}

const (
	unread     = "waiting for the reader to take an event"
	firstEvent = "the reader is waiting for the source's first event or heartbeat"
)

// A slowError has no text until it is closed.
type slowError <-chan struct{}

func (e slowError) Error() string {
	<-e
	return "at last"
}

// A stubbornStream has ended, and is slow to stop.
type stubbornStream <-chan struct{}

func (s stubbornStream) Stop() { <-s }

func (stubbornStream) ResultChan() <-chan int {
	events := make(chan int)
	close(events)
	return events
}

func TestEveryWaitShowsOnceItIsLong(t *testing.T) {
	zero := func(context.Context) (int, error) { return 0, nil }
	for _, tc := range []struct {
		status string
		setUp  func(o *owner, end <-chan struct{})
	}{
		{"blocked in Send, " + unread, func(o *owner, _ <-chan struct{}) { o.watch(config{Source: sends(nil, 1)}) }},
		{"blocked in Send, waiting for Merge to return", func(o *owner, end <-chan struct{}) {
			o.watch(config{Source: sends(nil, 1), Merge: func(int, int) int { <-end; return 0 }})
		}},
		{unread, func(o *owner, _ <-chan struct{}) {
			o.watch(config{Source: watcher.Poll(time.Second, zero, nil), Merge: sum})
		}},
		{unread, func(o *owner, _ <-chan struct{}) {
			var v watcher.Value[int]
			o.add(v.Watch("value"))
			time.AfterFunc(5*time.Second, func() { v.Set(1) })
		}},
		{unread, func(o *owner, _ <-chan struct{}) {
			var h watcher.Hub[int]
			o.add(h.Subscribe("events", 5))
			h.Publish(1)
			time.AfterFunc(5*time.Second, func() { h.Publish(2) })
		}},
		{"waiting for Poll's read to return", func(o *owner, _ <-chan struct{}) {
			o.watch(config{Source: watcher.Poll(time.Second, func(ctx context.Context) (int, error) { return 0, idle(ctx, nil) }, nil)}).Changes()
		}},
		{"waiting for Poll's equal to return", func(o *owner, end <-chan struct{}) {
			<-o.watch(config{Source: watcher.Poll(time.Second, zero, func(int, int) bool { <-end; return true })}).Changes()
			advance(time.Second)
		}},
		{"waiting for the stream to open", func(o *owner, _ <-chan struct{}) {
			o.watch(config{Source: watcher.FromStream(func(ctx context.Context) (*stream, error) { return nil, idle(ctx, nil) })})
		}},
		{"waiting for the stream to stop", func(o *owner, end <-chan struct{}) {
			o.watch(config{Source: watcher.FromStream(func(context.Context) (stubbornStream, error) { return end, nil })})
		}},
		{"waiting for the worker to start", func(o *owner, _ <-chan struct{}) {
			o.watch(config{Source: watcher.FromWorker(func(ctx context.Context) (*jujuWatcher, error) { return nil, idle(ctx, nil) })})
		}},
		{"waiting for the Error method of its source's error", func(o *owner, end <-chan struct{}) {
			o.watch(config{Source: sends(slowError(end)), Reconnect: doubling})
		}},
		{firstEvent, func(o *owner, _ <-chan struct{}) { go drain(o.watch(config{Source: idle})) }}, //nolint:errcheck // it ends with the owner
		{firstEvent, func(o *owner, _ <-chan struct{}) { o.watch(config{Source: idle}).Changes() }},
	} {
		t.Run(tc.status, func(t *testing.T) {
			bubble(t, func(t *testing.T, o *owner) {
				end := make(chan struct{})
				defer close(end)
				tc.setUp(o, end)
				advance(9 * time.Second)
				assert.Empty(t, waits(o.Report()))
				advance(51 * time.Second)
				assert.Equal(t, map[string]time.Duration{tc.status: time.Minute}, waits(o.Report()))
				problems := inspect.Problems(o)
				require.Len(t, problems, 1)
				assert.Equal(t, tc.status, problems[0].Reason)
			})
		})
	}
}

func TestAnIdleWatcherIsNotWaiting(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		var v watcher.Value[int]
		var h watcher.Hub[int]
		poll := watcher.Poll(time.Minute, func(context.Context) (int, error) { return 0, nil }, func(a, b int) bool { return a == b })
		for _, w := range []*watcher.Watcher[int]{
			o.add(v.Watch("value")),
			o.add(h.Subscribe("no events yet", 1)),
			o.watch(config{Source: poll}),
			o.watch(config{Source: poll, Merge: sum}),
			o.watch(config{Source: watcher.FromStream(func(context.Context) (*stream, error) { return newStream(), nil })}),
		} {
			go drain(w) //nolint:errcheck // it ends with the owner
		}
		o.watch(config{Source: idle}) // nobody is waiting for it
		for range 20 {
			advance(17 * time.Second)
			assert.Empty(t, inspect.Problems(o))
		}
	})
}

func TestAReaderThatIsBehindButReadingIsNotWaitedFor(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		var v watcher.Value[int]
		var h watcher.Hub[int]
		poll := watcher.Poll(time.Second, func(context.Context) (int, error) { return 0, nil }, nil)
		all := []*watcher.Watcher[int]{
			o.add(v.Watch("value")), o.add(h.Subscribe("events", 100)), o.watch(config{Source: poll}), o.watch(config{Source: poll, Merge: sum}),
		}
		for i := range 20 {
			v.Set(i)
			h.Publish(i)
			h.Publish(i)
			advance(8 * time.Second)
			assert.Empty(t, waits(o.Report()))
			for _, w := range all {
				watchertest.Next(t, w)
			}
		}
		advance(time.Minute)
		assert.Equal(t, map[string]time.Duration{unread: 68 * time.Second}, waits(all[1].Report()), "it has stopped, with events left")
	})
}

// runsFor returns a source that is healthy for d, and then returns err.
func runsFor(d time.Duration, err error) watcher.Source[int] {
	return func(ctx context.Context, out *sink) error {
		out.Heartbeat()
		if !pause.Sleep(d, ctx.Done()) {
			return nil
		}
		return err
	}
}

func TestASourceThatKeepsReconnectingShowsItsCauseWhileItIsUp(t *testing.T) {
	for _, tc := range []struct {
		source watcher.Source[int]
		cause  any
	}{
		{runsFor(12*time.Second, errReset), "connection reset"},
		{runsFor(10*time.Minute, errReset), "connection reset"},
		{runsFor(12*time.Second, errors.New("")), "an error with no text"},
		{runsFor(90*time.Second, nil), "the source ended while still wanted"},
		{runsFor(6*time.Minute, nil), nil}, // as a Kubernetes server ends a healthy watch
	} {
		bubble(t, func(t *testing.T, o *owner) {
			w := o.watch(config{Source: tc.source, Reconnect: doubling})
			advance(time.Hour)
			for range 50 {
				advance(37 * time.Second)
				require.Equal(t, tc.cause, w.Report().Details["restartCause"])
				if tc.cause != nil {
					require.Contains(t, fmt.Sprint(inspect.Problems(o)), tc.cause)
				}
			}
		})
	}
}

func TestAnOutageIsDatedFromItsFirstFailureAndEnds(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		began := time.Now()
		w := o.watch(config{Reconnect: doubling, Source: func(ctx context.Context, out *sink) error {
			if time.Since(began) < time.Hour {
				return errReset
			}
			return idle(ctx, out)
		}})
		advance(50 * time.Minute)
		assert.Equal(t, began, w.Report().Details["failingSince"])
		assert.Equal(t, began, w.Report().Details["restartingSince"])
		advance(15 * time.Minute)
		assert.NotContains(t, w.Report().Details, "failingSince")
		assert.NotContains(t, w.Report().Details, "restarts")

		w.Changes()
		assert.Contains(t, waits(w.Report()), firstEvent, "the new run has not been heard from")
	})
}

// A nilError is an error whose methods panic if it is nil.
type nilError struct{ err error }

func (w *nilError) Error() string { return w.err.Error() }
func (w *nilError) Unwrap() error { return w.err }

func TestANilPointerAsAnErrorIsAnOrdinaryFailure(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		w := o.watch(config{Reconnect: doubling, Source: func(context.Context, *sink) error {
			time.Sleep(time.Second)
			return (*nilError)(nil)
		}})
		advance(1500 * time.Millisecond)
		assert.Equal(t, "<nil>", w.Report().Error)
		advance(time.Second)
		assert.NoError(t, o.stop())
	})
}

func TestFatalIsNotReconnected(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		w := o.watch(config{Reconnect: doubling, Source: sends(dependency.Fatal(errReset))})
		advance(time.Minute)
		require.Equal(t, "dead", w.Report().State)
		assert.True(t, errs.Has(errs.Fatal, o.Wait()))
	})
}

func TestASourcesAfterOutlastsARestartOfItsOwner(t *testing.T) {
	for name, inFlight := range map[string]bool{"between runs": false, "as a run fails again": true} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var runs atomic.Int32
				source := func(ctx context.Context, _ *watcher.Sink[int]) error {
					if runs.Add(1) == 2 && inFlight {
						<-ctx.Done()
					}
					return retry.After(time.Hour, errReset)
				}
				set := dependency.NewSet(dependency.SetConfig[string, int, int]{
					Backoff: *doubling,
					Start: func(_ context.Context, c *catacomb.Catacomb, _ string, _ int) (int, error) {
						return 0, c.Add(watcher.New(config{Reconnect: doubling, Source: source}))
					},
				})
				ctx := catacomb.WithLogger(t.Context(), slog.New(slog.DiscardHandler))
				c := new(catacomb.Catacomb)
				require.NoError(t, catacomb.Invoke(ctx, catacomb.Plan{Site: c, Init: []catacomb.Worker{set}}))
				require.NoError(t, set.Put("a", 1))
				left := 50 * time.Minute
				if advance(10 * time.Minute); inFlight {
					advance(left)
					left = time.Hour
				}

				before := runs.Load()
				require.NoError(t, set.Put("a", 2))
				advance(left - time.Second)
				assert.Equal(t, before, runs.Load())
				assert.NoError(t, set.Status()["a"].LastError)
				advance(time.Second)
				assert.Equal(t, before+1, runs.Load())
				assert.NoError(t, catacomb.Stop(ctx, c))
			})
		})
	}
}

// startWith runs a watcher under an owner that has ctx.
func startWith(t *testing.T, ctx context.Context, cfg config) *catacomb.Catacomb {
	c := new(catacomb.Catacomb)
	require.NoError(t, catacomb.Invoke(ctx, catacomb.Plan{Name: "owner", Site: c, Init: []catacomb.Worker{watcher.New(cfg)}}))
	return c
}

func TestEachReconnectIsAnEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var events []catacomb.Event
		ctx := catacomb.WithObserver(catacomb.WithLogger(t.Context(), slog.New(slog.DiscardHandler)), func(e catacomb.Event) {
			if e.Kind == catacomb.EventRetrying {
				events = append(events, e)
			}
		})
		c := startWith(t, ctx, config{Source: runsFor(5*time.Second, errReset), Reconnect: doubling})
		advance(14 * time.Second)
		require.NoError(t, catacomb.Stop(ctx, c))
		first := catacomb.Event{Kind: catacomb.EventRetrying, Path: "owner/watcher", Group: "owner/watcher", Err: errReset, Took: 5 * time.Second, Next: time.Second}
		second := first
		second.Next = 2 * time.Second
		assert.Equal(t, []catacomb.Event{first, second}, events)
	})
}

func TestABlockedLogDoesNotDelayAReconnect(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		unreadLog, log := io.Pipe()
		defer unreadLog.Close()
		var runs atomic.Int32
		c := startWith(t, catacomb.WithLogger(t.Context(), slog.New(slog.NewTextHandler(log, nil))), config{
			Reconnect: &retry.Backoff{Initial: time.Second, Factor: 1, Jitter: retry.NoJitter},
			Source: func(context.Context, *sink) error {
				if runs.Add(1)%2 == 0 {
					panic("bug")
				}
				return errReset
			},
		})
		advance(9 * time.Second)
		assert.EqualValues(t, 10, runs.Load())
		assert.NoError(t, catacomb.Stop(t.Context(), c))
	})
}

func TestASourceThatPanicsAllDayLogsLittle(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		o.watch(config{Reconnect: doubling, Source: func(context.Context, *sink) error { panic("bug") }})
		advance(24 * time.Hour)
		assert.InDelta(t, 70, len(o.log.Entries()), 25)
	})
}

func TestAWorkerThatFailsBeforeOpenReturnsItIsNotCalledUnowned(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		o.watch(config{Reconnect: doubling, Source: watcher.FromWorker(func(ctx context.Context) (*shortLived, error) {
			w := new(shortLived)
			err := catacomb.Invoke(ctx, catacomb.Plan{Name: "inner", Site: &w.Catacomb, Work: func(context.Context) error { return errReset }})
			time.Sleep(time.Minute)
			return w, err
		})})
		advance(time.Hour)
		assert.NotEmpty(t, o.log.Find("will reconnect"))
		assert.Empty(t, o.log.Find("nobody owns it"))
	})
}

type shortLived struct{ catacomb.Catacomb }

func (*shortLived) Changes() <-chan int { return nil }
