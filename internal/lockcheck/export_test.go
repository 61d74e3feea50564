package lockcheck

import (
	"sync"
	"testing"
	"time"
)

// UseCommandRules applies the rules for unchanged code until the test ends.
func UseCommandRules(t *testing.T, hangAfter time.Duration) {
	inferHandoffs, hangLimit = true, int64(hangAfter)
	wasFast := useRecent
	useRecent = false
	for i := range recent {
		recent[i].Store(nil)
	}
	t.Cleanup(func() {
		// The timers of the test's waits read these.
		for running := true; running; {
			running = false
			for _, trace := range Dump() {
				running = running || contains(string(trace), "created by time.goFunc")
			}
		}
		inferHandoffs, hangLimit, useRecent = false, 0, wasFast
	})
}

// EndTest does what the command does as a test ends.
func EndTest() { commitOrders(scopeOf(nil)) }

// Unproved reports whether r is of a wait that another goroutine may yet end.
func (r *Report) Unproved() bool { return r.unproved != nil && !r.Hangs }

// FanningOut reports whether goroutines are remembering what they take.
func FanningOut() bool { return fanningOut() }

// A WaitGroup is hooked as the command hooks sync's.
type WaitGroup struct {
	real  sync.WaitGroup
	state waitGroupState
}

func (w *WaitGroup) Go(f func()) {
	beginFanOut()
	w.real.Go(func() {
		if f(); fanningOut() {
			w.state.done()
		}
	})
}

func (w *WaitGroup) Wait() {
	beginFanOut()
	if w.real.Wait(); fanningOut() {
		w.state.waited()
	}
}
