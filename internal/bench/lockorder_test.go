//nolint:staticcheck // an empty critical section is what is measured
package bench

import (
	"math/rand/v2"
	"runtime"
	"strconv"
	"sync"
	"testing"

	deadlock "github.com/sasha-s/go-deadlock"

	"github.com/sexton/sexton/internal/lockcheck/hook"
	"github.com/sexton/sexton/lockorder"
)

// Each loop is written out for each type: called through an interface or a type
// parameter, sync's methods would not be inlined, which would flatter the rest.

type (
	outerClass struct{}
	innerClass struct{}
)

func BenchmarkLockUncontended(b *testing.B) {
	b.Run("sync", uncontendedSync)
	b.Run("lockorder", uncontendedLockorder)
	b.Run("lockorder-classed", func(b *testing.B) {
		var mu lockorder.MutexOf[outerClass]
		b.ReportAllocs()
		for range b.N {
			mu.Lock()
			mu.Unlock()
		}
	})
	b.Run("go-deadlock", func(b *testing.B) {
		var mu deadlock.Mutex
		b.ReportAllocs()
		for range b.N {
			mu.Lock()
			mu.Unlock()
		}
	})
}

func uncontendedSync(b *testing.B) {
	var mu sync.Mutex
	b.ReportAllocs()
	for range b.N {
		mu.Lock()
		mu.Unlock()
	}
}

func uncontendedLockorder(b *testing.B) {
	var mu lockorder.Mutex
	b.ReportAllocs()
	for range b.N {
		mu.Lock()
		mu.Unlock()
	}
}

func BenchmarkLockNested(b *testing.B) {
	b.Run("sync", func(b *testing.B) {
		var outer, inner sync.Mutex
		b.ReportAllocs()
		for range b.N {
			outer.Lock()
			inner.Lock()
			inner.Unlock()
			outer.Unlock()
		}
	})
	b.Run("lockorder", func(b *testing.B) {
		var outer, inner lockorder.Mutex
		b.ReportAllocs()
		for range b.N {
			outer.Lock()
			inner.Lock()
			inner.Unlock()
			outer.Unlock()
		}
	})
	b.Run("lockorder-classed", func(b *testing.B) {
		var outer lockorder.MutexOf[outerClass]
		var inner lockorder.MutexOf[innerClass]
		b.ReportAllocs()
		for range b.N {
			outer.Lock()
			inner.Lock()
			inner.Unlock()
			outer.Unlock()
		}
	})
	b.Run("go-deadlock", func(b *testing.B) {
		var outer, inner deadlock.Mutex
		b.ReportAllocs()
		for range b.N {
			outer.Lock()
			inner.Lock()
			inner.Unlock()
			outer.Unlock()
		}
	})
}

// Past two locks there is no shortcut: each held lock's order is looked up.
func BenchmarkLockThreeDeep(b *testing.B) {
	var outer, middle, inner lockorder.Mutex
	b.ReportAllocs()
	for range b.N {
		outer.Lock()
		middle.Lock()
		inner.Lock()
		inner.Unlock()
		middle.Unlock()
		outer.Unlock()
	}
}

func BenchmarkLockParallelRead(b *testing.B) {
	b.Run("sync", func(b *testing.B) {
		var mu sync.RWMutex
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				mu.RLock()
				mu.RUnlock()
			}
		})
	})
	b.Run("lockorder", func(b *testing.B) {
		var mu lockorder.RWMutex
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				mu.RLock()
				mu.RUnlock()
			}
		})
	})
	b.Run("go-deadlock", func(b *testing.B) {
		var mu deadlock.RWMutex
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				mu.RLock()
				mu.RUnlock()
			}
		})
	})
}

// One goroutine for each processor fights for one lock.
func BenchmarkLockContended(b *testing.B) { contended(b, 1) }

// Eight for each processor do.
func BenchmarkLockCrowded(b *testing.B) { contended(b, 8) }

func contended(b *testing.B, parallelism int) {
	b.Run("sync", func(b *testing.B) {
		var mu sync.Mutex
		count := 0
		b.SetParallelism(parallelism)
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				mu.Lock()
				count++
				mu.Unlock()
			}
		})
	})
	b.Run("lockorder", func(b *testing.B) {
		var mu lockorder.Mutex
		count := 0
		b.SetParallelism(parallelism)
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				mu.Lock()
				count++
				mu.Unlock()
			}
		})
	})
	b.Run("go-deadlock", func(b *testing.B) {
		var mu deadlock.Mutex
		count := 0
		b.SetParallelism(parallelism)
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				mu.Lock()
				count++
				mu.Unlock()
			}
		})
	})
}

func BenchmarkLockBeside100kHolders(b *testing.B) {
	var holding, done sync.WaitGroup
	release := make(chan struct{})
	for range 100_000 {
		holding.Add(1)
		done.Go(func() {
			var mu lockorder.Mutex
			mu.Lock()
			defer mu.Unlock()
			holding.Done()
			<-release
		})
	}
	holding.Wait()
	b.Run("sync", uncontendedSync)
	b.Run("lockorder", uncontendedLockorder)
	close(release)
	done.Wait()
}

// A million locks are each made, used once beside long-lived ones, and dropped.
// MB-left is what remains after garbage collection.
func BenchmarkLockMillionShortLived(b *testing.B) {
	var outer, inner lockorder.Mutex
	shapes := []struct {
		name string
		use  func(mu *lockorder.Mutex)
	}{
		{"alone", func(mu *lockorder.Mutex) { nest(mu) }},
		{"inside", func(mu *lockorder.Mutex) { nest(&outer, mu) }},
		{"outside", func(mu *lockorder.Mutex) { nest(mu, &inner) }},
		{"between", func(mu *lockorder.Mutex) { nest(&outer, mu, &inner) }},
	}
	for _, shape := range shapes {
		b.Run(shape.name, func(b *testing.B) {
			const locks = 1_000_000
			before := liveHeap()
			for b.Loop() {
				for range locks {
					shape.use(new(lockorder.Mutex))
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/locks, "ns/lock")
			b.ReportMetric(max(0, liveHeap()-before)/1e6, "MB-left")
		})
	}
}

func nest(locks ...*lockorder.Mutex) {
	for _, mu := range locks {
		mu.Lock()
	}
	for _, mu := range locks {
		mu.Unlock()
	}
}

func liveHeap() float64 {
	for range 3 { // cleanups run between collections
		runtime.GC()
	}
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// New locks are all held at once.
func BenchmarkLockManyHeld(b *testing.B) {
	for _, count := range []int{1000, 10_000} {
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			for b.Loop() {
				locks := make([]*lockorder.Mutex, count)
				for i := range locks {
					locks[i] = new(lockorder.Mutex)
				}
				nest(locks...)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*count), "ns/lock")
		})
	}
}

// 5,000 goroutines that each hold a lock wait for one RWMutex, a tenth of them to
// write, while its holder waits for another lock.
func BenchmarkLockQueueOnRWMutex(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		var shared lockorder.RWMutex
		var busy lockorder.Mutex
		var done sync.WaitGroup
		asking := make(chan struct{})
		wait := func(held, wanted sync.Locker) {
			done.Go(func() {
				held.Lock()
				asking <- struct{}{}
				wanted.Lock()
				wanted.Unlock()
				held.Unlock()
			})
			<-asking
			runtime.Gosched()
		}
		busy.Lock()
		wait(&shared, &busy)
		for i := range 5000 {
			if i%10 == 0 {
				wait(new(lockorder.Mutex), &shared)
			} else {
				wait(new(lockorder.Mutex), shared.RLocker())
			}
		}
		busy.Unlock()
		done.Wait()
	}
}

// Transfers lock two of many accounts, lowest first. Nearly every pair is new, so
// this is the cost of learning an order in a large graph. MB-left is what the
// checker keeps.
func BenchmarkLockNewPairs(b *testing.B) {
	accounts := make([]lockorder.Mutex, 100_000)
	before := liveHeap()
	random := rand.New(rand.NewPCG(1, 1))
	for b.Loop() {
		if i, j := random.IntN(len(accounts)), random.IntN(len(accounts)); i != j {
			nest(&accounts[min(i, j)], &accounts[max(i, j)])
		}
	}
	b.ReportMetric((liveHeap()-before)/1e6, "MB-left")
	runtime.KeepAlive(accounts)
}

// What checking adds to each goroutine of a catacomb, and to each Wait.
func BenchmarkLockCatacombHooks(b *testing.B) {
	if hook.Locks == nil {
		b.Skip("checking is off")
	}
	var own, other hook.Group
	b.Run("Join+Leave", func(b *testing.B) {
		for b.Loop() {
			hook.Locks.Join(&own)
			hook.Locks.Leave()
		}
	})
	b.Run("Await+Resume", func(b *testing.B) {
		hook.Locks.Join(&own)
		defer hook.Locks.Leave()
		for b.Loop() {
			hook.Locks.Await(&other)
			hook.Locks.Resume()
		}
	})
}
