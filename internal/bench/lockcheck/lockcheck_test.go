// Package lockcheck measures sync's mutexes, to be run once by go test and once
// by lockcheck test. It is apart from the other benchmarks, so that lockcheck has
// little to compile.
//
//nolint:staticcheck // an empty critical section is what is measured
package lockcheck

import (
	"runtime"
	"sync"
	"testing"

	deadlock "github.com/sasha-s/go-deadlock"
)

// Each loop is written out for each type, or sync's methods would not be inlined.

type (
	object struct {
		mu   sync.Mutex
		rw   sync.RWMutex
		next *object //nolint:unused // real objects have pointers
	}
	deadlockObject struct {
		mu   deadlock.Mutex
		rw   deadlock.RWMutex
		next *deadlockObject //nolint:unused // as above
	}
)

var (
	sink         *object
	deadlockSink *deadlockObject
)

func BenchmarkLockUnlock(b *testing.B) {
	b.Run("sync", func(b *testing.B) {
		o := new(object)
		for range b.N {
			o.mu.Lock()
			o.mu.Unlock()
		}
	})
	b.Run("go-deadlock", func(b *testing.B) {
		o := new(deadlockObject)
		for range b.N {
			o.mu.Lock()
			o.mu.Unlock()
		}
	})
}

func BenchmarkThroughLocker(b *testing.B) {
	b.Run("sync", func(b *testing.B) {
		cond := sync.NewCond(new(sync.Mutex))
		for range b.N {
			cond.L.Lock()
			cond.L.Unlock()
		}
	})
	b.Run("go-deadlock", func(b *testing.B) {
		cond := sync.NewCond(new(deadlock.Mutex))
		for range b.N {
			cond.L.Lock()
			cond.L.Unlock()
		}
	})
}

func BenchmarkNested(b *testing.B) {
	b.Run("sync", func(b *testing.B) {
		o := new(object)
		for range b.N {
			o.rw.RLock()
			o.mu.Lock()
			o.mu.Unlock()
			o.rw.RUnlock()
		}
	})
	b.Run("go-deadlock", func(b *testing.B) {
		o := new(deadlockObject)
		for range b.N {
			o.rw.RLock()
			o.mu.Lock()
			o.mu.Unlock()
			o.rw.RUnlock()
		}
	})
}

func BenchmarkContended(b *testing.B) {
	b.Run("sync", func(b *testing.B) {
		o := new(object)
		b.SetParallelism(8)
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				o.mu.Lock()
				o.mu.Unlock()
			}
		})
	})
	b.Run("go-deadlock", func(b *testing.B) {
		o := new(deadlockObject)
		b.SetParallelism(8)
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				o.mu.Lock()
				o.mu.Unlock()
			}
		})
	})
}

func lockNew() {
	sink = new(object)
	sink.mu.Lock()
	sink.mu.Unlock()
}

func BenchmarkAllocateAndLock(b *testing.B) {
	b.Run("sync", func(b *testing.B) {
		for range b.N {
			lockNew()
		}
	})
	b.Run("go-deadlock", func(b *testing.B) {
		for range b.N {
			deadlockSink = new(deadlockObject)
			deadlockSink.mu.Lock()
			deadlockSink.mu.Unlock()
		}
	})
}

// BenchmarkMillionLocks reports what is left of them after one collection.
func BenchmarkMillionLocks(b *testing.B) {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / 1e6
	}
	before := heap()
	for range b.N * 1_000_000 {
		lockNew()
	}
	b.ReportMetric(heap()-before, "MB-left")
}
