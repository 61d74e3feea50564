package rules

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func invertNew() { invert(new(sync.Mutex), new(sync.Mutex)) }

func TestParallel(t *testing.T) {
	reported := make(chan struct{})
	t.Run("innocent", func(t *testing.T) {
		t.Parallel()
		<-reported
	})
	t.Run("guilty", func(t *testing.T) {
		t.Parallel()
		var wg sync.WaitGroup
		wg.Go(func() { wg.Go(invertNew) })
		wg.Wait()
		close(reported)
	})
}

func TestOutsideAnyTest(t *testing.T) {
	done := make(chan struct{})
	time.AfterFunc(0, func() {
		invertNew()
		close(done)
	})
	<-done
}

func TestOneCauseManyTimes(t *testing.T) {
	for range 100 {
		invertNew()
	}
}

func TestOneCauseTwoCycles(t *testing.T) {
	var a, b, c sync.Mutex
	a.Lock()
	b.Lock()
	c.Lock()
	c.Unlock()
	b.Unlock()
	a.Unlock()

	b.Lock()
	c.Lock()
	a.Lock()
	a.Unlock()
	c.Unlock()
	b.Unlock()
}

func TestInBubble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		go invertNew()
		time.Sleep(time.Hour)
	})
}

func TestSecondRLock(t *testing.T) {
	var b bank
	b.RLock()
	b.RLock()
	b.RUnlock()
	b.RUnlock()
}

func TestNeverReleased(t *testing.T) {
	a, b := new(sync.Mutex), new(sync.Mutex)
	nest(a, b)
	b.Lock()
	a.Lock()
}

func BenchmarkInversion(b *testing.B) {
	for b.Loop() {
		invertNew()
	}
}

func FuzzInversion(f *testing.F) {
	f.Add(1)
	f.Fuzz(func(*testing.T, int) { invertNew() })
}
