package lockcheck

import (
	"runtime"
	"sync/atomic"
)

// Times are in nanoseconds.
const (
	hangLimit = 1e9 // after which a relock or a cycle of waits is reported

	// A look for stuck goroutines costs a collection. One is due when a goroutine
	// has been blocked for this long, and again each time that doubles.
	mutexPatience = 100e6
	testPatience  = 400e6

	// hangGrace is how long a test has to end, once one of its goroutines has hung.
	hangGrace = 500e6
)

func longWaitLimit() int64 { return 30e9 }

// A waitTimer is a deadline for the watchdog to find.
type waitTimer struct {
	deadline atomic.Int64

	// abortAt, unless zero, is when the wait ends its test binary. It has been
	// reported as unproved, and not ignored.
	abortAt int64
}

func (t *waitTimer) start(_ *request, nanos int64) {
	raceDisable()
	t.deadline.Store(runtime.LockcheckNanotime() + nanos)
	raceEnable()
}

func (t *waitTimer) stop() bool {
	raceDisable()
	defer raceEnable()
	return t.deadline.Swap(0) != 0
}

// claim stops the timer if it is due, and reports whether it did.
func (t *waitTimer) claim(now int64) bool {
	raceDisable()
	defer raceEnable()
	deadline := t.deadline.Load()
	return deadline != 0 && deadline <= now && t.deadline.CompareAndSwap(deadline, 0)
}

var watchdog struct {
	mu     RealMutex       // held during a look; only ever tried, as its waiter would seem asleep
	marked bool            // the runtime has goroutines marked
	dump   map[int64]Trace // see sharedDump
	last   int64           // when the watchdog's last look began
	next   int64           // before which it makes none
}

// tick runs on the watchdog.
func tick() {
	now := runtime.LockcheckNanotime()
	var expired []*request
	var waitingTest *Scope
	leftHanging := false // by a test that has ended
	look := runtime.LockcheckDying()
	runtime.LockcheckGoroutines(now, func(s runtime.LockcheckStatus) {
		if g := (*goroutine)(s.Record); g != nil {
			switch r := g.blockedOn(); {
			case r == nil:
			case r.timer.claim(now):
				expired = append(expired, r)
			case r.timer.abortAt != 0 && r.scope.ended():
				leftHanging = true
			case r.timer.abortAt != 0 && now >= r.timer.abortAt:
				r.scope.abort()
			}
		}
		patience := int64(testPatience)
		if s.OnMutex {
			patience = mutexPatience
		}
		if s.Blocked && (s.OnMutex || s.Own) {
			atLastLook := max(s.Waited-(now-watchdog.last), 0)
			look = look || s.Waited >= max(patience, 2*atLastLook) || s.Waited-atLastLook >= 10e9
		}
		if s.Own && s.OnMutex && s.Waited >= hangLimit {
			waitingTest = (*Scope)(s.Test)
		}
	})
	if len(expired) > 0 || look && now >= watchdog.next {
		lockLook()
		if look && now >= watchdog.next {
			findStuck(hasSetting("leaks"))
			// However large the heap, looking takes a tenth of the time at most.
			watchdog.last, watchdog.next = now, now+10*(runtime.LockcheckNanotime()-now)
		}
		for _, r := range expired {
			r.expire()
		}
		watchdog.dump = nil
		unlockLook()
	}
	switch {
	case tests.abortAt != 0 && !tests.hung.ended() && (now >= tests.abortAt || runtime.LockcheckDying()):
		tests.hung.abort()
	case waitingTest != nil && (tests.abortAt != 0 || leftHanging): // behind what an earlier test left hanging
		waitingTest.abort()
	}
	if runtime.LockcheckDying() && reports.count > 0 {
		exit()
	}
}

// lookAtEnd looks for stuck goroutines as a test ends, or with nil the process,
// if one of its goroutines is blocked that would be reported.
func lookAtEnd(test *Scope) {
	leaks, self := hasSetting("leaks"), runtime.LockcheckID()
	// One that has just been started may need a moment to block.
	for tries := 0; tries < 5; tries++ {
		blocked, busy := false, false
		runtime.LockcheckGoroutines(0, func(s runtime.LockcheckStatus) {
			if s.ID != self && (*Scope)(s.Test).within(test) {
				g := (*goroutine)(s.Record)
				blocked = blocked || s.Blocked && (leaks || s.OnMutex || g != nil && g.holding())
				busy = busy || s.Runnable && leaks
			}
		})
		if busy && tries < 4 {
			runtime.LockcheckSleep(100e3 << tries)
			continue
		}
		if blocked {
			lockLook()
			findStuck(hasSetting("leaks"))
			unlockLook()
		}
		return
	}
}

func lockLook() {
	raceDisable()
	for !watchdog.mu.TryLock() {
		runtime.LockcheckSleep(1e6)
	}
	raceEnable()
}

func markLeaked() bool {
	if !watchdog.marked {
		runtime.LockcheckMarkLeaked()
		watchdog.marked = true
	}
	return true
}

// sharedDump stops the world once for all the reports of a tick.
func sharedDump() map[int64]Trace {
	if !runtime.LockcheckOnWatchdog() {
		return Dump()
	}
	if watchdog.dump == nil {
		watchdog.dump = Dump()
	}
	return watchdog.dump
}

func unlockLook() {
	if watchdog.marked {
		runtime.LockcheckUnmark()
		watchdog.marked = false
	}
	raceDisable()
	watchdog.mu.Unlock()
	raceEnable()
}
