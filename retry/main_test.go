package retry_test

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

func gaveUp(t *testing.T, err error) *retry.Error {
	t.Helper()
	var e *retry.Error
	require.ErrorAs(t, err, &e)
	return e
}
