//go:build !lockorder_off

package lockorder_test

import (
	"context"
	"io"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/singleflight"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/lockorder"
	"github.com/sexton/sexton/lockorder/lockordertest"
)

// slowly outlasts the 100 ms of real time after which the checker looks for stuck
// goroutines.
const slowly = 250 * time.Millisecond

func later(f func()) { time.AfterFunc(slowly, f) }

// Each of these is called with mu held, while another goroutine waits for mu. It
// returns with mu held.
var correctWaits = map[string]func(mu *lockorder.Mutex){
	"sleep": func(*lockorder.Mutex) { time.Sleep(slowly) },
	"timer": func(*lockorder.Mutex) { <-time.After(slowly) },
	"ticker": func(*lockorder.Mutex) {
		ticker := time.NewTicker(slowly)
		defer ticker.Stop()
		<-ticker.C
	},
	"select with a done case": func(mu *lockorder.Mutex) {
		events, done := make(chan int), make(chan struct{})
		go func() { nest(mu); close(events) }()
		later(func() { close(done) })
		select {
		case <-events:
		case <-done:
		}
	},
	"select with a deadline": func(*lockorder.Mutex) {
		ctx, cancel := context.WithTimeout(context.Background(), slowly)
		defer cancel()
		select {
		case make(chan int) <- 1:
		case <-ctx.Done():
		}
	},
	"sized buffer whose reader locks": func(mu *lockorder.Mutex) {
		queue := make(chan int, 3)
		go func() { nest(mu); <-queue }()
		for i := range cap(queue) {
			time.Sleep(slowly / 3)
			queue <- i
		}
	},
	"send to a slow reader": func(*lockorder.Mutex) {
		c := make(chan int)
		later(func() { <-c })
		c <- 1
	},
	"reader that locks afterwards": func(mu *lockorder.Mutex) {
		c := make(chan int)
		later(func() { <-c; nest(mu) })
		c <- 1
	},
	"request and reply": func(*lockorder.Mutex) {
		requests := make(chan chan int)
		go func() { reply := <-requests; time.Sleep(slowly); reply <- 1 }()
		reply := make(chan int)
		requests <- reply
		<-reply
	},
	"pool of connections": func(*lockorder.Mutex) {
		pool := make(chan int, 1)
		later(func() { pool <- 1 })
		pool <- <-pool
	},
	"pool of workers": func(*lockorder.Mutex) {
		jobs := make(chan int)
		var workers sync.WaitGroup
		for range 2 {
			workers.Go(func() {
				for range jobs {
					time.Sleep(slowly / 2)
				}
			})
		}
		for i := range 4 {
			jobs <- i
		}
		close(jobs)
		workers.Wait()
	},
	"handed-over lock": func(*lockorder.Mutex) {
		var m lockorder.Mutex
		m.Lock()
		m.Disown()
		later(m.Unlock)
		nest(&m)
	},
	"lock handed over by a goroutine that exits": func(*lockorder.Mutex) {
		var m lockorder.Mutex
		elsewhere(m.Lock)
		later(m.Unlock)
		nest(&m)
	},
	"handed-over read lock": func(*lockorder.Mutex) {
		var rw lockorder.RWMutex
		rw.RLock()
		rw.Disown()
		later(rw.RUnlock)
		nest(&rw)
	},
	"start-up flag": func(mu *lockorder.Mutex) {
		started := make(chan struct{})
		later(func() { close(started); nest(mu) })
		<-started
	},
	"singleflight": func(*lockorder.Mutex) {
		var flight singleflight.Group
		call := func() (any, error) { time.Sleep(slowly); return nil, nil }
		flight.DoChan("key", call)
		_, _, _ = flight.Do("key", call)
	},
	"Once": func(*lockorder.Mutex) {
		var once sync.Once
		inside := make(chan struct{})
		go once.Do(func() { close(inside); time.Sleep(slowly) })
		<-inside
		once.Do(func() {})
	},
	"Cond on the lock": func(mu *lockorder.Mutex) {
		c, ready := sync.NewCond(mu), false
		later(func() { under(mu, func() { ready = true; c.Signal() }) })
		for !ready {
			c.Wait()
		}
	},
	"Cond on an inner lock": func(*lockorder.Mutex) {
		c, ready := sync.NewCond(new(lockorder.Mutex)), false
		later(func() { under(c.L, func() { ready = true; c.Broadcast() }) })
		under(c.L, func() {
			for !ready {
				c.Wait()
			}
		})
	},
	"errgroup whose workers share a lock": func(*lockorder.Mutex) {
		var results lockorder.Mutex
		var group errgroup.Group
		for range 2 {
			group.Go(func() error { under(&results, func() { time.Sleep(slowly / 2) }); return nil })
		}
		_ = group.Wait()
	},
	"semaphore": func(*lockorder.Mutex) {
		slot, taken := slots{lockorder.NewSemaphore("calls", 1), 1}, make(chan struct{})
		go under(slot, func() { close(taken); time.Sleep(slowly) })
		<-taken
		nest(slot)
	},
	"pipe": func(*lockorder.Mutex) {
		r, w := io.Pipe()
		later(func() { _ = w.Close() })
		_, _ = io.ReadAll(r)
	},
	"catacomb that needs no lock to stop": func(*lockorder.Mutex) {
		_ = asWorker(catacomb.WithCrashOnPanic(context.Background(), true), "slow", func() { time.Sleep(slowly) })
	},
	"chain of goroutines": func(*lockorder.Mutex) {
		in := make(chan int)
		first := in
		for range 10 {
			from, to := in, make(chan int)
			go func() { to <- <-from }()
			in = to
		}
		later(func() { first <- 1 })
		<-in
	},
}

func TestCorrectProgramsThatWaitUnderALockAreQuiet(t *testing.T) {
	lockordertest.Check(t)
	var all sync.WaitGroup
	for _, wait := range correctWaits {
		all.Go(func() {
			mu := new(lockorder.Mutex)
			mu.Lock()
			all.Go(func() { nest(mu) })
			wait(mu)
			mu.Unlock()
		})
	}
	all.Wait()
}
