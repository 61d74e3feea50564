package retry_test

import (
	"context"
	"fmt"
	"io/fs"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/errs"
	"github.com/sexton/sexton/internal/testutil"
	"github.com/sexton/sexton/retry"
)

func TestDoRetriesWithGrowingDelays(t *testing.T) {
	bubble(t, func(t *testing.T, ctx context.Context, _ *testutil.LogRecorder) {
		var seen []retry.Progress
		began := time.Now()
		p := retry.Policy{Backoff: doubling, OnRetry: func(p retry.Progress) { seen = append(seen, p) }}
		require.NoError(t, retry.Do(ctx, "attach", p, script(returns(errRefused), returns(errQuota), returns(nil))))
		assert.Equal(t, 3*time.Second, time.Since(began))
		assert.Equal(t, []retry.Progress{
			{What: "attach", Attempts: 1, Reason: "connection refused", Err: errRefused, Next: time.Second},
			{What: "attach", Attempts: 2, Elapsed: time.Second, Reason: "quota exceeded", Err: errQuota, Next: 2 * time.Second},
		}, seen)
	})
}

func TestDoGivesUpWithoutAFinalDelay(t *testing.T) {
	bubble(t, func(t *testing.T, ctx context.Context, _ *testutil.LogRecorder) {
		last := &fs.PathError{Op: "open", Path: "disk", Err: fs.ErrNotExist}
		err := retry.Do(ctx, "attach", retry.Policy{Backoff: doubling, Attempts: 3}, script(returns(errRefused), returns(last)))
		assert.Equal(t, &retry.Error{
			What: "attach", Attempts: 3, Elapsed: 3 * time.Second, Reason: last.Error(), Last: last, Cause: retry.ErrExhausted,
		}, err)
		assert.EqualError(t, err, "attach: gave up after 3 attempts in 3s (out of attempts): open disk: file does not exist")
		assert.ErrorIs(t, err, retry.ErrExhausted)
		assert.ErrorIs(t, err, fs.ErrNotExist)
		assert.ErrorAs(t, err, new(*fs.PathError))
		assert.Same(t, retry.ErrExhausted, gaveUp(t, err).Unwrap())
	})
}

func TestDoStopsAtAnErrorThatIsNotRetryable(t *testing.T) {
	bubble(t, func(t *testing.T, ctx context.Context, _ *testutil.LogRecorder) {
		p := retry.Policy{Backoff: everySecond, Retryable: func(err error) bool { return err.Error() == errRefused.Error() }}
		err := retry.Do(ctx, "attach", p, script(returns(errRefused), returns(errQuota)))
		assert.EqualError(t, err, "attach: gave up after 2 attempts in 1s: quota exceeded")
		assert.Same(t, errQuota, gaveUp(t, err).Cause)
	})
}

func TestAttemptTimeoutEndsOnlyTheAttempt(t *testing.T) {
	bubble(t, func(t *testing.T, ctx context.Context, _ *testutil.LogRecorder) {
		began := time.Now()
		p := retry.Policy{Backoff: everySecond, AttemptTimeout: time.Minute}
		require.NoError(t, retry.Do(ctx, "attach", p, script(hangs(asIs), returns(nil))))
		w := retry.Wait{Backoff: everySecond, AttemptTimeout: time.Minute}
		require.NoError(t, retry.Until(ctx, "volume", w, succeeds(script(hangs(asIs), returns(nil)))))
		assert.Equal(t, 2*61*time.Second, time.Since(began))
	})
}

func TestValueReturnsOnlyTheResultOfSuccess(t *testing.T) {
	bubble(t, func(t *testing.T, ctx context.Context, _ *testutil.LogRecorder) {
		calls := 0
		thirdTime := func(context.Context) (int, error) {
			if calls++; calls < 3 {
				return calls, errRefused
			}
			return calls, nil
		}
		got, err := retry.Value(ctx, "count", retry.Policy{Attempts: 1}, thirdTime)
		require.ErrorIs(t, err, errRefused)
		assert.Zero(t, got)
		got, err = retry.Value(ctx, "count", retry.Policy{}, thirdTime)
		require.NoError(t, err)
		assert.Equal(t, 3, got)
	})
}

func TestSuccessAtOnceAllocatesNothing(t *testing.T) {
	err := catacomb.Run(t.Context(), "worker", func(ctx context.Context, _ *catacomb.Catacomb) error {
		for _, p := range []retry.Policy{{}, {
			Backoff:   retry.Backoff{Initial: time.Second, Max: time.Hour, Factor: 1.5, Jitter: 0.5, ResetAfter: time.Hour},
			Attempts:  1000,
			Retryable: func(error) bool { return true },
			OnRetry:   func(retry.Progress) {},
		}} {
			calls := 0
			assert.Zero(t, testing.AllocsPerRun(100, func() {
				n := 0
				_ = retry.Do(ctx, "attach", p, func(context.Context) error { n++; return nil })
				got, _ := retry.Value(ctx, "count", p, func(context.Context) ([4]int, error) { return [4]int{n + 1}, nil })
				calls = got[0]
			}))
			assert.Equal(t, 2, calls)
		}
		return nil
	})
	require.NoError(t, err)
}

func TestAfterIsAMinimumThatMayExceedMax(t *testing.T) {
	eachLoop(t, func(t *testing.T, ctx context.Context, loop loopFunc) {
		began := time.Now()
		require.NoError(t, loop(ctx, 0, script(
			returns(fmt.Errorf("throttled: %w", retry.After(time.Hour, errQuota))),
			returns(retry.After(time.Millisecond, errQuota)),
			returns(nil))))
		assert.Equal(t, time.Hour+time.Second, time.Since(began))
	})
}

func TestPermanentStopsOneLoopOnly(t *testing.T) {
	eachLoop(t, func(t *testing.T, ctx context.Context, loop loopFunc) {
		err := loop(ctx, time.Minute, returns(fmt.Errorf("create: %w", retry.Permanent(errQuota))))
		assert.EqualError(t, err, "volume: gave up after 1 attempt in 0s: create: quota exceeded")
		assert.ErrorIs(t, err, errQuota)
		assert.False(t, retry.IsPermanent(err))
		assert.False(t, retry.IsPermanent(gaveUp(t, err).Last))

		outer := retry.Do(ctx, "outer", retry.Policy{Attempts: 3}, returns(err))
		assert.Equal(t, 3, gaveUp(t, outer).Attempts)
	})
}

func TestPermanentCarriesAnotherMarkOut(t *testing.T) {
	eachLoop(t, func(t *testing.T, ctx context.Context, loop loopFunc) {
		assert.True(t, retry.IsPermanent(loop(ctx, 0, returns(retry.Permanent(retry.Permanent(errQuota))))))
		throttled := retry.After(time.Hour, errQuota)
		assert.Equal(t, time.Hour, errs.Delay(loop(ctx, 0, returns(retry.Permanent(throttled)))))
	})
}

func TestMarksLeaveAnErrorAsItWas(t *testing.T) {
	assert.NoError(t, retry.Permanent(nil))
	assert.NoError(t, retry.After(time.Second, nil))
	assert.False(t, retry.IsPermanent(nil))
	for _, err := range []error{retry.Permanent(errQuota), retry.After(time.Second, errQuota)} {
		assert.EqualError(t, err, "quota exceeded")
		assert.ErrorIs(t, err, errQuota)
	}
}

func TestBadSettingsAreNamedAndNothingIsTried(t *testing.T) {
	ctx := t.Context()
	mustNotRun := func(context.Context) error {
		t.Error("an attempt was made")
		return nil
	}
	for field, p := range map[string]retry.Policy{
		"Policy.Attempts":               {Attempts: -1},
		"Policy.Timeout":                {Timeout: -1},
		"Policy.AttemptTimeout":         {AttemptTimeout: -1},
		"Policy.Backoff.Initial":        {Backoff: retry.Backoff{Initial: -1}},
		"Policy.Backoff.Max is neg":     {Backoff: retry.Backoff{Max: -1}},
		"Policy.Backoff.Max is 1ns":     {Backoff: retry.Backoff{Initial: 2, Max: 1}},
		"Policy.Backoff.Factor is 0.5":  {Backoff: retry.Backoff{Factor: 0.5}},
		"Policy.Backoff.Factor is NaN":  {Backoff: retry.Backoff{Factor: math.NaN()}},
		"Policy.Backoff.Jitter is 2":    {Backoff: retry.Backoff{Jitter: 2}},
		"Policy.Backoff.Jitter is -0.5": {Backoff: retry.Backoff{Jitter: -0.5}},
		"Policy.Backoff.ResetAfter":     {Backoff: retry.Backoff{ResetAfter: -1}},
	} {
		assert.ErrorContains(t, retry.Do(ctx, "attach", p, mustNotRun), "attach: "+field)
	}
	for field, w := range map[string]retry.Wait{
		"Wait.Timeout":         {Timeout: -1},
		"Wait.AttemptTimeout":  {AttemptTimeout: -1},
		"Wait.Stall":           {Stall: -1},
		"Wait.Hold":            {Hold: -1},
		"Wait.Backoff.Initial": {Backoff: retry.Backoff{Initial: -1}},
	} {
		assert.ErrorContains(t, retry.Until(ctx, "volume", w, succeeds(mustNotRun)), "volume: "+field)
	}
	assert.ErrorContains(t, retry.Do(ctx, "attach", retry.Policy{}, nil), "is nil")
	assert.ErrorContains(t, retry.Until(ctx, "volume", retry.Wait{}, nil), "is nil")
	_, err := retry.Value[int](ctx, "count", retry.Policy{}, nil)
	assert.ErrorContains(t, err, "is nil")
}
