package bench

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/retry"
)

// A queueStarter starts a queue with 16 workers for the length of a benchmark, and returns
// its Add. A key that fails is retried after delay.
type queueStarter[K comparable] func(b *testing.B, delay time.Duration, handle func(K) error) (add func(K))

func startSextonQueue[K comparable](b *testing.B, delay time.Duration, handle func(K) error) func(K) {
	q := retry.NewQueue(retry.QueueConfig[K]{
		Backoff: retry.Backoff{Initial: delay, Max: delay},
		Handle:  func(_ context.Context, key K) (time.Duration, error) { return 0, handle(key) },
	})
	ctx, owner := catacomb.WithLogger(context.Background(), slog.New(slog.DiscardHandler)), new(catacomb.Catacomb)
	if err := catacomb.Invoke(ctx, catacomb.Plan{Name: "owner", Site: owner, Init: []catacomb.Worker{q}}); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = catacomb.Stop(ctx, owner) })
	return func(key K) { _ = q.Add(key) }
}

// startClientGoQueue has the usual worker loop. The queue has no name, and so no metrics,
// and its limiter has no token bucket, which would allow ten retries a second.
func startClientGoQueue[K comparable](b *testing.B, delay time.Duration, handle func(K) error) func(K) {
	q := workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[K](delay, delay))
	var workers sync.WaitGroup
	for range 16 {
		workers.Go(func() {
			for key, shutDown := q.Get(); !shutDown; key, shutDown = q.Get() {
				if handle(key) != nil {
					q.AddRateLimited(key)
				} else {
					q.Forget(key)
				}
				q.Done(key)
			}
		})
	}
	b.Cleanup(func() {
		q.ShutDown()
		workers.Wait()
	})
	return q.Add
}

func eachQueue[K comparable](b *testing.B, name string, run func(*testing.B, queueStarter[K])) {
	b.Run(name+"/sexton", func(b *testing.B) { run(b, startSextonQueue[K]) })
	b.Run(name+"/client-go", func(b *testing.B) { run(b, startClientGoQueue[K]) })
}

func podName(i int) string { return fmt.Sprintf("pod-%06d", i) }

func namespacedName(i int) types.NamespacedName {
	return types.NamespacedName{Namespace: "default", Name: podName(i)}
}

var errConflict = errors.New("the object has been modified")

// BenchmarkQueue is the time for each key, from Add until it has been handled.
func BenchmarkQueue(b *testing.B) {
	for _, burst := range []int{1, 100, 10_000, 1_000_000} {
		benchmarkBursts(b, fmt.Sprint("string/burst=", burst), podName, burst, false)
	}
	benchmarkBursts(b, "NamespacedName/burst=10000", namespacedName, 10_000, false)
	benchmarkBursts(b, "failsOnce/burst=10000", podName, 10_000, true)
}

// benchmarkBursts adds a burst of keys, one call each, waits for them all, and repeats.
func benchmarkBursts[K comparable](b *testing.B, name string, makeKey func(int) K, burst int, failOnce bool) {
	eachQueue(b, name, func(b *testing.B, start queueStarter[K]) {
		keys, failed := make([]K, min(burst, b.N)), make(map[K]*atomic.Bool)
		for i := range keys {
			if keys[i] = makeKey(i); failOnce {
				failed[keys[i]] = new(atomic.Bool)
			}
		}
		var pending sync.WaitGroup
		add := start(b, time.Millisecond, func(key K) error {
			if failOnce {
				if flag := failed[key]; !flag.Swap(!flag.Load()) {
					return errConflict
				}
			}
			pending.Done()
			return nil
		})
		b.ReportAllocs()
		b.ResetTimer()
		for left := b.N; left > 0; left -= burst {
			pending.Add(min(left, burst))
			for _, key := range keys[:min(left, burst)] {
				add(key)
			}
			pending.Wait()
		}
	})
}

// BenchmarkKeysBackingOff is the memory of 100,000 keys, their text included, that have
// each failed with an error of their own. Run it with -benchtime 1x.
func BenchmarkKeysBackingOff(b *testing.B) {
	benchmarkBackingOff(b, "string", podName)
	benchmarkBackingOff(b, "NamespacedName", namespacedName)
}

func benchmarkBackingOff[K comparable](b *testing.B, name string, makeKey func(int) K) {
	const keys = 100_000
	settle := func() (bytes, goroutines float64) {
		time.Sleep(100 * time.Millisecond)
		runtime.GC()
		runtime.GC()
		var m runtime.MemStats
		runtime.ReadMemStats(&m)
		return float64(m.HeapAlloc + m.StackInuse), float64(runtime.NumGoroutine())
	}
	eachQueue(b, name, func(b *testing.B, start queueStarter[K]) {
		bytesBefore, goroutinesBefore := settle()
		var pending sync.WaitGroup
		pending.Add(keys)
		add := start(b, time.Hour, func(key K) error {
			defer pending.Done()
			return fmt.Errorf("update %v: %w", key, errConflict)
		})
		for i := range keys {
			add(makeKey(i))
		}
		pending.Wait()
		bytes, goroutines := settle()
		b.ReportMetric((bytes-bytesBefore)/keys, "B/key")
		b.ReportMetric(goroutines-goroutinesBefore, "goroutines")
		b.ReportMetric(0, "ns/op")
	})
}
