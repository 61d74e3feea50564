package runtime

import "internal/runtime/atomic"

// The watchdog is a goroutine that sysmon wakes, as it does the one that forces
// collections. Being the runtime's own, it is in no bubble, stack dump or count
// of goroutines. Having no timer, it leaves the runtime able to see that all
// goroutines are asleep.
var lockcheckWatchdog struct {
	lock mutex
	g    *g
	idle atomic.Bool
	next int64 // when sysmon is to wake it

	lastLook atomic.Uint32
}

// LockcheckTickPeriod is the time between the watchdog's ticks, in nanoseconds.
const LockcheckTickPeriod = 50e6

// The values of lastLook. Before the runtime ends a program whose goroutines are
// all asleep, the watchdog has a tick in which to say why they are.
const (
	lockcheckLookUnneeded = iota
	lockcheckLookWanted
	lockcheckLookDone
)

// LockcheckStartWatchdog has LockcheckHooks.Tick called from now on.
func LockcheckStartWatchdog() {
	if haveSysmon {
		lockcheckWatchdog.next = 1
		go lockcheckWatch()
	}
}

func lockcheckWatch() {
	w := &lockcheckWatchdog
	w.g = getg()
	for {
		lock(&w.lock)
		w.idle.Store(true)
		goparkunlock(&w.lock, waitReasonForceGCIdle, traceBlockSystemGoroutine, 1)
		last := LockcheckDying()
		LockcheckHooks.Tick()
		if last {
			w.lastLook.Store(lockcheckLookDone)
		}
	}
}

// LockcheckOnWatchdog reports whether the watchdog is the caller.
func LockcheckOnWatchdog() bool { return getg() == lockcheckWatchdog.g }

// lockcheckWake is called by sysmon.
func lockcheckWake(now int64) {
	w := &lockcheckWatchdog
	if !w.idle.Load() || now < w.next {
		return
	}
	lock(&w.lock)
	w.idle.Store(false)
	w.next = now + LockcheckTickPeriod
	var list gList
	list.push(w.g)
	injectglist(&list)
	unlock(&w.lock)
}

// lockcheckWantsLastLook is called when all goroutines are asleep.
func lockcheckWantsLastLook() bool {
	w := &lockcheckWatchdog
	w.lastLook.CompareAndSwap(lockcheckLookUnneeded, lockcheckLookWanted)
	return w.next != 0 && w.lastLook.Load() == lockcheckLookWanted
}

// LockcheckDying reports whether the runtime is waiting to end the program.
func LockcheckDying() bool { return lockcheckWatchdog.lastLook.Load() == lockcheckLookWanted }

// A LockcheckStatus says what a goroutine was doing a moment ago.
type LockcheckStatus struct {
	*LockcheckG
	ID       int64
	Runnable bool
	Blocked  bool // on a channel or on package sync, so only another goroutine can wake it
	OnMutex  bool
	Waited   int64 // for how long the watchdog has seen it blocked
}

// LockcheckGoroutines calls f for each of the user's goroutines, as they run.
// Only the watchdog may pass the time.
func LockcheckGoroutines(now int64, f func(LockcheckStatus)) {
	all, count := atomicAllG()
	for i := range count {
		gp := atomicAllGIndex(all, i)
		status, l := readgstatus(gp)&^_Gscan, &gp.lockcheck
		if status == _Gdead || status == _Gdeadextra || !l.user && l.Record == nil {
			continue
		}
		s := LockcheckStatus{LockcheckG: l, ID: int64(gp.goid), Runnable: status == _Grunnable || status == _Grunning}
		if s.Blocked = lockcheckBlocked(gp); s.Blocked {
			s.OnMutex = gp.waitreason.isMutexWait()
			if parks := l.parks; now != 0 && l.seenParks != parks {
				l.seenParks, l.seenAt = parks, now
			}
			s.Waited = max(now-l.seenAt, 0)
		}
		f(s)
	}
}

// lockcheckBlocked reports whether only another goroutine can wake gp. A bubble's
// clock needs one to move it.
func lockcheckBlocked(gp *g) bool {
	if status := readgstatus(gp) &^ _Gscan; status != _Gwaiting && status != _Gleaked {
		return false
	}
	reason := gp.waitreason
	return !gp.internalBlocked() || reason == waitReasonCoroutine || gp.bubble != nil && reason.isIdleInSynctest()
}
