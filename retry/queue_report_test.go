package retry_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/inspect"
	"github.com/sexton/sexton/internal/testutil"
	"github.com/sexton/sexton/retry"
)

func TestAFailingKeyIsReportedUntilItSucceeds(t *testing.T) {
	bubble(t, func(t *testing.T, ctx context.Context, _ *testutil.LogRecorder) {
		began := time.Now()
		q, _ := startQueue(t, ctx, retry.QueueConfig[string]{Backoff: doubling, Handle: each[string](script(
			returns(errRefused), returns(errQuota), takes(2*time.Second, retry.Permanent(errRefused)), returns(nil)))})
		require.NoError(t, q.Add("web"))
		advance(2 * time.Second)
		assert.Equal(t, []catacomb.Report{{
			Name: "web", State: "backing off", Since: began.Add(time.Second), Error: "quota exceeded",
			Details: map[string]any{"failures": 2, "failingSince": began, "nextStart": began.Add(3 * time.Second)},
		}}, q.Report().Children)

		advance(2 * time.Second)
		assert.Regexp(t, `^web \[running\] .* error: quota exceeded$`, q.Report().Children[0].String())
		advance(time.Hour)
		assert.Regexp(t, `^web \[failed\] resting until it is added again .* error: connection refused$`, q.Report().Children[0].String())

		require.NoError(t, q.Add("web"))
		advance(0)
		assert.Equal(t, "pods [running] delayedKeys=0 failingKeys=0 oldestKeyAge=0s queueDepth=0 runningKeys=0", q.Report().String())
	})
}

func stuckOnWeb(release <-chan struct{}) { <-release }
func stuckOnDB(release <-chan struct{})  { <-release }

func TestAHandleThatRunsLongIsReportedWithItsOwnStack(t *testing.T) {
	bubble(t, func(t *testing.T, ctx context.Context, log *testutil.LogRecorder) {
		began, release := time.Now(), make(chan struct{})
		defer close(release)
		q, _ := startQueue(t, ctx, retry.QueueConfig[string]{Timeout: time.Minute, Handle: func(ctx context.Context, key string) (time.Duration, error) {
			if key == "db" {
				stuckOnDB(release)
				return 0, nil
			}
			go stuckOnDB(release)
			catacomb.SetStatus(ctx, "draining")
			stuckOnWeb(release)
			return 0, nil
		}})
		require.NoError(t, q.Add("web"))
		advance(9 * time.Second)
		assert.Empty(t, q.Report().Children)
		advance(time.Second)
		web := q.Report().Children[0]
		assert.Equal(t, "its Handle has not returned: draining", web.Status)
		assert.Equal(t, began, web.Details["waitingSince"])
		assert.Contains(t, web.Details["stack"], "stuckOnWeb")
		assert.NotContains(t, web.Details["stack"], "stuckOnDB")

		advance(time.Hour)
		assert.Equal(t, []int{10, 20, 40, 80, 160, 320, 640, 1280, 2560}, secondsOf(log.Find("worker=worker/pods/web"), began))
		require.NoError(t, q.Add("db"))
		advance(10 * time.Second)
		keys := q.Report().Children
		assert.Contains(t, keys[0].Details["stack"], "stuckOnDB")
		assert.NotContains(t, keys[0].Details, "overdue")
		assert.Equal(t, true, keys[1].Details["overdue"])
	})
}

func TestALoopInsideHandleIsItsKeys(t *testing.T) {
	bubble(t, func(t *testing.T, ctx context.Context, _ *testutil.LogRecorder) {
		ctx, events := observe(ctx)
		q, _ := startQueue(t, ctx, retry.QueueConfig[string]{Handle: each[string](func(ctx context.Context) error {
			return retry.Do(ctx, "attach", retry.Policy{Backoff: doubling}, returns(retry.After(time.Hour, errQuota)))
		})})
		require.NoError(t, q.Add("web"))
		advance(time.Minute)
		web := q.Report().Children[0]
		assert.Equal(t, "its Handle has not returned: retrying attach: quota exceeded", web.Status)
		assert.Equal(t, time.Now().Add(59*time.Minute), web.Details["nextTry"])
		assert.Equal(t, "worker/pods/*", events()[0].Group)
	})
}

func TestTheReportGivesTheDepthAndTheAgeOfTheOldestKey(t *testing.T) {
	bubble(t, func(t *testing.T, ctx context.Context, _ *testutil.LogRecorder) {
		began := time.Now()
		q, _ := startQueue(t, ctx, retry.QueueConfig[int]{Workers: 1, Handle: each[int](hangs(asIs))})
		require.NoError(t, q.Add(1, 2))
		advance(5 * time.Second)
		require.NoError(t, q.Add(2, 3))
		assert.Equal(t, map[string]any{
			"queueDepth": 2, "oldestKeyAge": 5 * time.Second, "runningKeys": 1, "delayedKeys": 0, "failingKeys": 0,
		}, q.Report().Details)
		advance(5 * time.Second)
		assert.Equal(t, began, q.Report().Details["waitingSince"])
		assert.Contains(t, q.Report().Status, "waiting for a worker")
	})
}

func TestEachRetryOfAKeyIsAnEvent(t *testing.T) {
	bubble(t, func(t *testing.T, ctx context.Context, _ *testutil.LogRecorder) {
		ctx, events := observe(ctx)
		q, _ := startQueue(t, ctx, retry.QueueConfig[string]{Backoff: doubling, Handle: each[string](script(
			takes(3*time.Second, errRefused), func(context.Context) error { panic("bug") }, returns(retry.Permanent(errQuota))))})
		require.NoError(t, q.Add("web"))
		advance(time.Hour)
		require.Len(t, events(), 2)
		assert.Equal(t, catacomb.Event{
			Kind: catacomb.EventRetrying, Path: "worker/pods/web", Group: "worker/pods/*", Err: errRefused, Took: 3 * time.Second, Next: time.Second,
		}, events()[0])
		assert.ErrorAs(t, events()[1].Err, new(*catacomb.PanicError))
	})
}

func TestAnOutageOfManyKeysIsBoundedInTheReportTheLogAndMemory(t *testing.T) {
	bubble(t, func(t *testing.T, ctx context.Context, log *testutil.LogRecorder) {
		const n = 10_000
		var recovered atomic.Bool
		q, _ := startQueue(t, ctx, retry.QueueConfig[int]{Backoff: everySecond, Handle: func(_ context.Context, key int) (time.Duration, error) {
			if recovered.Load() {
				return 0, nil
			}
			return 0, fmt.Errorf("request %0400d failed", key)
		}})
		before := testutil.LiveHeap()
		require.NoError(t, q.Add(rand.Perm(n)...))
		advance(0)
		assert.Less(t, (testutil.LiveHeap()-before)/n, int64(300))
		r := q.Report()
		assert.Len(t, r.Children, 50)
		assert.Equal(t, n, r.Details["failingKeys"])
		assert.Equal(t, "keys are failing: 9950 besides those named", r.Error)
		assert.Less(t, len(log.Entries()), 100)

		recovered.Store(true)
		advance(2 * time.Second)
		assert.Less(t, (testutil.LiveHeap()-before)/n, int64(15), "a key that is done costs nothing")
	})
}

func TestAKeyThatFailsOrPanicsAllDayLogsLittle(t *testing.T) {
	for _, f := range []op{returns(errRefused), func(context.Context) error { panic("bug") }} {
		bubble(t, func(t *testing.T, ctx context.Context, log *testutil.LogRecorder) {
			q, _ := startQueue(t, ctx, retry.QueueConfig[int]{Backoff: retry.Backoff{Max: 5 * time.Minute}, Handle: each[int](f)})
			require.NoError(t, q.Add(1))
			advance(24 * time.Hour)
			assert.InDelta(t, 40, len(log.Find("key failed")), 10)
			assert.Less(t, len(log.Entries()), 100)
		})
	}
}

func TestABlockedLogDoesNotStopAQueue(t *testing.T) {
	bubble(t, func(t *testing.T, ctx context.Context, _ *testutil.LogRecorder) {
		line := newTimeline()
		q, _ := startQueue(t, withBlockedLog(t, ctx), retry.QueueConfig[int]{Backoff: everySecond, Handle: each[int](line.of(script(
			returns(errRefused), func(context.Context) error { panic("bug") }, returns(nil))))})
		require.NoError(t, q.Add(1))
		advance(time.Minute)
		assert.Equal(t, []float64{0, 1, 2}, line.calls())
	})
}

// A secret prints like any other, and not until it is ready.
type secret struct {
	id    int
	ready chan struct{}
}

func (s secret) String() string {
	<-s.ready
	return "secret"
}

func TestAStringOrErrorMethodThatBlocksHoldsUpOnlyItsKey(t *testing.T) {
	bubble(t, func(t *testing.T, ctx context.Context, _ *testutil.LogRecorder) {
		ready, unready := make(chan struct{}), make(chan struct{})
		close(ready)
		defer close(unready)
		q, _ := startQueue(t, ctx, retry.QueueConfig[secret]{Handle: func(_ context.Context, key secret) (time.Duration, error) {
			if key.id == 1 {
				return 0, slowError(unready)
			}
			return 0, errRefused
		}})
		require.NoError(t, q.Add(secret{0, unready}, secret{1, ready}, secret{2, ready}))
		advance(time.Minute)
		var keys []string
		for _, key := range q.Report().Children {
			keys = append(keys, key.Name+": "+key.State)
		}
		assert.Equal(t, []string{"(a key whose String has not returned): running", "secret: running", "secret#2: backing off"}, keys)
	})
}

func TestEachKindOfTroubleIsOneProblem(t *testing.T) {
	bubble(t, func(t *testing.T, ctx context.Context, _ *testutil.LogRecorder) {
		ops := map[string]op{"done": returns(nil), "failing": returns(errRefused), "invalid": returns(retry.Permanent(errQuota)), "hung": hangs(asIs)}
		q, owner := startQueue(t, ctx, retry.QueueConfig[string]{Handle: func(ctx context.Context, key string) (time.Duration, error) {
			return time.Hour, ops[key](ctx)
		}})
		require.NoError(t, q.Add("done", "failing", "invalid", "hung"))
		advance(time.Minute)
		reasons := make(map[string]string)
		for _, p := range inspect.Problems(owner) {
			reasons[p.Path] = p.Reason
		}
		assert.Equal(t, map[string]string{
			"worker/pods/failing": "connection refused", "worker/pods/invalid": "quota exceeded", "worker/pods/hung": "its Handle has not returned",
		}, reasons)
	})
}

// The runtime's goroutineleak profile proves nothing about what a timer can reach.
func TestTheTimerForSlowCallsDoesNotKeepAQueueReachable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := retry.NewQueue(retry.QueueConfig[int]{Handle: func(context.Context, int) (time.Duration, error) { return 0, nil }})
		require.NoError(t, catacomb.Invoke(context.Background(), catacomb.Plan{Name: "owner", Site: new(catacomb.Catacomb), Init: []catacomb.Worker{q}}))
		require.NoError(t, q.Add(1))
		time.Sleep(time.Second)
		queue := weak.Make(q)
		runtime.GC()
		assert.True(t, queue.Value() == nil)
		time.Sleep(time.Minute) // the timer finds it gone
	})
}
