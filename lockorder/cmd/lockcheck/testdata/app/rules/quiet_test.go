package rules

import (
	"reflect"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"unsafe"
)

func TestQuietLayout(t *testing.T) {
	var m, zero sync.Mutex
	var rw, zeroRW sync.RWMutex
	nest(&m, &rw)
	if unsafe.Sizeof(m) != 8 || unsafe.Alignof(m) != 4 || unsafe.Sizeof(rw) != 24 || unsafe.Alignof(rw) != 4 {
		t.Error("a mutex has changed shape")
	}
	if m != zero || rw != zeroRW || !reflect.DeepEqual(&m, &zero) || !reflect.DeepEqual(&rw, &zeroRW) {
		t.Error("a mutex that has been used differs from a new one")
	}
	if reflect.TypeOf(&m).NumMethod() != 3 || reflect.TypeOf(&rw).NumMethod() != 7 {
		t.Error("a mutex has other methods")
	}
}

func TestQuietUnlockedByAnother(t *testing.T) {
	var a, b sync.Mutex
	nest(&b, &a)
	a.Lock()
	release, released := make(chan bool), make(chan bool)
	go func() {
		<-release
		a.Unlock()
		close(released)
	}()
	b.Lock()
	b.Unlock()
	close(release)
	<-released
}

func TestQuietRelockAsSignal(t *testing.T) {
	var m sync.Mutex
	m.Lock()
	time.AfterFunc(200*time.Millisecond, m.Unlock)
	m.Lock()
	m.Unlock()
}

func TestQuietZeroedWhileLocked(t *testing.T) {
	a, other := new(account), new(sync.Mutex)
	a.mu.Lock()
	*a = account{}
	a.mu.Lock()
	a.mu.Unlock()
	nest(other, &a.mu)
}

func TestQuietReusedAddresses(t *testing.T) {
	type pair struct {
		a, b sync.Mutex
		_    *int
	}
	seen, reused := map[uintptr]int{}, 0
	var kept []*pair // so that spans are swept, and not only freed
	for round := range 6 {
		for i := range 2000 {
			p := new(pair)
			address := uintptr(unsafe.Pointer(p))
			if was, ok := seen[address]; ok && was != round%2 {
				reused++
			}
			if seen[address] = round % 2; round%2 == 0 {
				nest(&p.a, &p.b)
			} else {
				nest(&p.b, &p.a)
			}
			if round > 2 && i%100 == 0 {
				kept = append(kept, p)
			}
		}
		runtime.GC()
	}
	if runtime.KeepAlive(kept); reused == 0 {
		t.Error("no address was reused")
	}
}

func TestQuietSurvivorsKeepTheirState(t *testing.T) {
	var m sync.RWMutex
	m.RLock()
	runtime.GC()
	m.RUnlock()
	m.RLock()
	m.RUnlock()
}

func TestQuietHeldAcrossWaitsAndExit(t *testing.T) {
	var m, inner sync.Mutex
	cond, c := sync.NewCond(&inner), make(chan bool)
	go func() {
		m.Lock()
		c <- true
	}()
	<-c
	m.Unlock()

	m.Lock()
	inner.Lock()
	go func() {
		inner.Lock()
		cond.Signal()
		inner.Unlock()
	}()
	cond.Wait()
	inner.Unlock()
	m.Unlock()
}

func TestQuietWorkerLockedBeforeTheHold(t *testing.T) {
	var a, b sync.Mutex
	nest(&b, &a)
	var wg sync.WaitGroup
	locked, finish := make(chan bool), make(chan bool)
	wg.Go(func() {
		b.Lock()
		b.Unlock()
		close(locked)
		<-finish
	})
	<-locked
	a.Lock()
	close(finish)
	wg.Wait()
	a.Unlock()
}

var sink *account

func TestQuietAllocsPerRun(t *testing.T) {
	allocs := testing.AllocsPerRun(100, func() {
		sink = new(account)
		sink.mu.Lock()
		sink.mu.Unlock()
	})
	if allocs != 1 {
		t.Errorf("%v allocations", allocs)
	}
}

func TestQuietReadEndedInAllocsPerRun(t *testing.T) {
	for _, own := range []bool{true, false} {
		var rw sync.RWMutex
		rw.RLock()
		held := true
		measure := func() {
			testing.AllocsPerRun(1, func() {
				if held {
					rw.RUnlock()
					held = false
				}
			})
		}
		if own {
			measure()
		} else {
			var wg sync.WaitGroup
			wg.Go(measure)
			wg.Wait()
		}
		rw.RLock()
		rw.RUnlock()
	}
}

func TestQuietNoGoroutineShows(t *testing.T) {
	time.Sleep(120 * time.Millisecond)
	if n := runtime.NumGoroutine(); n != 2 {
		t.Errorf("%d goroutines", n)
	}
}

func TestQuietContendedInBubble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		var m sync.RWMutex
		var wg sync.WaitGroup
		for range 8 {
			wg.Go(func() {
				for range 1000 {
					m.Lock()
					runtime.Gosched()
					m.Unlock()
					m.RLock()
					m.RUnlock()
				}
			})
		}
		wg.Wait()
		if time.Since(start) != 0 {
			t.Error("the clock moved")
		}
	})
}

func TestQuietShortLivedLocksAreForgotten(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	for uses := 1; uses <= 2; uses++ {
		before := heap()
		for range 1_000_000 {
			sink = new(account)
			for range uses {
				sink.mu.Lock()
				sink.mu.Unlock()
			}
		}
		left := heap() - before
		if t.Logf("%d bytes left", left); left > 10e6 {
			t.Fail()
		}
	}
}

func TestQuietGateFromItsFirstUse(t *testing.T) {
	gate, a, b := new(account), new(bank), new(lazy)
	for i := range 2 {
		gate.mu.Lock()
		if i == 0 {
			nest(a, &b.mu)
		} else {
			nest(&b.mu, a)
		}
		gate.mu.Unlock()
	}
}

// A mutex that meets a second goroutine at its first use must keep one identity.
func TestQuietContendedFirstUse(t *testing.T) {
	accounts, outer := make([]account, 200_000), new(bank)
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for i := range accounts {
				accounts[i].mu.Lock()
				accounts[i].mu.Unlock()
			}
			outer.Lock() // a hold that was never freed would make an order
			outer.Unlock()
		})
	}
	wg.Wait()
	nest(outer, &accounts[0].mu)
}
