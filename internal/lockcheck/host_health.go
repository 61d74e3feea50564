package lockcheck

import (
	"cmp"
	"slices"

	"github.com/sexton/sexton/internal/lockcheck/hook"
)

// maxHungWaits bounds what HungWaits returns.
const maxHungWaits = 10

//go:norace
func (GroupChecker) DeadlockStands(violation error) bool {
	e := DetailsOf(violation).deadlock
	if e == nil {
		return false
	}
	dedupMu.Lock()
	handling, cycle := e.by != nil && e.epoch != 0, e.cycle
	dedupMu.Unlock()
	return handling || cycle != nil && unchanged(cycle.waiters)
}

//go:norace
func (GroupChecker) HungWaits() (hung []hook.HungWait) {
	if !load(&anyOverdue) {
		return nil
	}
	var requests []*request
	waiters := map[*node]map[int64]*request{}
	for _, g := range allGoroutines() {
		if r := g.blockedOn(); r != nil && load(&r.overdueFrom) != 0 {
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
				worker := cloneString(wants.worker)
				text := cmp.Or(worker, "goroutine "+itoa(wants.goroutine)) + " waits for " + wants.String() + why
				hung = append(hung, hook.HungWait{Worker: worker, Text: text, Since: load(&waiter.overdueFrom)})
				break
			}
		}
		if len(hung) == maxHungWaits {
			break
		}
	}
	return hung
}
