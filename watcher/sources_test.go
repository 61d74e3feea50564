package watcher_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/tomb.v2"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/retry"
	"github.com/sexton/sexton/watcher"
	"github.com/sexton/sexton/watcher/watchertest"
)

func equal(a, b int) bool { return a == b }

// reads returns a function that reads each value in turn, and then fails.
func reads(values ...int) func(context.Context) (int, error) {
	return func(context.Context) (int, error) {
		if len(values) == 0 {
			return 0, errReset
		}
		value := values[0]
		values = values[1:]
		return value, nil
	}
}

func TestPollSendsTheFirstValueAndEachChange(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		began := time.Now()
		w := o.watch(config{Source: watcher.Poll(time.Second, reads(0, 0, 1, 1, 1, 1, 0), equal), MaxSilence: 1500 * time.Millisecond})
		assert.Equal(t, 0, watchertest.Next(t, w))
		assert.Zero(t, time.Since(began))
		events, err := drain(w)
		assert.Equal(t, []int{1, 0}, events)
		assert.ErrorIs(t, err, errReset, "an equal value is a heartbeat")
		assert.Equal(t, 7*time.Second, time.Since(began))
	})
}

func TestPollWithoutEqualSendsEveryValue(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		events, _ := drain(o.watch(config{Source: watcher.Poll(time.Second, reads(1, 1), nil)}))
		assert.Equal(t, []int{1, 1}, events)
	})
}

func TestPollSendsTheStateAgainAfterAnOutage(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		calls := 0
		w := o.watch(config{Reconnect: doubling, Source: watcher.Poll(time.Second, func(context.Context) (int, error) {
			if calls++; calls == 2 {
				return 0, errReset
			}
			return 7, nil
		}, equal)})
		assert.Equal(t, 7, watchertest.Next(t, w))
		assert.Equal(t, 7, watchertest.Next(t, w))
		watchertest.Quiet(t, w, time.Minute)
		assert.NoError(t, o.stop())
	})
}

func TestASourceWithBadArgumentsFailsPermanently(t *testing.T) {
	for want, source := range map[string]watcher.Source[int]{
		"Poll's interval is 0s":             watcher.Poll(0, reads(), equal),
		"Poll's read function is nil":       watcher.Poll(time.Second, nil, equal),
		"FromStream's open function is nil": watcher.FromStream((func(context.Context) (*stream, error))(nil)),
		"FromWorker's open function is nil": watcher.FromWorker((func(context.Context) (*jujuWatcher, error))(nil)),
	} {
		bubble(t, func(t *testing.T, o *owner) {
			o.watch(config{Source: source, Reconnect: doubling})
			assert.ErrorContains(t, o.Wait(), want)
		})
	}
}

func TestAFailureToOpenIsTheRunsError(t *testing.T) {
	for want, err := range map[string]error{"connection reset": errReset, "is nil": nil} {
		for _, source := range []watcher.Source[int]{
			watcher.FromStream(func(context.Context) (*stream, error) { return nil, err }),
			watcher.FromWorker(func(context.Context) (*jujuWatcher, error) { return nil, err }),
		} {
			bubble(t, func(t *testing.T, o *owner) {
				o.watch(config{Source: source})
				assert.ErrorContains(t, o.Wait(), want)
			})
		}
	}
}

// A stream has the shape of client-go's watch.Interface.
type stream struct {
	events chan int
	stops  atomic.Int32
}

func newStream() *stream                 { return &stream{events: make(chan int, 10)} }
func (s *stream) ResultChan() <-chan int { return s.events }
func (s *stream) Stop()                  { s.stops.Add(1) }

func TestFromStreamAlwaysStopsItsStream(t *testing.T) {
	for name, tc := range map[string]struct {
		cfg  config
		act  func(*owner, *stream)
		want error
	}{
		"closed": {act: func(_ *owner, s *stream) { close(s.events) }, want: watcher.ErrEnded},
		"silent": {cfg: config{MaxSilence: time.Minute}, act: func(*owner, *stream) {}, want: watcher.ErrSilent},
		"killed": {act: func(o *owner, _ *stream) { o.Kill() }},
		"killed in Send": {act: func(o *owner, s *stream) {
			s.events <- 1
			advance(0)
			o.Kill()
		}},
		"a panic": {
			cfg: config{Merge: func(int, int) int { panic(errClose) }},
			act: func(_ *owner, s *stream) { s.events <- 1 }, want: errClose,
		},
	} {
		bubble(t, func(t *testing.T, o *owner) {
			s := newStream()
			tc.cfg.Source = watcher.FromStream(func(context.Context) (*stream, error) { return s, nil })
			o.watch(tc.cfg)
			advance(0)
			tc.act(o, s)
			assert.ErrorIs(t, o.Wait(), tc.want, name)
			assert.EqualValues(t, 1, s.stops.Load(), name)
		})
	}
}

func TestWhatOpensAfterAKillIsStoppedToo(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		s, j := newStream(), newJujuWatcher(nil)
		o.watch(config{Source: watcher.FromStream(func(ctx context.Context) (*stream, error) {
			<-ctx.Done()
			return s, nil
		})})
		o.watch(config{Source: watcher.FromWorker(func(ctx context.Context) (*jujuWatcher, error) {
			<-ctx.Done()
			return j, nil
		})})
		advance(0)
		assert.NoError(t, o.stop())
		assert.EqualValues(t, 1, s.stops.Load())
		assert.True(t, j.stopped.Load())
	})
}

// A reader of client-go's watch spun on zero values once the server closed it.
func TestAClosedStreamIsOpenedAgainWithNoZeroValues(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		opened := 0
		w := o.watch(config{Reconnect: doubling, Source: watcher.FromStream(func(context.Context) (*stream, error) {
			opened++
			s := newStream()
			s.events <- opened
			close(s.events)
			return s, nil
		})})
		for want := 1; want <= 3; want++ {
			assert.Equal(t, want, watchertest.Next(t, w))
		}
	})
}

type intChannel <-chan int

// A jujuWatcher is a foreign worker with a channel of a named type.
type jujuWatcher struct {
	tomb    tomb.Tomb
	events  chan int
	stopped atomic.Bool
}

func newJujuWatcher(onStop error) *jujuWatcher {
	j := &jujuWatcher{events: make(chan int, 10)}
	j.tomb.Go(func() error {
		<-j.tomb.Dying()
		j.stopped.Store(true)
		return onStop
	})
	return j
}

func (j *jujuWatcher) Changes() intChannel { return j.events }
func (j *jujuWatcher) Kill()               { j.tomb.Kill(nil) }
func (j *jujuWatcher) Wait() error         { return j.tomb.Wait() }

func (j *jujuWatcher) source() watcher.Source[int] {
	return watcher.FromWorker(func(context.Context) (*jujuWatcher, error) { return j, nil })
}

func TestFromWorkerGivesEveryEventAndThenTheWorkersEnd(t *testing.T) {
	for name, tc := range map[string]struct {
		onStop, want error
		act          func(*jujuWatcher)
	}{
		"fails":             {errReset, errReset, (*jujuWatcher).Kill},
		"ends":              {nil, watcher.ErrEnded, (*jujuWatcher).Kill},
		"closes":            {nil, watcher.ErrEnded, func(j *jujuWatcher) { close(j.events) }},
		"closes, and fails": {errReset, errReset, func(j *jujuWatcher) { close(j.events) }},
		"is cancelled":      {context.Canceled, context.Canceled, (*jujuWatcher).Kill},
	} {
		bubble(t, func(t *testing.T, o *owner) {
			j := newJujuWatcher(tc.onStop)
			w := o.watch(config{Source: j.source()})
			for i := range 3 {
				j.events <- i
			}
			advance(0)
			tc.act(j)
			advance(time.Hour)
			events, err := drain(w)
			assert.Equal(t, []int{0, 1, 2}, events, name)
			assert.ErrorIs(t, err, tc.want, name)
			assert.True(t, j.stopped.Load(), name)
			assert.Empty(t, o.log.String(), name)
		})
	}
}

// The run cannot tell this error from the result of its own Kill.
func TestFromWorkerShowsAFailureThatWaitsBehindUnreadEvents(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		j := newJujuWatcher(errReset)
		w := o.watch(config{Source: j.source()})
		j.events <- 1
		advance(0)
		j.Kill()
		advance(0)
		assert.Regexp(t, "^waiting for the reader .*connection reset$", w.Report().Status)
	})
}

func TestFromWorkerKeepsACancellationThatFollowsTheClose(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		j := newJujuWatcher(fmt.Errorf("reading the feed: %w", context.Canceled))
		close(j.events)
		o.watch(config{Source: j.source()})
		assert.ErrorIs(t, o.Wait(), watcher.ErrEnded)
		assert.ErrorIs(t, o.Wait(), context.Canceled)
		assert.ErrorContains(t, o.Wait(), "reading the feed")
	})
}

func TestFromWorkerStopsItsWorkerAndKeepsItsError(t *testing.T) {
	for _, onStop := range []error{nil, errClose} {
		for _, reconnect := range []*retry.Backoff{nil, doubling} {
			bubble(t, func(t *testing.T, o *owner) {
				j := newJujuWatcher(onStop)
				j.events <- 1
				o.watch(config{Source: j.source(), Reconnect: reconnect})
				advance(0)
				assert.ErrorIs(t, o.stop(), onStop)
				assert.True(t, j.stopped.Load())
			})
		}
	}
}

func TestFromWorkerHonoursPermanent(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		j := newJujuWatcher(retry.Permanent(errReset))
		j.Kill()
		o.watch(config{Source: j.source(), Reconnect: doubling})
		assert.ErrorIs(t, o.Wait(), errReset)
		assert.False(t, retry.IsPermanent(o.Wait()))
	})
}

func TestFromWorkerRegistersAnInertWatcher(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		var v watcher.Value[int]
		v.Set(7)
		w := o.watch(config{Source: watcher.FromWorker(func(context.Context) (*watcher.Watcher[int], error) {
			return v.Watch("inner"), nil
		})})
		assert.Equal(t, 7, watchertest.Next(t, w))
		assert.Contains(t, o.Report().String(), "inner [running]")
		require.NoError(t, o.stop())
		_, err := w.Next(o.ctx)
		assert.ErrorIs(t, err, catacomb.ErrDying)
	})
}
