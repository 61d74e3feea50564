package watcher_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/catacombtest"
	"github.com/sexton/sexton/internal/testutil"
	"github.com/sexton/sexton/retry"
	"github.com/sexton/sexton/watcher"
)

func TestMain(m *testing.M) { catacombtest.Main(m) }

var (
	errReset = errors.New("connection reset")
	errClose = errors.New("close failed")

	doubling = &retry.Backoff{Initial: time.Second, Jitter: retry.NoJitter}
)

type (
	config = watcher.Config[int]
	sink   = watcher.Sink[int]
)

// An owner is a catacomb that lives until the test ends.
type owner struct {
	catacomb.Catacomb
	t   *testing.T
	ctx context.Context // not the catacomb's own
	log testutil.LogRecorder
}

func newOwner(t *testing.T) *owner {
	o := &owner{t: t}
	o.ctx = catacomb.WithLogger(t.Context(), o.log.Logger())
	require.NoError(t, catacomb.Invoke(o.ctx, catacomb.Plan{Name: "owner", Site: &o.Catacomb}))
	t.Cleanup(func() { _ = o.stop() })
	return o
}

// bubble runs a test on synctest's time.
func bubble(t *testing.T, test func(t *testing.T, o *owner)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, newOwner(t)) })
}

func (o *owner) add(w *watcher.Watcher[int]) *watcher.Watcher[int] {
	o.t.Helper()
	require.NoError(o.t, o.Add(w))
	return w
}

func (o *owner) watch(cfg config) *watcher.Watcher[int] {
	o.t.Helper()
	cfg.Name = "pods"
	return o.add(watcher.New(cfg))
}

func (o *owner) stop() error {
	o.Kill()
	return o.Wait()
}

// drain reads w to its end.
func drain[T any](w *watcher.Watcher[T]) (events []T, err error) {
	for {
		event, err := w.Next(context.Background())
		if err != nil {
			return events, err
		}
		events = append(events, event)
	}
}

// advance sleeps for d, and waits for everything that was due in that time.
func advance(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func sum(pending, next int) int { return pending + next }

func idle(ctx context.Context, _ *sink) error {
	<-ctx.Done()
	return ctx.Err()
}

// sends returns a source that sends events and then returns err.
func sends(err error, events ...int) watcher.Source[int] {
	return func(_ context.Context, out *sink) error {
		for _, event := range events {
			if err := out.Send(event); err != nil {
				return err
			}
		}
		return err
	}
}

// manualSource returns a source that hands each run's sink to the test, and returns what
// the test sends on end.
func manualSource() (source watcher.Source[int], sinks <-chan *sink, end chan<- error) {
	opened, errs := make(chan *sink, 10), make(chan error)
	return func(ctx context.Context, out *sink) error {
		opened <- out
		select {
		case err := <-errs:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}, opened, errs
}
