package lockcheck

import "runtime"

// A cycle is found among goroutines that have said they are about to wait. This
// file makes sure that none of them is about to get its lock after all.

// unchanged reports whether each waiter is still in the wait that was copied, with
// the same holds. The copies were taken one by one; if so, they were all true at
// once.
//
//go:norace
func unchanged(cycle []waiter) bool {
	for _, w := range cycle {
		if len(w.record.heldLocks()) != len(w.held) || load(&w.record.waitSeq) != w.waitSeq {
			return false
		}
	}
	return true
}

// confirm returns a dump once it is sure that the cycle's waiters are stuck, or
// nil if the cycle changes or it has yielded so many times. If g is a reader it
// keeps trying its lock, and may acquire it.
//
//go:norace
func (g *goroutine) confirm(cycle []waiter, reader *RealRWMutex, yields int) (traces map[int64]Trace, acquired bool) {
	for i := range cycle {
		cycle[i].failedTries = load(&cycle[i].record.failedTries)
	}
	traces = Dump()
	awake, asleep := readersAwake(cycle, traces), acquirersAsleep(cycle, traces)
	for ; yields > 0 && unchanged(cycle); yields-- {
		for len(awake) > 0 && awake[0].failedSince() {
			awake = awake[1:]
		}
		if asleep && len(awake) == 0 {
			return traces, false
		}
		if g.tryRead(reader) {
			return nil, true
		}
		runtime.Gosched()
	}
	return nil, false
}

// tryRead tries the lock that g is queued to read, if there is one, and counts a
// failure for others to see.
//
//go:norace
func (g *goroutine) tryRead(reader *RealRWMutex) bool {
	if reader == nil {
		return false
	}
	if reader.TryRLock() {
		return true
	}
	raceDisable()
	g.failedTries.Add(1)
	raceEnable()
	return false
}

// failedSince reports whether w has tried its lock in vain since the cycle was
// copied. The writer that kept it out is then waiting for the cycle too. That
// is all there is to know of a reader that is itself looking for a cycle, and so
// is not asleep. One count is not enough, as its try may have come before.
func (w *waiter) failedSince() bool { return load(&w.record.failedTries)-w.failedTries >= 2 }

// readersAwake returns the readers that the cycle has behind a writer, and that
// may not really be there. Being queued does not prove it: the last writer may
// have let them in a moment ago.
func readersAwake(cycle []waiter, traces map[int64]Trace) (awake []*waiter) {
	waking := false
	for _, trace := range traces {
		waking = waking || trace.calls("\nsync.(*RWMutex).Unlock")
	}
	for i := 1; i < len(cycle); i++ {
		if w := &cycle[i]; w.Behind(&cycle[(i+1)%len(cycle)].Waiter) && (waking || !traces[w.id].inState("sync.RWMutex.RLock")) {
			awake = append(awake, w)
		}
	}
	return awake
}

const beginAcquireName = "goroutine).beginAcquire" // pinned by a test

// acquirersAsleep reports whether those that the cycle has waiting for a semaphore
// are asleep there, or about to be. One whose context has ended stays queued
// until it next runs.
func acquirersAsleep(cycle []waiter, traces map[int64]Trace) bool {
	for _, w := range cycle[1:] {
		trace := traces[w.id]
		if w.Wants.Size != 0 && !trace.inState("select") && !trace.calls(beginAcquireName) {
			return false
		}
	}
	return true
}
