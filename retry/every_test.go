package retry_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/inspect"
	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/internal/pause"
	"github.com/sexton/sexton/internal/testutil"
	"github.com/sexton/sexton/retry"
)

var eachMinute = retry.Schedule{Every: time.Minute, Jitter: retry.NoJitter}

// scheduled runs job, which is given the number of its run, in a worker. The function that
// it returns says when each run began.
func scheduled(t *testing.T, ctx context.Context, s retry.Schedule, job func(ctx context.Context, run int) error) (*catacomb.Catacomb, func() string) {
	var mu sync.Mutex
	var starts []time.Duration
	began := time.Now()
	c := start(t, ctx, func(ctx context.Context) error {
		return retry.Every(ctx, "sync", s, func(ctx context.Context) error {
			mu.Lock()
			starts = append(starts, time.Since(began))
			run := len(starts)
			mu.Unlock()
			return job(ctx, run)
		})
	})
	return c, func() string {
		mu.Lock()
		defer mu.Unlock()
		return fmt.Sprint(starts)
	}
}

func succeed(context.Context, int) error { return nil }

func TestEveryRunsAtOnceThenOnItsTurnsWithoutOverlap(t *testing.T) {
	bubble(t, func(t *testing.T, ctx context.Context, log *testutil.LogRecorder) {
		c, starts := scheduled(t, ctx, eachMinute, func(ctx context.Context, run int) error {
			took := 5 * time.Second
			if run == 2 {
				took = 150 * time.Second
			}
			pause.Sleep(took, ctx.Done())
			return ctx.Err()
		})
		advance(5*time.Minute + time.Second)
		assert.Equal(t, "[0s 1m0s 3m30s 4m0s 5m0s]", starts())
		assert.NoError(t, catacomb.Stop(ctx, c))
		assert.Empty(t, log.Entries())
	})
}

func TestEveryShortensItsIntervalsAtRandomByDefault(t *testing.T) {
	bubble(t, func(t *testing.T, ctx context.Context, _ *testutil.LogRecorder) {
		gaps, last := make(map[time.Duration]bool), time.Now()
		c, _ := scheduled(t, ctx, retry.Schedule{Every: time.Minute}, func(_ context.Context, run int) error {
			if gap := time.Since(last); run > 1 {
				assert.InDelta(t, 54*time.Second, gap, float64(6*time.Second))
				gaps[gap] = true
			}
			last = time.Now()
			return nil
		})
		advance(time.Hour)
		require.NoError(t, catacomb.Stop(ctx, c))
		assert.Greater(t, len(gaps), 50)
	})
}

func TestWakeRunsNowAndLeavesTheTurns(t *testing.T) {
	for every, want := range map[time.Duration]string{time.Minute: "[0s 20s 1m0s 1m30s 2m0s]", 0: "[0s 20s 1m30s]"} {
		bubble(t, func(t *testing.T, ctx context.Context, _ *testutil.LogRecorder) {
			wake := make(chan struct{})
			_, starts := scheduled(t, ctx, retry.Schedule{Every: every, Jitter: retry.NoJitter, Wake: wake}, succeed)
			advance(20 * time.Second)
			wake <- struct{}{}
			advance(70 * time.Second)
			close(wake)
			advance(time.Minute)
			assert.Equal(t, want, starts())
		})
	}
}

func TestAFailedRunIsAProblemUntilOneSucceeds(t *testing.T) {
	bubble(t, func(t *testing.T, ctx context.Context, log *testutil.LogRecorder) {
		events := make(chan catacomb.Event, 2000)
		ctx = catacomb.WithObserver(ctx, func(e catacomb.Event) { events <- e })
		c, _ := scheduled(t, ctx, eachMinute, func(_ context.Context, run int) error {
			if time.Sleep(time.Second); run <= 1440 {
				return errRefused
			}
			return nil
		})
		advance(time.Second)
		problems := inspect.Problems(c)
		require.Len(t, problems, 1)
		assert.Contains(t, problems[0].Reason, "sync: connection refused")
		assert.Equal(t, time.Now().Add(59*time.Second), c.Report().Details["nextTry"])
		<-events
		assert.Equal(t, catacomb.Event{Kind: catacomb.EventRetrying, Path: "worker", Group: "worker", Err: errRefused, Took: time.Second, Next: 59 * time.Second}, <-events)

		advance(24*time.Hour - time.Second)
		assert.Len(t, inspect.Problems(c), 1, "also while it runs")
		advance(time.Second)
		assert.Empty(t, inspect.Problems(c))
		assert.Len(t, events, 1439)
		assert.InDelta(t, 30, len(log.Find("failed to sync")), 5)
		assert.Len(t, log.Find("managed to sync"), 1)
	})
}

func TestAfterHoldsBackBothTheTurnAndWake(t *testing.T) {
	for every, want := range map[time.Duration]string{time.Minute: "[0s 10m0s 11m0s]", time.Hour: "[0s 10m0s]"} {
		bubble(t, func(t *testing.T, ctx context.Context, _ *testutil.LogRecorder) {
			wake := make(chan struct{})
			_, starts := scheduled(t, ctx, retry.Schedule{Every: every, Jitter: retry.NoJitter, Wake: wake}, func(_ context.Context, run int) error {
				if run == 1 {
					return retry.After(10*time.Minute, errQuota)
				}
				return nil
			})
			wake <- struct{}{}
			advance(11 * time.Minute)
			assert.Equal(t, want, starts())
		})
	}
}

func TestARunThatHangsIsShownAndEndsAtItsTimeout(t *testing.T) {
	bubble(t, func(t *testing.T, ctx context.Context, log *testutil.LogRecorder) {
		s := eachMinute
		s.Timeout = 30 * time.Second
		c, starts := scheduled(t, ctx, s, func(ctx context.Context, _ int) error {
			<-ctx.Done()
			return ctx.Err()
		})
		advance(20 * time.Second)
		assert.Equal(t, "the run has not returned: sync", c.Report().Status)
		advance(50 * time.Second)
		assert.Equal(t, "[0s 1m0s]", starts())
		assert.NoError(t, catacomb.Stop(ctx, c))
		require.Len(t, log.Entries(), 1)
		assert.Equal(t, "context deadline exceeded", log.Entries()[0].Attrs["error"])
	})
}

func TestPermanentAndFatalEndEvery(t *testing.T) {
	for _, mark := range []func(error) error{retry.Permanent, dependency.Fatal} {
		bubble(t, func(t *testing.T, ctx context.Context, _ *testutil.LogRecorder) {
			c, starts := scheduled(t, ctx, eachMinute, func(context.Context, int) error { return mark(errQuota) })
			err := c.Wait()
			assert.EqualError(t, err, "worker: sync: quota exceeded")
			assert.False(t, retry.IsPermanent(err))
			assert.Equal(t, "[0s]", starts())
		})
	}
}

func TestAFailureWhileEveryStopsIsLogged(t *testing.T) {
	bubble(t, func(t *testing.T, ctx context.Context, log *testutil.LogRecorder) {
		c, _ := scheduled(t, ctx, eachMinute, func(ctx context.Context, _ int) error {
			<-ctx.Done()
			return errors.Join(ctx.Err(), errQuota)
		})
		advance(0)
		assert.NoError(t, catacomb.Stop(ctx, c))
		assert.Len(t, log.Find("quota exceeded"), 1)
	})
}

func TestABadScheduleNamesItsField(t *testing.T) {
	for want, s := range map[string]retry.Schedule{
		"sync: Schedule.Every is 0":          {},
		"sync: Schedule.Every is negative":   {Every: -1},
		"sync: Schedule.Timeout is negative": {Every: 1, Timeout: -1},
		"sync: Schedule.Jitter is 2":         {Every: 1, Jitter: 2},
	} {
		assert.ErrorContains(t, retry.Every(t.Context(), "sync", s, func(context.Context) error { return nil }), want)
	}
	assert.ErrorContains(t, retry.Every(t.Context(), "sync", eachMinute, nil), "is nil")
}

func TestTurnsThatAWokenRunHasMissedCountAsOne(t *testing.T) {
	bubble(t, func(t *testing.T, ctx context.Context, _ *testutil.LogRecorder) {
		s, wake := eachMinute, make(chan struct{})
		s.Wake = wake
		_, starts := scheduled(t, ctx, s, func(ctx context.Context, run int) error {
			if run == 2 {
				pause.Sleep(150*time.Second, ctx.Done())
			}
			return nil
		})
		advance(20 * time.Second)
		wake <- struct{}{}
		advance(3 * time.Minute)
		assert.Equal(t, "[0s 20s 2m50s 3m0s]", starts())
	})
}

func TestEveryHonoursAnAfterAmongAJobsLaterErrors(t *testing.T) {
	bubble(t, func(t *testing.T, ctx context.Context, _ *testutil.LogRecorder) {
		_, starts := scheduled(t, ctx, eachMinute, func(ctx context.Context, _ int) error {
			return catacomb.Run(ctx, "job", func(_ context.Context, c *catacomb.Catacomb) error {
				assert.NoError(t, c.Defer("close", returns(retry.After(10*time.Minute, errQuota))))
				return errRefused
			})
		})
		advance(11 * time.Minute)
		assert.Equal(t, "[0s 10m0s]", starts())
	})
}

func TestEveryThatIsStoppedPassesOnWhatIsLeftOfAnAfter(t *testing.T) {
	throttled := retry.After(10*time.Minute, errQuota)
	for want, job := range map[time.Duration]op{
		0:                returns(errQuota),
		9 * time.Minute:  returns(throttled),
		10 * time.Minute: hangs(func(error) error { return throttled }),
	} {
		bubble(t, func(t *testing.T, ctx context.Context, _ *testutil.LogRecorder) {
			ctx, cancel := context.WithTimeout(ctx, time.Minute)
			defer cancel()
			err := retry.Every(ctx, "sync", retry.Schedule{Every: time.Hour}, job)
			assert.ErrorIs(t, err, context.DeadlineExceeded)
			left, marked := retry.AfterDelay(err)
			assert.Equal(t, want, left)
			assert.Equal(t, want > 0, marked)
		})
	}
}
