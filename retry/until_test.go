package retry_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/internal/testutil"
	"github.com/sexton/sexton/retry"
)

// probes returns a condition that reads one letter for each probe, and repeats the
// last: T is true, E is true with an error, H hangs, and any other is a reason.
func probes(letters string) cond {
	return func(ctx context.Context) (bool, string, error) {
		letter := letters[:1]
		if len(letters) > 1 {
			letters = letters[1:]
		}
		switch letter {
		case "T":
			return true, "", nil
		case "E":
			return true, "", errRefused
		case "H":
			return false, "", hangs(asIs)(ctx)
		}
		return false, letter, nil
	}
}

func TestHoldAndStall(t *testing.T) {
	const s = time.Second
	for name, tc := range map[string]struct {
		probes      string
		hold, stall time.Duration
		took        time.Duration
		stalledOn   string
	}{
		"true at once":                      {probes: "T"},
		"an error is never success":         {probes: "EET", took: 2 * s},
		"Hold ends on time":                 {probes: "aT", hold: 2500 * time.Millisecond, took: 3500 * time.Millisecond},
		"false restarts Hold":               {probes: "TTaT", hold: 3 * s, took: 6 * s},
		"an error restarts Hold":            {probes: "TTET", hold: 3 * s, took: 6 * s},
		"one reason stalls":                 {probes: "a", stall: 10 * s, took: 10 * s, stalledOn: "a"},
		"one error stalls":                  {probes: "E", stall: 10 * s, took: 10 * s, stalledOn: "connection refused"},
		"a new reason restarts Stall":       {probes: "aaab", stall: 10 * s, took: 13 * s, stalledOn: "b"},
		"Stall cancels a first probe":       {probes: "H", stall: 10 * s, took: 10 * s, stalledOn: "the first probe has not returned"},
		"Stall cancels a later probe":       {probes: "aaH", stall: 10 * s, took: 10 * s, stalledOn: "a"},
		"Hold may be longer than Stall":     {probes: "aT", hold: 60 * s, stall: 10 * s, took: 61 * s},
		"Stall goes on after a broken Hold": {probes: "aaTTTa", hold: 60 * s, stall: 10 * s, took: 13 * s, stalledOn: "a"},
		"Stall cancels a probe in Hold":     {probes: "TTH", hold: 60 * s, stall: 10 * s, took: 12 * s, stalledOn: "it was true, and then a probe did not return"},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, ctx context.Context, _ *testutil.LogRecorder) {
				began := time.Now()
				err := retry.Until(ctx, "pod", retry.Wait{Backoff: everySecond, Hold: tc.hold, Stall: tc.stall}, probes(tc.probes))
				assert.Equal(t, tc.took, time.Since(began))
				if tc.stalledOn == "" {
					assert.NoError(t, err)
					return
				}
				assert.Same(t, retry.ErrStalled, gaveUp(t, err).Cause)
				assert.Equal(t, tc.stalledOn, gaveUp(t, err).Reason)
				assert.NotErrorIs(t, err, context.Canceled)
			})
		})
	}
}

func TestProgressIsNotAStallWhenDelaysOutgrowIt(t *testing.T) {
	bubble(t, func(t *testing.T, ctx context.Context, _ *testutil.LogRecorder) {
		began := time.Now()
		err := retry.Until(ctx, "copy", retry.Wait{Stall: 30 * time.Second}, func(context.Context) (bool, string, error) {
			percent := time.Since(began) / (10 * time.Second)
			return percent >= 100, fmt.Sprintf("%d%% done", percent), nil
		})
		assert.NoError(t, err)
	})
}

func TestAStallIsNotACancellation(t *testing.T) {
	bubble(t, func(t *testing.T, ctx context.Context, _ *testutil.LogRecorder) {
		for reason, probe := range map[string]op{
			"GET /pods: context canceled": hangs(func(err error) error { return fmt.Errorf("GET /pods: %w", err) }),
			"disk: detaching": func(ctx context.Context) error {
				return retry.Until(ctx, "disk", retry.Wait{}, never("detaching"))
			},
		} {
			err := retry.Until(ctx, "pod", retry.Wait{Stall: time.Minute}, succeeds(probe))
			assert.Equal(t, reason, gaveUp(t, err).Reason)
			assert.ErrorIs(t, err, retry.ErrStalled)
			assert.NotErrorIs(t, err, context.Canceled)
		}
	})
}

func TestAStalledProbeKeepsAJoinedError(t *testing.T) {
	bubble(t, func(t *testing.T, ctx context.Context, _ *testutil.LogRecorder) {
		probe := succeeds(hangs(func(err error) error { return errors.Join(err, errQuota) }))
		cause := gaveUp(t, retry.Until(ctx, "pod", retry.Wait{Stall: time.Minute}, probe)).Cause
		assert.ErrorIs(t, cause, retry.ErrStalled)
		assert.ErrorIs(t, cause, errQuota)
	})
}

func TestATimeoutDuringHoldSaysSo(t *testing.T) {
	bubble(t, func(t *testing.T, ctx context.Context, _ *testutil.LogRecorder) {
		err := retry.Until(ctx, "pod", retry.Wait{Hold: time.Hour, Timeout: time.Minute}, func(ctx context.Context) (bool, string, error) {
			<-ctx.Done()
			return true, "ready", nil
		})
		assert.Equal(t, "true, and must stay so for 1h0m0s", gaveUp(t, err).Reason)
	})
}

func TestTheReasonIsWhatTheProbeSaidAndItsError(t *testing.T) {
	bubble(t, func(t *testing.T, ctx context.Context, _ *testutil.LogRecorder) {
		var seen []retry.Progress
		w := retry.Wait{Backoff: doubling, OnProgress: func(p retry.Progress) { seen = append(seen, p) }}
		require.NoError(t, retry.Until(ctx, "pod", w, func(context.Context) (bool, string, error) {
			if len(seen) == 0 {
				return false, "listing", errRefused
			}
			return len(seen) == 2, "", nil
		}))
		assert.Equal(t, []retry.Progress{
			{What: "pod", Attempts: 1, Reason: "listing: connection refused", Err: errRefused, Next: time.Second},
			{What: "pod", Attempts: 2, Elapsed: time.Second, Reason: "no reason given", Next: 2 * time.Second},
		}, seen)
	})
}

func TestWakeLooksAgainAndClosingItWakesOnce(t *testing.T) {
	bubble(t, func(t *testing.T, ctx context.Context, _ *testutil.LogRecorder) {
		wake, seen := make(chan struct{}), make(chan retry.Progress, 100)
		start(t, ctx, func(ctx context.Context) error {
			w := retry.Wait{Backoff: retry.Backoff{Initial: time.Hour}, Wake: wake, OnProgress: func(p retry.Progress) { seen <- p }}
			return retry.Until(ctx, "pod", w, never("pending"))
		})
		wake <- struct{}{}
		advance(time.Second)
		assert.Len(t, seen, 2)
		close(wake)
		advance(time.Second)
		assert.Len(t, seen, 3)
	})
}

func TestWakeDoesNotCutAServersDelay(t *testing.T) {
	bubble(t, func(t *testing.T, ctx context.Context, _ *testutil.LogRecorder) {
		began, wake := time.Now(), make(chan struct{})
		close(wake)
		w := retry.Wait{Backoff: retry.Backoff{Initial: time.Hour, Jitter: retry.NoJitter}, Wake: wake}
		require.NoError(t, retry.Until(ctx, "pod", w, succeeds(script(returns(retry.After(time.Minute, errQuota)), returns(nil)))))
		assert.Equal(t, time.Minute, time.Since(began))
	})
}

// modelUntil says in which second a wait that probes each second ends, and why.
// Stall and Timeout end between probes, so that nothing ties.
func modelUntil(letters string, hold, stall, timeout int) (second int, cause error) {
	held, stale, reason := 0, 0, byte(0)
	for ; ; second++ {
		letter := letters[min(second, len(letters)-1)]
		if letter == 'T' {
			if held++; held > hold {
				return second, nil
			}
		} else {
			if held = 0; letter != reason {
				reason, stale = letter, 0
			}
			if stale++; stale > stall {
				return second, retry.ErrStalled
			}
		}
		if second == timeout {
			return second, context.DeadlineExceeded
		}
	}
}

func TestUntilAgreesWithAModel(t *testing.T) {
	bubble(t, func(t *testing.T, ctx context.Context, _ *testutil.LogRecorder) {
		for seed := range uint64(300) {
			rng := rand.New(rand.NewPCG(seed, 0))
			letters := ""
			for range 1 + rng.IntN(30) {
				letters += string("TTTaaabE"[rng.IntN(8)])
			}
			// A tenth of Stall is over a third of a second, so no probe is added.
			hold, stall, timeout := rng.IntN(6), 3+rng.IntN(3), rng.IntN(30)
			began := time.Now()
			err := retry.Until(ctx, "pod", retry.Wait{
				Backoff: everySecond,
				Hold:    time.Duration(hold) * time.Second,
				Stall:   time.Duration(stall)*time.Second + 500*time.Millisecond,
				Timeout: time.Duration(timeout)*time.Second + 600*time.Millisecond,
			}, probes(letters))
			second, cause := modelUntil(letters, hold, stall, timeout)
			require.Equal(t, cause, errors.Unwrap(err), "seed %d", seed)
			require.Equal(t, second, int(time.Since(began)/time.Second), "seed %d", seed)
		}
	})
}
