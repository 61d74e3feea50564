package retry_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/internal/errs"
	"github.com/sexton/sexton/internal/testutil"
	"github.com/sexton/sexton/retry"
)

func TestAfterDelayReadsTheMark(t *testing.T) {
	for want, err := range map[time.Duration]error{
		0:           retry.After(0, errQuota),
		time.Second: fmt.Errorf("list: %w", retry.Permanent(retry.After(time.Second, errQuota))),
		time.Minute: &errs.Failure{Errs: []error{errRefused, retry.After(time.Minute, errQuota)}},
		time.Hour:   errors.Join(retry.After(time.Minute, errQuota), retry.After(time.Hour, errRefused)),
	} {
		delay, ok := retry.AfterDelay(err)
		assert.True(t, ok)
		assert.Equal(t, want, delay)
	}
	for _, err := range []error{nil, errQuota, retry.Permanent(errQuota), (*retry.Error)(nil)} {
		delay, ok := retry.AfterDelay(err)
		assert.False(t, ok)
		assert.Zero(t, delay)
	}
}

func TestLoopsGivenOneRetryAfterComeBackApart(t *testing.T) {
	for name, loop := range map[string]func(context.Context, op) error{
		"Do":    func(ctx context.Context, f op) error { return retry.Do(ctx, "list", retry.Policy{}, f) },
		"Until": func(ctx context.Context, f op) error { return retry.Until(ctx, "list", retry.Wait{}, succeeds(f)) },
		"Until, woken": func(ctx context.Context, f op) error {
			wake := make(chan struct{})
			close(wake)
			return retry.Until(ctx, "list", retry.Wait{Wake: wake}, succeeds(f))
		},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, ctx context.Context, _ *testutil.LogRecorder) {
				delays := make(map[time.Duration]bool)
				for range 20 {
					began := time.Now()
					require.NoError(t, loop(ctx, script(returns(retry.After(time.Minute, errQuota)), returns(nil))))
					assert.WithinRange(t, time.Now(), began.Add(time.Minute), began.Add(72*time.Second))
					delays[time.Since(began)] = true
				}
				assert.Greater(t, len(delays), 10)
			})
		})
	}
}

func TestALoopThatGivesUpPassesOnWhatIsLeftOfAnAfter(t *testing.T) {
	eachLoop(t, func(t *testing.T, ctx context.Context, loop loopFunc) {
		throttled := returns(retry.After(time.Hour, errQuota))
		err := loop(ctx, time.Minute, throttled)
		left, _ := retry.AfterDelay(err)
		assert.Equal(t, 59*time.Minute, left)
		assert.Equal(t, context.DeadlineExceeded, gaveUp(t, err).Cause)
		assert.ErrorIs(t, err, context.DeadlineExceeded)

		_, marked := retry.AfterDelay(loop(ctx, 2*time.Hour, script(throttled, returns(errRefused))))
		assert.False(t, marked, "it has passed")

		c := start(t, ctx, func(ctx context.Context) error { return loop(ctx, 0, throttled) })
		advance(time.Minute)
		c.Kill()
		assert.NoError(t, c.Wait(), "the mark does not make a stop a failure")
	})
}

func TestAnOuterLoopHonoursAnAfterThatTheInnerGaveUpOn(t *testing.T) {
	eachLoop(t, func(t *testing.T, ctx context.Context, loop loopFunc) {
		began, call := time.Now(), script(returns(retry.After(time.Hour, errQuota)), returns(nil))
		require.NoError(t, loop(ctx, 0, func(ctx context.Context) error {
			return retry.Do(ctx, "inner", retry.Policy{Attempts: 1}, call)
		}))
		assert.Equal(t, time.Hour, time.Since(began))
	})
}
