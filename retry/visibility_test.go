package retry_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/internal/errs"
	"github.com/sexton/sexton/internal/testutil"
	"github.com/sexton/sexton/retry"
)

func TestAFirstAttemptThatHangsShowsOnceItIsLong(t *testing.T) {
	bubble(t, func(t *testing.T, ctx context.Context, _ *testutil.LogRecorder) {
		began := time.Now()
		c := start(t, ctx, func(ctx context.Context) error { return retry.Do(ctx, "pull image", retry.Policy{}, hangs(asIs)) })
		advance(9 * time.Second)
		assert.Equal(t, "worker [running]", c.Report().String())
		advance(time.Second)
		assert.Equal(t, "the first attempt has not returned: pull image", c.Report().Status)
		assert.Equal(t, map[string]any{"waitingSince": began}, c.Report().Details)
	})
}

func TestALoopSaysWhenItWillNextTryOrThatItsAttemptHangs(t *testing.T) {
	eachLoop(t, func(t *testing.T, ctx context.Context, loop loopFunc) {
		began := time.Now()
		c := start(t, ctx, func(ctx context.Context) error {
			return loop(ctx, 0, script(returns(retry.After(time.Hour, errQuota)), hangs(asIs)))
		})
		advance(time.Minute)
		assert.Equal(t, map[string]any{"waitingSince": began, "nextTry": began.Add(time.Hour)}, c.Report().Details)
		advance(time.Hour)
		assert.Equal(t, map[string]any{"waitingSince": began}, c.Report().Details)
		assert.Regexp(t, "volume: quota exceeded; the latest (attempt|probe) has not returned", c.Report().Status)
	})
}

func TestAnErrorMethodThatBlocksShowsAsAnAttemptThatHangs(t *testing.T) {
	eachLoop(t, func(t *testing.T, ctx context.Context, loop loopFunc) {
		slow := make(slowError)
		c := start(t, ctx, func(ctx context.Context) error { return loop(ctx, 0, script(returns(slow), returns(nil))) })
		advance(time.Minute)
		assert.Contains(t, c.Report().Status, "has not returned")
		close(slow)
		assert.NoError(t, c.Wait())
	})
}

func TestANilPointerAsAnErrorIsAnOrdinaryFailure(t *testing.T) {
	for _, typed := range []error{(*wrapper)(nil), (*retry.Error)(nil)} {
		eachLoop(t, func(t *testing.T, ctx context.Context, loop loopFunc) {
			require.NoError(t, loop(ctx, 0, script(returns(typed), returns(nil))))
			for _, f := range []op{
				returns(typed),
				hangs(func(error) error { return typed }),
				script(returns(typed), hangs(asIs)),
			} {
				err := loop(ctx, time.Minute, f)
				assert.ErrorContains(t, err, "volume: gave up")
				assert.ErrorIs(t, err, context.DeadlineExceeded)
				assert.False(t, errors.As(err, new(*os.PathError)))
			}
			for _, join := range []func(error) error{
				func(stop error) error { return errors.Join(typed, stop) },
				func(stop error) error { return errors.Join(stop, typed) },
			} {
				assert.ErrorContains(t, loop(ctx, time.Minute, hangs(join)), "volume: gave up")
			}
		})
	}
}

func TestFatalEndsALoopAndKeepsItsMark(t *testing.T) {
	eachLoop(t, func(t *testing.T, ctx context.Context, loop loopFunc) {
		for name, f := range map[string]op{
			"at once":                script(returns(dependency.Fatal(errQuota)), returns(nil)),
			"as the loop ends":       hangs(func(error) error { return dependency.Fatal(errQuota) }),
			"a worker's later error": returns(&errs.Failure{Errs: []error{errRefused, dependency.Fatal(errQuota)}}),
			"quoting its cause":      hangs(func(stop error) error { return dependency.Fatal(fmt.Errorf("%w after %s", errQuota, stop.Error())) }),
		} {
			err := loop(ctx, time.Minute, f)
			assert.True(t, errs.HasAnywhere(errs.Fatal, err), name)
			assert.ErrorIs(t, err, errQuota, name)
		}
	})
}

func TestEachFailureThatIsRetriedIsAnEvent(t *testing.T) {
	eachLoop(t, func(t *testing.T, ctx context.Context, loop loopFunc) {
		ctx, events := observe(ctx)
		slowly := func(context.Context) error {
			time.Sleep(3 * time.Second)
			return errQuota
		}
		f := script(returns(errRefused), slowly, returns(retry.Permanent(errQuota)))
		require.Error(t, start(t, ctx, func(ctx context.Context) error { return loop(ctx, 0, f) }).Wait())
		require.NoError(t, loop(ctx, 0, script(returns(errRefused), returns(nil))))
		require.NoError(t, retry.Until(ctx, "false is no failure", retry.Wait{}, probes("abT")))
		assert.Equal(t, []catacomb.Event{
			{Kind: catacomb.EventRetrying, Path: "worker", Group: "worker", Err: errRefused, Next: time.Second},
			{Kind: catacomb.EventRetrying, Path: "worker", Group: "worker", Err: errQuota, Took: 3 * time.Second, Next: time.Second},
			{Kind: catacomb.EventRetrying, Err: errRefused, Next: time.Second},
		}, events())
	})
}

func TestABlockedLogDelaysALoopOnceAndBriefly(t *testing.T) {
	for _, inWorker := range []bool{false, true} {
		eachLoop(t, func(t *testing.T, ctx context.Context, loop loopFunc) {
			ctx = withBlockedLog(t, ctx)
			work := func(ctx context.Context) error {
				began := time.Now()
				err := loop(ctx, 0, script(returns(errRefused), returns(errQuota), returns(errRefused), returns(nil)))
				assert.Equal(t, 3100*time.Millisecond, time.Since(began))
				return err
			}
			if inWorker {
				assert.NoError(t, start(t, ctx, work).Wait())
			} else {
				assert.NoError(t, work(ctx))
			}
		})
	}
}

func TestLoopAfterLoopWithOneReasonLogsLittle(t *testing.T) {
	bubble(t, func(t *testing.T, ctx context.Context, log *testutil.LogRecorder) {
		require.NoError(t, start(t, ctx, func(ctx context.Context) error {
			for range 3600 {
				assert.NoError(t, retry.Do(ctx, "update", retry.Policy{Backoff: everySecond}, script(returns(errRefused), returns(nil))))
			}
			return nil
		}).Wait())
		assert.InDelta(t, 30, len(log.Entries()), 10)
	})
}
