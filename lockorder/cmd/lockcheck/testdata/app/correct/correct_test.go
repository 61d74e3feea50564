// Each of these tests waits under a lock, and none can hang.
package correct

import (
	"context"
	"io"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"
)

func with(l sync.Locker, f func()) {
	l.Lock()
	defer l.Unlock()
	f()
}

func touch(l sync.Locker) { with(l, func() {}) }

func together(n int, f func(int)) {
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { f(i) })
	}
	wg.Wait()
}

func TestSelectWithDone(t *testing.T) {
	var mu sync.Mutex
	events, done := make(chan int), make(chan struct{})
	go func() {
		<-events
		close(done)
		touch(&mu)
	}()
	for i := range 3 {
		with(&mu, func() {
			select {
			case events <- i:
			case <-done:
			}
		})
	}
}

func TestSelectWithDefault(t *testing.T) {
	var mu sync.Mutex
	wake := make(chan bool, 1)
	go func() {
		for range wake {
			touch(&mu)
		}
	}()
	for range 5 {
		with(&mu, func() {
			select {
			case wake <- true:
			default:
			}
		})
	}
	close(wake)
}

func TestSelectWithTimeout(t *testing.T) {
	var mu sync.Mutex
	done := make(chan struct{})
	with(&mu, func() {
		go func() {
			touch(&mu)
			close(done)
		}()
		select {
		case <-done:
		case <-time.After(150 * time.Millisecond):
		}
	})
	<-done
}

func TestContextDeadline(t *testing.T) {
	var mu sync.Mutex
	ctx, cancel := context.WithTimeout(t.Context(), 150*time.Millisecond)
	defer cancel()
	with(&mu, func() {
		go with(&mu, cancel)
		<-ctx.Done()
	})
}

func TestSizedBuffer(t *testing.T) {
	var mu sync.Mutex
	results := make(chan int, 4)
	go together(4, func(i int) { with(&mu, func() { results <- i }) })
	for range 4 {
		<-results
		touch(&mu)
	}
}

func TestPoolOfConnections(t *testing.T) {
	var mu sync.Mutex
	pool := make(chan int, 2)
	pool <- 1
	pool <- 2
	together(5, func(int) {
		var conn int
		with(&mu, func() { conn = <-pool })
		pool <- conn
		touch(&mu)
	})
}

func TestPoolOfWorkers(t *testing.T) {
	var submit, stats sync.Mutex
	jobs := make(chan int)
	go func() {
		together(3, func(i int) { with(&submit, func() { jobs <- i }) })
		close(jobs)
	}()
	together(2, func(int) {
		for range jobs {
			touch(&stats)
		}
	})
}

func TestHandedOverLock(t *testing.T) {
	var mu sync.Mutex
	for range 3 {
		mu.Lock()
		done := make(chan bool)
		go func() {
			mu.Unlock()
			touch(&mu)
			close(done)
		}()
		<-done
	}
}

func TestHandedOverReadLock(t *testing.T) {
	var mu sync.RWMutex
	done := make(chan bool)
	mu.RLock()
	go func() {
		mu.RUnlock()
		touch(&mu)
		close(done)
	}()
	<-done
}

func TestMutexAsSignal(t *testing.T) {
	var mu sync.Mutex
	mu.Lock()
	go mu.Unlock()
	touch(&mu)
}

func TestStartUpFlag(t *testing.T) {
	var mu sync.Mutex
	started, done := make(chan bool), make(chan bool)
	with(&mu, func() {
		go func() {
			close(started)
			touch(&mu)
			close(done)
		}()
		<-started
	})
	<-done
}

func TestLockedOnlyBeforeReady(t *testing.T) {
	var mu sync.Mutex
	ready, stop, done := make(chan bool), make(chan bool), make(chan bool)
	go func() {
		touch(&mu)
		close(ready)
		<-stop
		close(done)
	}()
	<-ready
	with(&mu, func() {
		close(stop)
		<-done
	})
}

func TestWaitOnlyOnceFinished(t *testing.T) {
	var mu sync.Mutex
	finished, done := false, make(chan bool)
	go func() {
		with(&mu, func() { finished = true })
		close(done)
	}()
	for waited := false; !waited; time.Sleep(time.Millisecond) {
		with(&mu, func() {
			if waited = finished; waited {
				<-done
			}
		})
	}
}

func TestSingleflight(t *testing.T) {
	var group singleflight.Group
	var cache sync.Mutex
	var callers [4]sync.Mutex
	together(4, func(i int) {
		with(&callers[i], func() {
			group.Do("key", func() (any, error) { touch(&cache); return nil, nil })
		})
	})
}

func TestCondQueue(t *testing.T) {
	cond, items := sync.NewCond(new(sync.Mutex)), 0
	together(6, func(i int) {
		with(cond.L, func() {
			for i%2 == 0 && items == 0 {
				cond.Wait()
			}
			items += i%2*2 - 1
		})
		cond.Broadcast()
	})
}

func TestCondUnderConsumersLock(t *testing.T) {
	var consumers sync.Mutex
	cond, items := sync.NewCond(new(sync.Mutex)), 0
	go together(3, func(int) { with(cond.L, func() { items++; cond.Signal() }) })
	together(3, func(int) {
		with(&consumers, func() {
			with(cond.L, func() {
				for items == 0 {
					cond.Wait()
				}
				items--
			})
		})
	})
}

func TestOnceUnderLock(t *testing.T) {
	var mu, config sync.Mutex
	var once sync.Once
	together(4, func(i int) {
		load := func() { once.Do(func() { touch(&config) }) }
		if i%2 == 0 {
			with(&mu, load)
		} else {
			load()
			touch(&mu)
		}
	})
}

func TestFanOutUnderLock(t *testing.T) {
	var mu, results sync.Mutex
	together(2, func(int) {
		with(&mu, func() {
			var g errgroup.Group
			for range 3 {
				g.Go(func() error { touch(&results); return nil })
			}
			g.Wait()
		})
	})
}

func TestReadersWaitForReaders(t *testing.T) {
	var mu sync.RWMutex
	touch(&mu)
	with(mu.RLocker(), func() {
		done := make(chan bool)
		go with(mu.RLocker(), func() { close(done) })
		<-done
	})
}

func TestRequestAndReply(t *testing.T) {
	var mu sync.Mutex
	requests, replies := make(chan int), make(chan int)
	go func() {
		for n := range requests {
			replies <- n
		}
	}()
	together(4, func(i int) {
		with(&mu, func() {
			requests <- i
			<-replies
		})
	})
	close(requests)
}

func TestLoopOnlyTries(t *testing.T) {
	var mu sync.Mutex
	var stop atomic.Bool
	done := make(chan bool)
	go func() {
		defer close(done)
		for !stop.Load() {
			if mu.TryLock() {
				mu.Unlock()
			}
		}
	}()
	with(&mu, func() {
		stop.Store(true)
		<-done
	})
}

func TestSemaphoreUnderLock(t *testing.T) {
	var mu sync.Mutex
	slots := semaphore.NewWeighted(1)
	together(4, func(int) {
		with(&mu, func() { slots.Acquire(context.Background(), 1) })
		slots.Release(1)
	})
}

func TestPipeUnderLock(t *testing.T) {
	var mu sync.Mutex
	r, w := io.Pipe()
	go func() {
		together(3, func(int) { with(&mu, func() { w.Write([]byte("x")) }) })
		with(&mu, func() { w.Close() })
	}()
	io.ReadAll(r)
}

func TestSleepUnderLockInBubble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		start := time.Now()
		with(&mu, func() { together(3, func(int) { time.Sleep(time.Second) }) })
		if took := time.Since(start); took != time.Second {
			t.Errorf("took %v", took)
		}
	})
}
