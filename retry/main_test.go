package retry_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/catacombtest"
	"github.com/sexton/sexton/internal/testutil"
	"github.com/sexton/sexton/retry"
)

func TestMain(m *testing.M) { catacombtest.Main(m) }

var (
	errRefused = errors.New("connection refused")
	errQuota   = errors.New("quota exceeded")

	everySecond = retry.Backoff{Initial: time.Second, Factor: 1, Jitter: retry.NoJitter}
	doubling    = retry.Backoff{Initial: time.Second, Jitter: retry.NoJitter}
)

type (
	op       = func(context.Context) error
	cond     = func(context.Context) (bool, string, error)
	loopFunc = func(ctx context.Context, timeout time.Duration, f op) error
)

// bubble runs a test on synctest's time, with a context that logs to log.
func bubble(t *testing.T, test func(t *testing.T, ctx context.Context, log *testutil.LogRecorder)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		log := new(testutil.LogRecorder)
		test(t, catacomb.WithLogger(t.Context(), log.Logger()), log)
	})
}

// start runs work as a worker that is stopped with the test.
func start(t *testing.T, ctx context.Context, work op) *catacomb.Catacomb {
	t.Helper()
	c := new(catacomb.Catacomb)
	require.NoError(t, catacomb.Invoke(ctx, catacomb.Plan{Name: "worker", Site: c, Work: work}))
	t.Cleanup(func() { _ = catacomb.Stop(context.Background(), c) })
	return c
}

// advance sleeps for d, and waits for everything that was due in that time.
func advance(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// script returns an op that takes each step in turn, and then repeats the last.
func script(steps ...op) op {
	return func(ctx context.Context) error {
		step := steps[0]
		if len(steps) > 1 {
			steps = steps[1:]
		}
		return step(ctx)
	}
}

func returns(err error) op { return func(context.Context) error { return err } }

// hangs returns an op that waits for its context, and returns what then makes of
// the context's error.
func hangs(then func(error) error) op {
	return func(ctx context.Context) error {
		<-ctx.Done()
		return then(ctx.Err())
	}
}

func asIs(err error) error { return err }

// succeeds returns a condition that is true when f succeeds.
func succeeds(f op) cond {
	return func(ctx context.Context) (bool, string, error) {
		err := f(ctx)
		return err == nil, "", err
	}
}

func never(why string) cond {
	return func(context.Context) (bool, string, error) { return false, why, nil }
}

// eachLoop runs a test of what Do and Until share. The loop tries every second.
func eachLoop(t *testing.T, test func(t *testing.T, ctx context.Context, loop loopFunc)) {
	t.Helper()
	for name, loop := range map[string]loopFunc{
		"Do": func(ctx context.Context, timeout time.Duration, f op) error {
			return retry.Do(ctx, "volume", retry.Policy{Backoff: everySecond, Timeout: timeout}, f)
		},
		"Until": func(ctx context.Context, timeout time.Duration, f op) error {
			return retry.Until(ctx, "volume", retry.Wait{Backoff: everySecond, Timeout: timeout}, succeeds(f))
		},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, ctx context.Context, _ *testutil.LogRecorder) { test(t, ctx, loop) })
		})
	}
}

// observe returns a context with an observer, and a function that gives the retries so far.
func observe(ctx context.Context) (context.Context, func() []catacomb.Event) {
	var mu sync.Mutex
	var events []catacomb.Event
	ctx = catacomb.WithObserver(ctx, func(e catacomb.Event) {
		mu.Lock()
		defer mu.Unlock()
		if e.Kind == catacomb.EventRetrying {
			events = append(events, e)
		}
	})
	return ctx, func() []catacomb.Event {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(events)
	}
}

// withBlockedLog returns a context whose log takes nothing until the test ends.
func withBlockedLog(t *testing.T, ctx context.Context) context.Context {
	r, w := io.Pipe()
	t.Cleanup(func() { _ = r.Close() })
	return catacomb.WithLogger(ctx, slog.New(slog.NewTextHandler(w, nil)))
}

// A wrapper is an error whose methods panic if it is nil.
type wrapper struct{ err error }

func (w *wrapper) Error() string { return w.err.Error() }
func (w *wrapper) Unwrap() error { return w.err }

// A slowError has no text until it is closed.
type slowError chan struct{}

func (e slowError) Error() string {
	<-e
	return "at last"
}

func gaveUp(t *testing.T, err error) *retry.Error {
	t.Helper()
	var e *retry.Error
	require.ErrorAs(t, err, &e)
	return e
}
