package retry_test

import (
	"context"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/testutil"
	"github.com/sexton/sexton/retry"
)

// secondsOf returns when each entry was logged.
func secondsOf(entries []testutil.LogEntry, began time.Time) (seconds []int) {
	for _, e := range entries {
		seconds = append(seconds, int(e.Time.Sub(began)/time.Second))
	}
	return seconds
}

// Juju's bootstrap waited twenty minutes for a pod, and said why only at the end.
func TestSilentWaitIncident(t *testing.T) {
	bubble(t, func(t *testing.T, ctx context.Context, log *testutil.LogRecorder) {
		const why = "unbound volume claim"
		began := time.Now()
		c := start(t, ctx, func(ctx context.Context) error {
			return retry.Until(ctx, "pod controller-0", retry.Wait{Timeout: 20 * time.Minute}, never(why))
		})
		advance(0)
		assert.Equal(t, "INFO waiting for pod controller-0 attempts=1 elapsed=0s reason=unbound volume claim worker=worker\n", log.String())
		assert.Equal(t, "waiting for pod controller-0: "+why, c.Report().Status)

		err := c.Wait()
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.ErrorContains(t, err, "pod controller-0")
		assert.ErrorContains(t, err, "in 20m0s (context deadline exceeded): "+why)
		assert.Equal(t, []int{0, 30, 90, 210, 450, 750, 1050}, secondsOf(log.Find(why), began))
	})
}

// One of Rancher's many caches never synced, and nothing said which.
func TestTheOneCacheThatNeverSyncsIsNamed(t *testing.T) {
	bubble(t, func(t *testing.T, ctx context.Context, log *testutil.LogRecorder) {
		c := start(t, ctx, nil)
		for i := range 40 {
			require.NoError(t, c.Go("sync", func(ctx context.Context) error {
				return retry.Until(ctx, fmt.Sprint("cache ", i), retry.Wait{Timeout: time.Hour}, func(context.Context) (bool, string, error) {
					return i != 27, "list is forbidden", nil
				})
			}))
		}
		advance(time.Minute)
		waiting := c.Report().Children
		require.Len(t, waiting, 1)
		assert.Equal(t, "waiting for cache 27: list is forbidden", waiting[0].Status)
		assert.NotEmpty(t, log.Entries())
		assert.Equal(t, log.Entries(), log.Find("cache 27"))
		assert.ErrorContains(t, c.Wait(), "worker/sync: cache 27: gave up")
	})
}

func TestAHungProbeIsNotSilent(t *testing.T) {
	bubble(t, func(t *testing.T, ctx context.Context, log *testutil.LogRecorder) {
		began := time.Now()
		first := start(t, ctx, func(ctx context.Context) error { return retry.Until(ctx, "one", retry.Wait{}, probes("H")) })
		later := start(t, ctx, func(ctx context.Context) error { return retry.Until(ctx, "two", retry.Wait{}, probes("aH")) })
		advance(100 * time.Second)
		assert.Equal(t, "waiting for one: the first probe has not returned", first.Report().Status)
		assert.Equal(t, "waiting for two: a; the latest probe has not returned: two", later.Report().Status)
		assert.Equal(t, []int{30, 60}, secondsOf(log.Find("for one"), began))
		assert.Equal(t, []int{0, 30, 90}, secondsOf(log.Find("for two"), began))
	})
}

func TestEachNewReasonIsLoggedAtOnce(t *testing.T) {
	bubble(t, func(t *testing.T, ctx context.Context, log *testutil.LogRecorder) {
		began := time.Now()
		require.NoError(t, retry.Until(ctx, "pod", retry.Wait{Backoff: everySecond}, probes("aaabbcT")))
		assert.Equal(t, []int{0, 3, 5}, secondsOf(log.Find("reason="), began))
		assert.Equal(t, []int{6}, secondsOf(log.Find("done waiting for pod"), began))
		advance(time.Hour)
		assert.Len(t, log.Entries(), 4, "nothing is logged afterwards")
	})
}

func TestSlowProgressIsAllLogged(t *testing.T) {
	bubble(t, func(t *testing.T, ctx context.Context, log *testutil.LogRecorder) {
		began := time.Now()
		require.NoError(t, retry.Until(ctx, "rollout", retry.Wait{Backoff: everySecond}, func(context.Context) (bool, string, error) {
			n := int(time.Since(began) / time.Minute)
			return n == 30, fmt.Sprintf("<%d ready>", n), nil
		}))
		for n := range 30 {
			assert.Contains(t, secondsOf(log.Find(fmt.Sprintf("<%d ready>", n)), began), n*60)
		}
	})
}

func TestAReasonThatAlwaysChangesIsLoggedAtABoundedRate(t *testing.T) {
	for _, kinds := range []int{2, 1 << 30} {
		bubble(t, func(t *testing.T, ctx context.Context, log *testutil.LogRecorder) {
			n := 0
			err := retry.Do(ctx, "attach", retry.Policy{Backoff: everySecond, Timeout: time.Hour}, func(context.Context) error {
				n++
				return fmt.Errorf("request %d failed", n%kinds)
			})
			require.ErrorIs(t, err, context.DeadlineExceeded)
			assert.InDelta(t, 25, len(log.Entries()), 5)
		})
	}
}

func TestSuccessAtOnceLogsNothing(t *testing.T) {
	bubble(t, func(t *testing.T, ctx context.Context, log *testutil.LogRecorder) {
		require.NoError(t, retry.Do(ctx, "attach", retry.Policy{}, returns(nil)))
		require.NoError(t, retry.Until(ctx, "pod", retry.Wait{}, probes("T")))
		advance(time.Hour)
		assert.Empty(t, log.Entries())
	})
}

func TestTheReasonIsTheStatusOnlyWhileTheLoopLasts(t *testing.T) {
	bubble(t, func(t *testing.T, ctx context.Context, log *testutil.LogRecorder) {
		c := start(t, ctx, func(ctx context.Context) error {
			catacomb.SetStatus(ctx, "serving")
			defer func() { _ = recover(); <-ctx.Done() }()
			return retry.Do(ctx, "attach", retry.Policy{Backoff: everySecond},
				script(returns(errRefused), returns(errQuota), func(context.Context) error { panic("however it ends") }))
		})
		advance(0)
		assert.Equal(t, "retrying attach: connection refused", c.Report().Status)
		advance(time.Second)
		assert.Equal(t, "retrying attach: quota exceeded", c.Report().Status)
		advance(time.Hour)
		assert.Equal(t, "serving", c.Report().Status)
		require.Len(t, log.Entries(), 2)
		assert.Equal(t, slog.LevelWarn, log.Entries()[0].Level)
	})
}
