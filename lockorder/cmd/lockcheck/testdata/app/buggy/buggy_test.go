// Each of these tests can hang, and nearly always passes.
package buggy

import (
	"sync"
	"testing"
	"time"
)

// settle is how a test usually lets its goroutines catch up.
func settle() { time.Sleep(5 * time.Millisecond) }

type flusher struct {
	mu         sync.Mutex
	work       chan int
	stop, done chan struct{}
	total      int
}

func (f *flusher) loop() {
	defer close(f.done)
	for {
		select {
		case n := <-f.work:
			f.mu.Lock()
			f.total += n
			f.mu.Unlock()
		case <-f.stop:
			return
		}
	}
}

func (f *flusher) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	close(f.stop)
	<-f.done
}

func TestCloseWaitsForLoop(t *testing.T) {
	f := &flusher{work: make(chan int), stop: make(chan struct{}), done: make(chan struct{})}
	go f.loop()
	f.work <- 1
	settle()
	f.Close()
}

func TestSendUnderLock(t *testing.T) {
	var mu sync.Mutex
	events := make(chan int)
	go func() {
		for range events {
			mu.Lock()
			mu.Unlock()
		}
	}()
	for i := range 3 {
		mu.Lock()
		events <- i
		mu.Unlock()
		settle()
	}
	close(events)
}

func TestOnce(t *testing.T) {
	var mu sync.Mutex
	var once sync.Once
	load := func() {
		mu.Lock()
		mu.Unlock()
	}
	go once.Do(load)
	settle()
	mu.Lock()
	once.Do(load)
	mu.Unlock()
}

func TestCond(t *testing.T) {
	var outer, inner sync.Mutex
	cond := sync.NewCond(&inner)
	ready := false
	go func() {
		outer.Lock()
		outer.Unlock()
		time.Sleep(10 * time.Millisecond)
		inner.Lock()
		ready = true
		inner.Unlock()
		cond.Signal()
	}()
	settle()
	outer.Lock()
	inner.Lock()
	for !ready {
		cond.Wait()
	}
	inner.Unlock()
	outer.Unlock()
}

func TestWaitGroup(t *testing.T) {
	var mu sync.Mutex
	var wg sync.WaitGroup
	wg.Go(func() {
		mu.Lock()
		mu.Unlock()
	})
	settle()
	mu.Lock()
	wg.Wait()
	mu.Unlock()
}

// No lock is involved, so only the random delays can find this.
func TestMissedSignal(t *testing.T) {
	wake := make(chan bool)
	go func() {
		time.Sleep(100 * time.Microsecond)
		select {
		case wake <- true:
		default:
		}
	}()
	<-wake
}
