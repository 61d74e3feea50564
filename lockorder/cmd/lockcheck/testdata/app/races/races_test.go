package races

import (
	"sync"
	"testing"
	"time"
)

type pair struct{ outer, inner sync.Mutex }

func (p *pair) use() {
	p.outer.Lock()
	p.inner.Lock()
	p.inner.Unlock()
	p.outer.Unlock()
}

// The two goroutines share nothing but the checker's state.
func TestRace(t *testing.T) {
	shared := 0
	go func() {
		shared++
		new(pair).use()
	}()
	time.Sleep(50 * time.Millisecond)
	new(pair).use()
	shared++
}

func TestNoRace(t *testing.T) {
	var p pair
	var wg sync.WaitGroup
	shared := 0
	for range 8 {
		wg.Go(func() {
			for range 500 {
				new(pair).use()
				p.outer.Lock()
				shared++
				p.outer.Unlock()
			}
		})
	}
	wg.Wait()
}
