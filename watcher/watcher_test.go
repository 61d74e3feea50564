package watcher_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/watcher"
	"github.com/sexton/sexton/watcher/watchertest"
)

func TestEventsComeInOrderAndThenTheFailure(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		w := o.watch(config{Source: sends(errReset, 1, 2, 3)})
		advance(time.Hour)
		events, err := drain(w)
		assert.Equal(t, []int{1, 2, 3}, events)
		assert.EqualError(t, err, "owner/pods: connection reset")
		assert.Same(t, w.Wait(), err)
		assert.ErrorIs(t, o.Wait(), errReset)
		select {
		case <-w.Changes():
			t.Error("the channel is closed")
		default:
		}
	})
}

func TestASourceThatEndsWhileWantedFailsItsOwner(t *testing.T) {
	for want, returned := range map[error]error{watcher.ErrEnded: nil, context.Canceled: context.Canceled} {
		bubble(t, func(t *testing.T, o *owner) {
			o.watch(config{Source: sends(returned)})
			assert.ErrorIs(t, o.Wait(), want)
		})
	}
}

func TestTheOwnerRecordsAFailureOnce(t *testing.T) {
	var hub watcher.Hub[int]
	for want, w := range map[string]*watcher.Watcher[int]{
		"connection reset": watcher.New(config{Source: sends(errReset)}),
		"panic: boom":      watcher.New(config{Source: func(context.Context, *sink) error { panic("boom") }}),
		"panic: merge":     watcher.New(config{Source: sends(nil, 1), Merge: func(int, int) int { panic("merge") }}),
		"source is silent": watcher.New(config{Source: idle, MaxSilence: time.Minute}),
		"overflowed":       hub.Subscribe("", 1),
		"has not returned": watcher.New(config{MaxSilence: time.Minute, Source: func(context.Context, *sink) error {
			time.Sleep(time.Hour)
			return nil
		}}),
	} {
		bubble(t, func(t *testing.T, o *owner) {
			var read error
			err := catacomb.Run(o.ctx, "task", func(ctx context.Context, c *catacomb.Catacomb) error {
				assert.NoError(t, c.Add(w))
				hub.Publish(1)
				hub.Publish(2)
				for read == nil {
					_, read = w.Next(ctx)
				}
				return read
			})
			assert.Same(t, w.Wait(), read)
			assert.Equal(t, 1, strings.Count(fmt.Sprint(err), want), "%v", err)
		})
	}
}

func TestNextLeavesTheEventWhenItsContextEnds(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		source, sinks, _ := manualSource()
		w := o.watch(config{Source: source, Merge: sum})
		ctx, cancel := context.WithTimeout(o.ctx, time.Second)
		defer cancel()
		_, err := w.Next(ctx)
		assert.Equal(t, context.DeadlineExceeded, err)

		require.NoError(t, (<-sinks).Send(7))
		_, err = w.Next(ctx)
		assert.Equal(t, context.DeadlineExceeded, err)
		assert.Equal(t, 7, watchertest.Next(t, w))
	})
}

func TestNextDoesNotWaitForAKilledSourceToStop(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		release := make(chan struct{})
		w := o.watch(config{Source: func(context.Context, *sink) error {
			<-release
			return errClose
		}})
		time.AfterFunc(time.Second, o.Kill)
		_, err := w.Next(o.ctx)
		assert.Same(t, catacomb.ErrDying, err)
		close(release)
		assert.ErrorIs(t, o.Wait(), errClose, "and its error is kept")
	})
}

func TestNextHeedsItsContextWhenTheSourceLeavesAStuckWorker(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		release := make(chan struct{})
		defer close(release)
		w := o.watch(config{Source: func(ctx context.Context, _ *sink) error {
			return catacomb.Invoke(ctx, catacomb.Plan{Site: new(catacomb.Catacomb), Work: func(context.Context) error {
				<-release
				return nil
			}})
		}})
		ctx, cancel := context.WithTimeout(o.ctx, time.Second)
		defer cancel()
		_, err := w.Next(ctx)
		assert.Error(t, err)
	})
}

func TestNextGivesTheOwnersDeadline(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		watchers, _ := everyKind()
		for _, w := range watchers {
			ctx, cancel := context.WithTimeout(o.ctx, time.Second)
			err := catacomb.Run(ctx, "task", func(_ context.Context, c *catacomb.Catacomb) error {
				assert.NoError(t, c.Add(w))
				_, err := drain(w)
				assert.Equal(t, context.DeadlineExceeded, err)
				return err
			})
			cancel()
			assert.Equal(t, context.DeadlineExceeded, err)
		}
	})
}

// Juju's watcher hung in a bare send after its reader had left.
func TestSendReturnsWhenTheReaderHasLeft(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		var sent error
		w := o.watch(config{Source: func(_ context.Context, out *sink) error {
			sent = out.Send(1)
			return sent
		}})
		advance(time.Hour)
		assert.NoError(t, catacomb.Stop(o.ctx, w))
		assert.ErrorIs(t, sent, catacomb.ErrDying)
		assert.Equal(t, "running", o.Report().State, "killing a watcher spares its owner")
	})
}

func TestABareSendIsNamedByTheSlowShutdownLog(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		bare := make(chan int)
		o.watch(config{Source: func(context.Context, *sink) error {
			bare <- 1
			return nil
		}})
		advance(0)
		o.Kill()
		advance(6 * time.Second)
		assert.Contains(t, o.log.String(), "owner/pods")
		assert.Contains(t, o.log.String(), "watcher_test.go")
		<-bare
	})
}

func TestAShutdownIsNeverTakenForAnEnd(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		for range 50 {
			require.NoError(t, catacomb.Run(o.ctx, "task", func(shared context.Context, c *catacomb.Catacomb) error {
				for range 5 {
					// Both end with the owner's context, before their own.
					assert.NoError(t, c.Add(watcher.New(config{Source: func(context.Context, *sink) error {
						<-shared.Done()
						return nil
					}})))
					assert.NoError(t, c.Add(watcher.New(config{Source: watcher.FromStream(func(context.Context) (*stream, error) {
						s := newStream()
						context.AfterFunc(shared, func() { close(s.events) })
						return s, nil
					})})))
				}
				advance(0)
				return nil
			}))
		}
	})
}

func TestSendFromSeveralGoroutinesLosesNothing(t *testing.T) {
	const senders, each = 4, 200
	for _, merge := range []func(int, int) int{nil, sum} {
		bubble(t, func(t *testing.T, o *owner) {
			events, err := drain(o.watch(config{Merge: merge, Source: func(_ context.Context, out *sink) error {
				var wg sync.WaitGroup
				for range senders {
					wg.Go(func() {
						for range each {
							assert.NoError(t, out.Send(1))
						}
					})
				}
				wg.Wait()
				return errReset
			}}))
			assert.ErrorIs(t, err, errReset)
			total := 0
			for _, n := range events {
				total += n
			}
			assert.Equal(t, senders*each, total)
		})
	}
}
