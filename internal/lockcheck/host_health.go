package lockcheck

import (
	"cmp"
	"slices"
)

// maxHungWaits bounds what HungWaits returns.
const maxHungWaits = 10

// DeadlockStands reports whether *v, a lockorder.Violation, is a Deadlock whose
// goroutines are still waiting for each other.
//
//go:norace
func DeadlockStands(v interface{ self() *Details }) bool {
	e := v.self().deadlock
	if e == nil {
		return false
	}
	dedupMu.Lock()
	handling, cycle := e.by != nil && e.epoch != 0, e.cycle
	dedupMu.Unlock()
	return handling || cycle != nil && unchanged(cycle.waiters)
}

// HungWaits describes the waits that have passed their limit, and whose mutex is
// held by the waiter or by a goroutine that has exited. It gives one for each mutex.
//
//go:norace
func HungWaits() (hung []string) {
	if !load(&anyOverdue) {
		return nil
	}
	var requests []*request
	waiters := map[*node]map[int64]*request{}
	for _, g := range allGoroutines() {
		if r := g.blockedOn(); r != nil && load(&r.overdue) {
			if waiters[r.node] == nil {
				requests, waiters[r.node] = append(requests, r), map[int64]*request{}
			}
			waiters[r.node][r.goroutine] = r
		}
	}
	if requests == nil {
		return nil
	}
	holders := holdersOf(waiters)
	traces := sharedDump()
	// A holder that the dump lacks may have unlocked and exited just before it.
	stillHolders := holdersOf(waiters)
	for _, r := range requests {
		for _, h := range holders[r.node] {
			waiter, why := r, ", whose holder has exited"
			if own := waiters[r.node][h.goroutine]; own != nil {
				waiter, why = own, ", which it holds itself"
			} else if _, alive := traces[h.goroutine]; alive {
				continue
			}
			same := func(later heldLock) bool { return later.goroutine == h.goroutine }
			if !h.disowned && !load(&waiter.over) && slices.ContainsFunc(stillHolders[r.node], same) {
				wants := waiter.wants()
				hung = append(hung, cmp.Or(cloneString(wants.worker), "goroutine "+itoa(wants.goroutine))+" waits for "+wants.String()+why)
				break
			}
		}
		if len(hung) == maxHungWaits {
			break
		}
	}
	return hung
}
