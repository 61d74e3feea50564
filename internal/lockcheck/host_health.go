package lockcheck

import (
	"cmp"
	"sync"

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
	exited := exitedAmong(holdersOf(waiters))
	holders := holdersOf(waiters) // again, as one may have unlocked before it exited
	for _, r := range requests {
		for _, h := range holders[r.node] {
			waiter, why := r, ", whose holder has exited"
			if own := waiters[r.node][h.goroutine]; own != nil {
				waiter, why = own, ", which it holds itself"
			} else if !exited[h.goroutine] {
				continue
			}
			if !h.disowned && !load(&waiter.over) {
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

// lastExits is what exitedAmong last found.
var lastExits struct {
	mu      sync.Mutex
	exited  map[int64]bool // has every holder that was asked about
	staleAt int64
}

// exitedAmong reports which of the holders have exited. That takes a dump, and probes
// are frequent, so an answer about the same holders serves for a second, or for a
// hundred times as long as it took.
//
//go:norace
func exitedAmong(holders map[*node][]heldLock) map[int64]bool {
	last := &lastExits
	last.mu.Lock()
	defer last.mu.Unlock()
	began := now()
	exited, known := map[int64]bool{}, began < last.staleAt
	for _, holds := range holders {
		for _, h := range holds {
			_, asked := last.exited[h.goroutine]
			exited[h.goroutine], known = false, known && asked
		}
	}
	if !known && len(exited) > 0 {
		traces := sharedDump()
		for id := range exited {
			exited[id] = traces[id] == ""
		}
		last.exited, last.staleAt = exited, began+max(1000*millisecond, 100*(now()-began))
	}
	return last.exited
}
