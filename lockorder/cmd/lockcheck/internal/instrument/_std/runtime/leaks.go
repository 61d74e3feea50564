package runtime

import "unsafe"

// LockcheckTestAlarm is the *time.Timer that ends a test binary, or nil.
var LockcheckTestAlarm unsafe.Pointer

// LockcheckNoTinyAllocs gives each small object a block to itself. A mutex that
// shares one with a live object seems to be within reach of a goroutine.
var LockcheckNoTinyAllocs bool

// LockcheckMarkLeaked marks the goroutines that can never wake, so that Stack
// says "(leaked)" of them, until LockcheckUnmark. It has two proofs: the collector
// finds that nothing that runs can reach what they wait for, or nothing runs.
func LockcheckMarkLeaked() {
	// A program that turns the collector off may rely on that.
	if gcController.gcPercent.Load() >= 0 {
		goroutineLeakGC()
	}
	stw := stopTheWorldGC(stwAllGoroutinesStack)
	asleep := lockcheckAllAsleep()
	forEachGRace(func(gp *g) {
		switch reason := gp.waitreason; {
		case reason == waitReasonSelectNoCases && LockcheckTestAlarm == nil:
			// A server means it, and so does a test's child process that waits to be killed.
			gp.atomicstatus.CompareAndSwap(_Gleaked, _Gwaiting)
		case asleep && gp.lockcheck.user && reason != waitReasonSynctestRun && reason != waitReasonCoroutine:
			gp.atomicstatus.CompareAndSwap(_Gwaiting, _Gleaked)
		}
	})
	startTheWorldGC(stw)
}

// LockcheckUnmark takes the marks off. The runtime would crash if a marked
// goroutine woke after all, as it can through a weak pointer.
func LockcheckUnmark() {
	stw := stopTheWorldGC(stwAllGoroutinesStack)
	forEachGRace(func(gp *g) { gp.atomicstatus.CompareAndSwap(_Gleaked, _Gwaiting) })
	startTheWorldGC(stw)
}

// lockcheckAllAsleep reports whether every goroutine is blocked, with nothing to
// wake any. The runtime has the same check, but a test's alarm defeats it, and so
// does -race. The world is stopped.
func lockcheckAllAsleep() bool {
	// C may call back. Starting cgo takes a few calls.
	if isarchive || islibrary || NumCgoCall() > 1 && !LockcheckDying() {
		return false
	}
	asleep := true
	forEachGRace(func(gp *g) {
		if status := readgstatus(gp) &^ _Gscan; asleep && status != _Gdead && status != _Gdeadextra && !lockcheckBlocked(gp) {
			asleep = isSystemGoroutine(gp, false)
		}
	})
	return asleep && !lockcheckWorkPending()
}

// lockcheckWorkPending reports whether a finalizer, cleanup or timer is to run.
func lockcheckWorkPending() bool {
	queued, executed := gcCleanups.readQueueStats()
	pending := queued != executed || fingStatus.Load()&fingWake != 0 || fing != nil && readgstatus(fing) != _Gwaiting
	for _, pp := range allp {
		pp.timers.lock()
		for _, entry := range pp.timers.heap {
			t := entry.timer
			alarm := LockcheckTestAlarm != nil && t == &(*timeTimer)(LockcheckTestAlarm).timer
			pending = pending || t.when > 0 && t.astate.Load()&timerZombie == 0 && !alarm && t != scavenger.timer
		}
		pp.timers.unlock()
	}
	return pending
}
