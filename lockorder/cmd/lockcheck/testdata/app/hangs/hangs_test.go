package hangs

import (
	"os"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

type server struct {
	mu    sync.Mutex
	stats sync.Mutex
	done  chan struct{}
}

func (s *server) loop() {
	s.mu.Lock()
	s.mu.Unlock()
	close(s.done)
}

func (s *server) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	go s.loop()
	<-s.done
}

// keepBusy keeps the process from being all asleep.
func keepBusy() {
	go func() {
		for range time.Tick(10 * time.Millisecond) {
		}
	}()
}

func (s *server) deadlock() {
	var both sync.WaitGroup
	both.Add(2)
	go func() {
		s.stats.Lock()
		both.Done()
		both.Wait()
		s.mu.Lock()
	}()
	s.mu.Lock()
	both.Done()
	both.Wait()
	s.stats.Lock()
}

var global = server{done: make(chan struct{})}

func TestDeadlock(t *testing.T) {
	keepBusy()
	t.Run("sub", func(t *testing.T) { global.deadlock() })
}

func TestRelock(t *testing.T) {
	keepBusy()
	global.mu.Lock()
	global.mu.Lock()
}

var requests = make(chan func())

// TestSharedLoopStarts starts a goroutine that serves later tests too.
func TestSharedLoopStarts(t *testing.T) {
	keepBusy()
	go func() {
		for request := range requests {
			request()
		}
	}()
}

func TestSharedLoopDeadlocks(t *testing.T) {
	global.mu.Lock()
	locked := make(chan bool)
	requests <- func() {
		global.stats.Lock()
		close(locked)
		time.Sleep(200 * time.Millisecond) // so that it closes the cycle
		global.mu.Lock()
	}
	<-locked
	global.stats.Lock()
}

func TestLongDeadlockElsewhere(t *testing.T) {
	go global.deadlock()
	time.Sleep(33 * time.Second)
}

func TestProvedRelock(t *testing.T) {
	keepBusy()
	s := new(server)
	s.mu.Lock()
	s.mu.Lock()
}

func TestProvedDeadlock(t *testing.T) {
	keepBusy()
	new(server).deadlock()
}

func TestSlowHandover(t *testing.T) {
	s := new(server)
	s.mu.Lock()
	time.AfterFunc(2500*time.Millisecond, s.mu.Unlock)
	s.mu.Lock()
}

func TestLogsThenHangs(t *testing.T) {
	t.Log("in the parent")
	t.Run("failed", func(t *testing.T) { t.Error("in a failed subtest") })
	t.Run("hung", func(t *testing.T) {
		t.Log("in the hung subtest")
		<-make(chan bool)
	})
}

func BenchmarkStuck(b *testing.B) {
	keepBusy()
	b.Run("sub", func(*testing.B) { <-make(chan bool) })
}

func TestMain(m *testing.M) {
	hangIf := func(when string) {
		if os.Getenv("HANG") == when {
			keepBusy()
			<-make(chan bool)
		}
	}
	hangIf("before")
	m.Run()
	hangIf("after")
}

func TestStuck(t *testing.T) {
	keepBusy()
	(&server{done: make(chan struct{})}).close()
}

func TestStuckGlobal(t *testing.T) { global.close() }

func TestStuckBareMutex(t *testing.T) {
	keepBusy()
	neighbour, m := new(int32), new(sync.Mutex)
	live = neighbour
	var wg sync.WaitGroup
	wg.Go(m.Lock)
	wg.Wait()
	m.Lock()
}

var live *int32

func TestStuckWithNoLock(t *testing.T) {
	keepBusy()
	var wg sync.WaitGroup
	wg.Add(1)
	wg.Wait()
}

func TestStuckInBubble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := new(server)
		s.mu.Lock()
		go s.loop()
		time.Sleep(time.Second) // the clock waits for the mutex's waiter
	})
}

func TestLeftHoldingALock(t *testing.T) {
	s := new(server)
	go func() {
		s.mu.Lock()
		<-make(chan bool)
	}()
	time.Sleep(20 * time.Millisecond)
}

func TestLeak(t *testing.T) {
	go sendToNobody(make(chan bool))
}

func sendToNobody(c chan bool) { c <- true }

func holdFor(d time.Duration) {
	s := &server{done: make(chan struct{})}
	s.mu.Lock()
	go s.loop()
	time.Sleep(d)
	s.mu.Unlock()
	<-s.done
}

func TestQuietSlowHolder(t *testing.T) { holdFor(1200 * time.Millisecond) }

func TestVerySlowHolder(t *testing.T) { holdFor(33 * time.Second) }

func TestQuietWaitForFinalizer(t *testing.T) {
	runtime.SetFinalizer(new([64]byte), func(*[64]byte) { close(global.done) })
	<-global.done // the first collection may be that of a look
}

func TestQuietWaitForTimer(t *testing.T) {
	s := &server{done: make(chan struct{})}
	time.AfterFunc(700*time.Millisecond, s.loop)
	t.Run("sub", func(t *testing.T) {
		t.Parallel()
		<-s.done
	})
}
