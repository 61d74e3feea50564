// The files of this folder are the checker's host in package sync: they stand in
// for the host files of internal/lockcheck, and see the names of both packages.
//
// The race detector does not see what package sync reads and writes, but it sees
// atomics, unless they are between raceDisable and raceEnable, and what the
// runtime does for a map, an append or a copy.

package lockcheck

import (
	"internal/race"
	"runtime"
	"unsafe"
)

// These have the methods that sync's mutexes had.
type (
	RealMutex   Mutex
	RealRWMutex RWMutex
)

// A LockcheckUncheckedMutex is for package testing.
type LockcheckUncheckedMutex = RealMutex

// A mutex is one of the checker's own.
type mutex struct{ mu RealMutex }

func (m *mutex) Lock()   { raceDisable(); m.mu.Lock() }
func (m *mutex) Unlock() { m.mu.Unlock(); raceEnable() }

func raceDisable() { race.Disable() }
func raceEnable()  { race.Enable() }

func addressOf[T any](p *T) uintptr { return uintptr(unsafe.Pointer(p)) }

// The methods that lock are never inlined, so enter knows how many frames lie
// between it and their caller.

//go:noinline
func (m *Mutex) Lock() {
	s := readyState(runtime.LockcheckLoad(unsafe.Pointer(m)))
	if s == nil {
		if s = stateToLock(unsafe.Pointer(m), KindMutex); s == nil {
			(*RealMutex)(m).Lock()
			return
		}
	}
	s.Lock((*RealMutex)(m), nil)
}

//go:noinline
func (m *Mutex) TryLock() bool {
	s := stateToLock(unsafe.Pointer(m), KindMutex)
	if s == nil {
		return (*RealMutex)(m).TryLock()
	}
	if calledByLibraryLock() {
		s.checkRequest(KindMutex, write)
	}
	return s.TryLock((*RealMutex)(m), nil)
}

func (m *Mutex) Unlock() {
	switch stored := runtime.LockcheckLoad(unsafe.Pointer(m)); {
	case stored != nil && tagOf(stored) == 0:
		(*State)(stored).Unlock((*RealMutex)(m))
	case tagOf(stored) == lentTag:
		unlockLent(m, stored)
	default:
		(*RealMutex)(m).Unlock()
	}
}

//go:noinline
func (rw *RWMutex) Lock() {
	s := readyState(runtime.LockcheckLoad(unsafe.Pointer(rw)))
	if s == nil {
		if s = stateToLock(unsafe.Pointer(rw), KindRWMutex); s == nil {
			(*RealRWMutex)(rw).Lock()
			return
		}
	}
	s.WLock((*RealRWMutex)(rw), nil)
}

//go:noinline
func (rw *RWMutex) TryLock() bool {
	s := stateToLock(unsafe.Pointer(rw), KindRWMutex)
	if s == nil {
		return (*RealRWMutex)(rw).TryLock()
	}
	if calledByLibraryLock() {
		s.checkRequest(KindRWMutex, write)
	}
	return s.TryWLock((*RealRWMutex)(rw), nil)
}

func (rw *RWMutex) Unlock() {
	if stored := runtime.LockcheckLoad(unsafe.Pointer(rw)); stored != nil && tagOf(stored) == 0 {
		(*State)(stored).WUnlock((*RealRWMutex)(rw))
	} else {
		(*RealRWMutex)(rw).Unlock()
	}
}

//go:noinline
func (rw *RWMutex) RLock() {
	s := readyState(runtime.LockcheckLoad(unsafe.Pointer(rw)))
	if s == nil {
		if s = stateToLock(unsafe.Pointer(rw), KindRWMutex); s == nil {
			(*RealRWMutex)(rw).RLock()
			return
		}
	}
	s.RLock((*RealRWMutex)(rw), nil)
}

//go:noinline
func (rw *RWMutex) TryRLock() bool {
	s := stateToLock(unsafe.Pointer(rw), KindRWMutex)
	if s == nil {
		return (*RealRWMutex)(rw).TryRLock()
	}
	if calledByLibraryLock() {
		s.checkRequest(KindRWMutex, read)
	}
	return s.TryRLock((*RealRWMutex)(rw), nil)
}

func (rw *RWMutex) RUnlock() {
	stored := runtime.LockcheckLoad(unsafe.Pointer(rw))
	if stored != nil && tagOf(stored) == 0 && (!runtime.LockcheckSelf().Unchecked || endsOwnRead((*State)(stored))) {
		(*State)(stored).RUnlock((*RealRWMutex)(rw))
	} else {
		(*RealRWMutex)(rw).RUnlock()
	}
}

// endsOwnRead reports whether an unchecked goroutine's RUnlock ends a hold from
// before. If not it may end another's, so all are made stale, without allocating.
func endsOwnRead(s *State) bool {
	n := s.loadNode()
	if g := currentRecord(); g != nil && g.findRead(n) != nil {
		return true
	}
	raceDisable()
	n.holdEpoch.Add(1)
	raceEnable()
	return false
}

// beforeAdd is called by WaitGroup.Add and Done.
func beforeAdd(wg *WaitGroup, delta int) {
	shake()
	switch self := runtime.LockcheckSelf(); {
	case self.Record == nil || self.Unchecked:
	case delta > 0:
		fanOut()
	case fanningOut():
		loadOrNew[waitGroupState](unsafe.Pointer(wg)).done()
	}
}

func beforeWait() {
	shakeWait()
	fanOut()
}

// fanOut is called before a goroutine starts others, or waits for them.
func fanOut() {
	if g := currentRecord(); g != nil && g.holding() {
		beginFanOut()
	}
}

func afterWait(wg *WaitGroup) {
	if w := runtime.LockcheckLoad(unsafe.Pointer(wg)); w != nil && fanningOut() {
		(*waitGroupState)(w).waited()
	}
}
