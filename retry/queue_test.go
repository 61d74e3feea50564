package retry_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/catacombtest"
	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/internal/errs"
	"github.com/sexton/sexton/internal/lifecycle"
	"github.com/sexton/sexton/internal/pause"
	"github.com/sexton/sexton/internal/stacks"
	"github.com/sexton/sexton/internal/testutil"
	"github.com/sexton/sexton/retry"
)

// startQueue gives a queue called "pods" to a worker that is stopped with the test.
func startQueue[K comparable](t *testing.T, ctx context.Context, cfg retry.QueueConfig[K]) (*retry.Queue[K], *catacomb.Catacomb) {
	t.Helper()
	cfg.Name = "pods"
	q, owner := retry.NewQueue(cfg), start(t, ctx, nil)
	require.NoError(t, owner.Add(q))
	return q, owner
}

// each makes a Handle that does the same for every key.
func each[K comparable](f op) func(context.Context, K) (time.Duration, error) {
	return func(ctx context.Context, _ K) (time.Duration, error) { return 0, f(ctx) }
}

// A timeline records the second at which each call of a Handle began.
type timeline struct {
	mu      sync.Mutex
	began   time.Time
	seconds []float64
}

func newTimeline() *timeline { return &timeline{began: time.Now()} }

func (l *timeline) of(f op) op {
	return func(ctx context.Context) error {
		l.mu.Lock()
		l.seconds = append(l.seconds, time.Since(l.began).Seconds())
		l.mu.Unlock()
		return f(ctx)
	}
}

func (l *timeline) calls() []float64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.seconds
}

func takes(d time.Duration, err error) op {
	return func(ctx context.Context) error {
		if !pause.Sleep(d, ctx.Done()) {
			return ctx.Err()
		}
		return err
	}
}

func TestWhenAKeyIsHandled(t *testing.T) {
	ok, fails, throttled := returns(nil), returns(errRefused), retry.After(30*time.Second, errQuota)
	panics := func(context.Context) error { panic(retry.Permanent(errRefused)) }
	exits := func(context.Context) error { runtime.Goexit(); return nil }
	for name, tc := range map[string]struct {
		steps      []op
		adds, want []float64 // seconds
	}{
		"Adds during Handle run it once more":  {[]op{takes(10*time.Second, nil), ok}, []float64{0, 1, 2, 3}, []float64{0, 10}},
		"delays grow until a success":          {[]op{fails, fails, fails, ok, fails, ok}, []float64{0, 20}, []float64{0, 1, 3, 7, 20, 21}},
		"Add cuts a backoff, and keeps count":  {[]op{fails, fails, ok}, []float64{0, 0.5}, []float64{0, 0.5, 2.5}},
		"so does an Add during the failure":    {[]op{takes(time.Second, errRefused), ok}, []float64{0, 0.5}, []float64{0, 1}},
		"Add does not cut an After":            {[]op{returns(throttled), ok}, []float64{0, 5, 6}, []float64{0, 30}},
		"nor does an Add during the failure":   {[]op{takes(time.Second, throttled), ok}, []float64{0, 0.5}, []float64{0, 31}},
		"Add cuts a backoff down to its After": {[]op{returns(retry.After(time.Second/2, errQuota)), ok}, []float64{0, 0.25}, []float64{0, 0.5}},
		"Permanent rests until an Add":         {[]op{returns(retry.Permanent(errQuota))}, []float64{0, 500}, []float64{0, 500}},
		"an Add during Permanent counts":       {[]op{takes(time.Second, retry.Permanent(errQuota))}, []float64{0, 0.5}, []float64{0, 1}},
		"After holds under Permanent":          {[]op{returns(retry.Permanent(throttled))}, []float64{0, 5}, []float64{0, 30}},
		"the longest After does not overflow":  {[]op{ok, returns(retry.After(math.MaxInt64, errQuota))}, []float64{0, 1, 2}, []float64{0, 1}},
		"a panic has no mark":                  {[]op{panics, panics, ok}, []float64{0}, []float64{0, 1, 3}},
		"Goexit is a panic":                    {[]op{exits, ok}, []float64{0}, []float64{0, 1}},
		"a nil pointer is an error":            {[]op{returns((*wrapper)(nil)), ok}, []float64{0}, []float64{0, 1}},
		"another's cancellation is a failure":  {[]op{returns(context.Canceled), ok}, []float64{0}, []float64{0, 1}},
		"Timeout ends a Handle":                {[]op{hangs(asIs), ok}, []float64{0}, []float64{0, 61}},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, ctx context.Context, _ *testutil.LogRecorder) {
				line := newTimeline()
				q, owner := startQueue(t, ctx, retry.QueueConfig[string]{
					Backoff: doubling, Timeout: time.Minute, Handle: each[string](line.of(script(tc.steps...))),
				})
				for _, second := range tc.adds {
					advance(time.Duration(second*float64(time.Second)) - time.Since(line.began))
					require.NoError(t, q.Add("web", "web"))
				}
				advance(time.Hour)
				assert.Equal(t, tc.want, line.calls())
				assert.NoError(t, catacomb.Stop(ctx, owner))
			})
		})
	}
}

func TestAgainSchedulesOneMoreHandle(t *testing.T) {
	bubble(t, func(t *testing.T, ctx context.Context, _ *testutil.LogRecorder) {
		line := newTimeline()
		f := line.of(script(returns(nil), returns(nil), returns(nil), returns(errRefused), returns(retry.Permanent(errQuota))))
		q, _ := startQueue(t, ctx, retry.QueueConfig[int]{Backoff: doubling, Handle: func(ctx context.Context, _ int) (time.Duration, error) {
			return time.Minute, f(ctx)
		}})
		require.NoError(t, q.Add(1))
		advance(70 * time.Second)
		require.NoError(t, q.Add(1))
		advance(time.Hour)
		assert.Equal(t, []float64{0, 60, 70, 130, 131}, line.calls())
	})
}

func TestWorkersBoundsTheCallsAndIsReached(t *testing.T) {
	for workers, want := range map[int]int{0: 16, 1: 1, 40: 40} {
		bubble(t, func(t *testing.T, ctx context.Context, _ *testutil.LogRecorder) {
			line := newTimeline()
			q, _ := startQueue(t, ctx, retry.QueueConfig[int]{Workers: workers, Handle: each[int](line.of(hangs(asIs)))})
			require.NoError(t, q.Add(rand.Perm(100)...))
			advance(time.Minute)
			assert.Len(t, line.calls(), want)
		})
	}
}

func TestSlowRetriesLeaveHalfTheWorkersToFreshKeys(t *testing.T) {
	bubble(t, func(t *testing.T, ctx context.Context, _ *testutil.LogRecorder) {
		var down atomic.Bool
		var fresh atomic.Int32
		q, _ := startQueue(t, ctx, retry.QueueConfig[int]{Workers: 4, Backoff: everySecond, Handle: func(ctx context.Context, key int) (time.Duration, error) {
			switch {
			case key >= 200:
				defer fresh.Add(1)
				return 0, takes(time.Second, nil)(ctx)
			case down.Load():
				return 0, takes(time.Minute, errRefused)(ctx)
			}
			return 0, errRefused
		}})
		require.NoError(t, q.Add(rand.Perm(200)...))
		advance(0)
		down.Store(true)
		advance(2 * time.Second)
		for key := range 100 {
			require.NoError(t, q.Add(200+key))
		}
		advance(2 * time.Minute) // one for the calls in progress, and 50 s for two workers
		assert.EqualValues(t, 100, fresh.Load())
	})
}

func TestKeysGivenOneRetryAfterComeBackApartThoughAddedAgain(t *testing.T) {
	bubble(t, func(t *testing.T, ctx context.Context, _ *testutil.LogRecorder) {
		line := newTimeline()
		q, _ := startQueue(t, ctx, retry.QueueConfig[int]{Handle: each[int](line.of(returns(retry.After(100*time.Second, errQuota))))})
		for range 2 {
			require.NoError(t, q.Add(rand.Perm(200)...))
			advance(75 * time.Second)
		}
		retries := line.calls()[200:]
		require.Len(t, retries, 200)
		assert.GreaterOrEqual(t, retries[0], 100.0)
		assert.Greater(t, retries[199]-retries[0], 10.0)
	})
}

func TestAQueueWithNothingReadyHasNoGoroutine(t *testing.T) {
	bubble(t, func(t *testing.T, ctx context.Context, _ *testutil.LogRecorder) {
		q, _ := startQueue(t, ctx, retry.QueueConfig[int]{Handle: each[int](takes(time.Second, retry.After(time.Hour, errQuota)))})
		goroutines := func() int { return len(stacks.Take().With(lifecycle.Label, "worker/pods")) }
		assert.Zero(t, goroutines())
		require.NoError(t, q.Add(rand.Perm(32)...))
		advance(0)
		assert.Equal(t, 16, goroutines())
		advance(time.Minute)
		assert.Zero(t, goroutines())
	})
}

func TestAQueueIsInertUntilItIsTaken(t *testing.T) {
	q := retry.NewQueue(retry.QueueConfig[int]{Handle: each[int](returns(nil))})
	assert.ErrorIs(t, q.Add(1), catacomb.ErrUnregistered)
	assert.ErrorContains(t, q.Add(1), `(made at queue_test.go:`)
	assert.ErrorIs(t, q.Wait(), catacomb.ErrUnregistered)
	assert.Equal(t, "inert", q.Report().State)
	assert.ErrorIs(t, new(retry.Queue[int]).Add(1), catacomb.ErrUnregistered)
	catacombtest.Own(t, q)
	assert.NoError(t, q.Add(1))
}

func TestABadQueueConfigIsNamed(t *testing.T) {
	handle := each[int](returns(nil))
	for field, cfg := range map[string]retry.QueueConfig[int]{
		"QueueConfig.Handle":      {},
		"QueueConfig.Workers":     {Handle: handle, Workers: -1},
		"QueueConfig.Timeout":     {Handle: handle, Timeout: -1},
		"QueueConfig.Backoff.Max": {Handle: handle, Backoff: retry.Backoff{Max: -1}},
	} {
		q := retry.NewQueue(cfg)
		assert.ErrorContains(t, start(t, t.Context(), nil).Add(q), field)
		assert.ErrorContains(t, q.Add(1), field)
		assert.Contains(t, q.Report().Error, field)
	}
}

func TestAKeyThatIsNotEqualToItselfRefusesTheWholeAdd(t *testing.T) {
	bubble(t, func(t *testing.T, ctx context.Context, _ *testutil.LogRecorder) {
		line := newTimeline()
		q, _ := startQueue(t, ctx, retry.QueueConfig[any]{Handle: each[any](line.of(returns(nil)))})
		assert.ErrorContains(t, q.Add("web", math.NaN()), "the key at index 1, of type float64, is not equal to itself")
		assert.ErrorContains(t, q.Add("web", []int{1}), "of type []int")
		require.NoError(t, q.Add(nil))
		advance(0)
		assert.Len(t, line.calls(), 1)
	})
}

func TestAStoppingQueueWaitsForItsCallsAndStartsNoMore(t *testing.T) {
	bubble(t, func(t *testing.T, ctx context.Context, log *testutil.LogRecorder) {
		line := newTimeline()
		q, owner := startQueue(t, ctx, retry.QueueConfig[string]{Workers: 2, Handle: func(ctx context.Context, key string) (time.Duration, error) {
			err := line.of(hangs(asIs))(ctx)
			if key == "db" {
				time.Sleep(time.Minute)
				err = errRefused
			}
			return 0, err
		}})
		require.NoError(t, q.Add("web", "db", "cache"))
		advance(0)
		owner.Kill()
		assert.ErrorIs(t, q.Add("web"), catacomb.ErrDying)
		advance(7 * time.Second)
		assert.Len(t, log.Find("status=waiting for the Handle of db"), 1)

		assert.NoError(t, owner.Wait())
		assert.Equal(t, time.Minute, time.Since(line.began))
		assert.Len(t, line.calls(), 2)
		require.Len(t, log.Find("key failed"), 1)
		assert.Equal(t, "worker/pods/db", log.Find("key failed")[0].Attrs["worker"])
	})
}

func TestFatalStopsAQueueEvenAsItStops(t *testing.T) {
	for _, f := range []op{returns(dependency.Fatal(errQuota)), hangs(func(error) error { return dependency.Fatal(errQuota) })} {
		bubble(t, func(t *testing.T, ctx context.Context, _ *testutil.LogRecorder) {
			q, owner := startQueue(t, ctx, retry.QueueConfig[string]{Handle: each[string](f)})
			require.NoError(t, q.Add("web"))
			advance(time.Second)
			err := catacomb.Stop(ctx, owner)
			assert.EqualError(t, err, "worker/pods: web: quota exceeded")
			assert.True(t, errs.Has(errs.Fatal, err))
		})
	}
}

// The decisions are checked against a model in internal/keyqueue. This checks what the
// goroutines and timers could get wrong.
func TestQueueUnderRandomAddsAndFailures(t *testing.T) {
	type keyState struct {
		running, wanted bool
		floor           time.Time
	}
	for seed := range uint64(20) {
		bubble(t, func(t *testing.T, ctx context.Context, _ *testutil.LogRecorder) {
			var mu sync.Mutex // guards the rest
			var keys [12]keyState
			running, random := 0, rand.New(rand.NewPCG(seed, 0))
			workers := 1 + random.IntN(5)
			q, _ := startQueue(t, ctx, retry.QueueConfig[int]{Workers: workers, Handle: func(_ context.Context, key int) (time.Duration, error) {
				mu.Lock()
				defer mu.Unlock()
				k := &keys[key]
				running++
				assert.False(t, k.running || running > workers || time.Now().Before(k.floor), "seed %d: %+v, %d running", seed, *k, running)
				k.running, k.wanted = true, false
				took, outcome := time.Duration(random.IntN(3))*time.Second, random.IntN(9)
				mu.Unlock()
				time.Sleep(took)
				mu.Lock()
				running--
				k.running, k.wanted = false, k.wanted || outcome < 4
				switch outcome {
				case 0:
					panic(fmt.Sprint("key ", key))
				case 1:
					k.floor = time.Now().Add(5 * time.Second)
					return 0, retry.After(5*time.Second, errQuota)
				case 2:
					return 0, errRefused
				case 3:
					return time.Second, nil
				case 4:
					return 0, retry.Permanent(errors.New("invalid"))
				}
				return 0, nil
			}})
			var adders sync.WaitGroup
			for range 3 {
				adders.Go(func() {
					for range 50 {
						mu.Lock()
						key, gap := random.IntN(len(keys)), time.Duration(random.IntN(3))*time.Second
						keys[key].wanted = true
						assert.NoError(t, q.Add(key))
						mu.Unlock()
						q.Report()
						time.Sleep(gap)
					}
				})
			}
			adders.Wait()
			advance(time.Hour)
			for key, k := range keys {
				assert.False(t, k.wanted, "seed %d: key %d was lost", seed, key)
			}
		})
	}
}
