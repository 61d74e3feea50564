package lockcheck

import (
	"runtime"
	"unsafe"
)

// The runtime's table has a *lockEntry for each mutex that has been used.
//
// Many are locked only once, as a Once's is, and allocating for those would cost
// more than all the rest. So a goroutine that holds nothing lends its spare entry
// to a Mutex that has none, and takes it back at Unlock if nothing was learned.
// A tag in the stored pointer says where a mutex stands:
//
//	nil -> lentTag -> usedTag -> no tag
//	          |                    ^
//	          +--------------------+  asked for again before the entry is taken back
const (
	lentTag = 1                       // on an entry, which only its lender may use so
	usedTag = runtime.LockcheckShared // on the name that the mutex had
)

// A lockEntry is all that the checker keeps for a lock, in one allocation.
type lockEntry struct {
	state State
	node  node
}

func tagOf(stored unsafe.Pointer) int { return int(uintptr(stored) & (lentTag | usedTag)) }

func untag(stored unsafe.Pointer) unsafe.Pointer {
	return unsafe.Pointer(uintptr(stored) &^ (lentTag | usedTag))
}

// readyState returns the state that is stored, or nil if stateToLock is needed.
func readyState(stored unsafe.Pointer) *State {
	if tagOf(stored) != 0 || runtime.LockcheckSelf().Unchecked || runtime.LockcheckShaking() {
		return nil
	}
	return (*State)(stored)
}

// stateToLock returns the state of the mutex at p, which the goroutine is about to
// ask for, or nil if the goroutine is not being checked.
//
//go:noinline
func stateToLock(p unsafe.Pointer, kind LockKind) *State {
	if runtime.LockcheckSelf().Unchecked {
		return nil
	}
	for {
		stored := runtime.LockcheckLoad(p)
		e, tag := (*lockEntry)(untag(stored)), 0
		switch {
		case stored == nil && kind == KindMutex && mayLend():
			e, tag = currentRecord().lend(), lentTag
			e.state.adopt(&e.node, kind)
		case stored == nil || tagOf(stored) == usedTag:
			name := (*lockName)(untag(stored))
			e = new(lockEntry)
			e.state.adopt(&e.node, kind)
			if name != nil && name.short != "" {
				e.node.name, e.node.class, e.node.provisional = name, name.class, name.provisional
			}
		}
		if wanted := unsafe.Add(unsafe.Pointer(e), tag); wanted == stored || runtime.LockcheckSwap(p, stored, wanted) {
			if runtime.LockcheckShaking() {
				shakeRequest(&e.state)
			}
			return &e.state
		}
	}
}

func mayLend() bool { return !runtime.LockcheckShaking() && !enter(nil).holding() }

func (g *goroutine) lend() *lockEntry {
	if g.spare == nil || g.spareLent {
		g.spare = new(lockEntry)
	} else {
		*g.spare = lockEntry{}
	}
	g.spareLent = true
	return g.spare
}

// unlockLent unlocks a mutex whose entry is lent. The entry stays with the mutex if
// anything else may know of it: an order, a gate, a waiter or a fan-out.
func unlockLent(m *Mutex, stored unsafe.Pointer) {
	e, g := (*lockEntry)(untag(stored)), currentRecord()
	h := e.state.writer
	unknown := g != nil && g.spare == e && !e.node.wasGate && h != nil && h.owner == g && !h.tracked && !fanningOut()
	e.state.Unlock((*RealMutex)(m))
	raceDisable()
	unknown = unknown && e.node.name != nil && e.node.own.Load() == nil && e.node.slow.Load() == nil
	raceEnable()
	if unknown && runtime.LockcheckSwap(unsafe.Pointer(m), stored, unsafe.Add(unsafe.Pointer(e.node.name), usedTag)) {
		g.spareLent = false
	}
}

// loadOrNew returns the T that the table has for p, which it makes if need be.
func loadOrNew[T any](p unsafe.Pointer) *T {
	if runtime.LockcheckLoad(p) == nil {
		runtime.LockcheckSwap(p, nil, unsafe.Pointer(new(T)))
	}
	return (*T)(runtime.LockcheckLoad(p))
}
