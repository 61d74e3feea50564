package watcher_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/retry"
	"github.com/sexton/sexton/watcher"
	"github.com/sexton/sexton/watcher/watchertest"
)

// Cilium's watch on a partitioned server stayed open, and said nothing.
func TestASilentSourceFailsOnTime(t *testing.T) {
	for name, source := range map[string]watcher.Source[int]{
		"open and silent": watcher.FromStream(func(context.Context) (*stream, error) { return newStream(), nil }),
		"hung in opening": watcher.FromStream(func(ctx context.Context) (*stream, error) { return nil, idle(ctx, nil) }),
		"a silent worker": watcher.FromWorker(func(context.Context) (*jujuWatcher, error) { return newJujuWatcher(nil), nil }),
		"a hung read":     watcher.Poll(time.Second, func(ctx context.Context) (int, error) { return 0, idle(ctx, nil) }, nil),
		"returns nil": func(ctx context.Context, _ *sink) error {
			<-ctx.Done()
			return nil
		},
		"returns the cause": func(ctx context.Context, out *sink) error {
			<-ctx.Done()
			assert.ErrorIs(t, context.Cause(ctx), watcher.ErrSilent)
			assert.ErrorIs(t, out.Send(1), watcher.ErrSilent)
			return context.Cause(ctx)
		},
	} {
		bubble(t, func(t *testing.T, o *owner) {
			began := time.Now()
			o.watch(config{Source: source, MaxSilence: time.Minute})
			assert.ErrorIs(t, o.Wait(), watcher.ErrSilent, name)
			assert.EqualError(t, o.Wait(), "owner/pods: source is silent: no event or heartbeat for 1m0s", name)
			assert.Equal(t, time.Minute, time.Since(began), name)
		})
	}
}

func TestSilenceCountsFromTheLastEventOrHeartbeat(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		source, sinks, _ := manualSource()
		o.watch(config{Source: source, Merge: sum, MaxSilence: time.Minute})
		out, began := <-sinks, time.Now()
		advance(59 * time.Second)
		out.Heartbeat()
		advance(59 * time.Second)
		require.NoError(t, out.Send(1))
		assert.ErrorIs(t, o.Wait(), watcher.ErrSilent)
		assert.Equal(t, (59+59+60)*time.Second, time.Since(began))
	})
}

func TestASlowReaderIsNotSilence(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		var fake watchertest.Fake[int]
		w := o.watch(config{Source: fake.Source, MaxSilence: time.Minute})
		fake.Send(t, 1)
		advance(time.Hour + 45*time.Second)
		assert.Equal(t, 1, watchertest.Next(t, w))
		read := time.Now()
		assert.ErrorIs(t, o.Wait(), watcher.ErrSilent)
		assert.Equal(t, time.Minute, time.Since(read))
	})
}

func TestASilentSourcesOwnErrorIsKept(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		o.watch(config{MaxSilence: time.Minute, Reconnect: doubling, Source: func(ctx context.Context, _ *sink) error {
			return errors.Join(idle(ctx, nil), retry.Permanent(errClose))
		}})
		assert.ErrorIs(t, o.Wait(), watcher.ErrSilent)
		assert.ErrorIs(t, o.Wait(), errClose)
	})
}

func TestASilentSourceThatIgnoresItsContextStillFailsItsOwner(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		release := make(chan struct{})
		w := o.watch(config{MaxSilence: time.Minute, Source: func(context.Context, *sink) error {
			<-release
			return errClose
		}})
		advance(61 * time.Second)
		assert.Equal(t, "dying", o.Report().State)
		_, err := w.Next(o.ctx)
		assert.ErrorIs(t, err, watcher.ErrSilent)

		ctx, cancel := context.WithTimeout(o.ctx, time.Minute)
		defer cancel()
		var stuck *catacomb.StuckError
		if assert.ErrorAs(t, catacomb.Stop(ctx, o), &stuck) {
			assert.Equal(t, "owner/pods", stuck.Workers[0].Path)
		}

		close(release)
		assert.ErrorIs(t, o.Wait(), watcher.ErrSilent)
		assert.Regexp(t, "^owner/pods: source is silent.*; also owner/pods: close failed$", o.Wait().Error())
	})
}

func TestASilentRunThatIgnoresItsContextIsNamedAndNeverOverlapped(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		release, runs := make(chan struct{}), make(chan struct{}, 10)
		w := o.watch(config{MaxSilence: time.Minute, Reconnect: doubling, Source: func(ctx context.Context, _ *sink) error {
			runs <- struct{}{}
			<-release
			return idle(ctx, nil)
		}})
		advance(time.Hour)
		assert.Len(t, runs, 1)
		assert.Contains(t, w.Report().Status, "cannot reconnect: source is silent")
		assert.Len(t, o.log.Find("cannot reconnect"), 7)
		assert.Equal(t, true, w.Report().Details["overdue"])

		close(release)
		advance(time.Second)
		assert.Len(t, runs, 2)
		assert.Empty(t, w.Report().Status)
		assert.NoError(t, o.stop())
	})
}

func TestOpeningCountsAsAHeartbeat(t *testing.T) {
	for _, source := range []watcher.Source[int]{
		watcher.FromStream(func(context.Context) (*stream, error) {
			time.Sleep(40 * time.Second)
			return newStream(), nil
		}),
		watcher.FromWorker(func(context.Context) (*jujuWatcher, error) {
			time.Sleep(40 * time.Second)
			return newJujuWatcher(nil), nil
		}),
	} {
		bubble(t, func(t *testing.T, o *owner) {
			began := time.Now()
			o.watch(config{Source: source, MaxSilence: time.Minute})
			assert.ErrorIs(t, o.Wait(), watcher.ErrSilent)
			assert.Equal(t, 100*time.Second, time.Since(began))
		})
	}
}
