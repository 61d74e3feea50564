package lockcheck

import (
	"sync/atomic"

	"github.com/sexton/sexton/internal/lockcheck/graph"
	"github.com/sexton/sexton/internal/lockcheck/hook"
)

const (
	write = graph.Write
	read  = graph.Read
)

// A site is the innermost return addresses of a stack, padded with zeros.
// It is deep enough to reach past wrappers and sync.Cond to the user's code.
type site = [4]uintptr

// A goroutine is the checker's record of one. Only that goroutine changes it.
// Others rely on it only while it is in a wait queue, and otherwise read single
// words of it, for a report.
type goroutine struct {
	hostGoroutine
	id int64

	holds *hold    // a list that only grows
	pair  *[2]hold // its first two
	used  int32    // the holds after this many are free

	known [4]knownPair // by the id of the inner lock

	disowner bool // the record only names the goroutine that disowned a hold

	waitSeq     atomic.Uint64 // counts each entry to and exit from a queue: odd while in one
	failedTries atomic.Uint32 // of a read lock, while it confirmed a deadlock
	group       *hook.Group
	wait        *wait // reused
	deep        *deepHolds
	taken       *takenLocks // during fan-outs
	discarded   uint64      // the id of the lock whose stale read hold it last discarded
}

// reset gives a record that holds nothing to another goroutine.
//
//go:norace
func (g *goroutine) reset(id int64) {
	g.id, g.group, g.discarded = id, nil, 0
	if g.deep != nil {
		g.deep, g.used = nil, 0
	}
	if g.taken != nil {
		g.taken.count = 0
	}
	if g.wait != nil {
		g.wait.request = nil // its timer is of the old goroutine's bubble
	}
}

// A hold says that a goroutine holds a lock. It belongs to the goroutine, which
// reuses it. Whoever unlocks frees it, by clearing node.
type hold struct {
	node      *node
	owner     *goroutine
	next      *hold
	counted   *node // whose queuedHolders includes it
	at        site
	weight    int64       // on a semaphore
	holdEpoch uint32      // the node's when it was taken; the hold is stale once they differ
	epoch     graph.Epoch // in which it was taken
	mode      graph.Mode

	// With inferHandoffs: whether the two below are of this use of the hold.
	tracked  bool
	deferred atomic.Pointer[deferredOrders]
	fanOutAt atomic.Uint64 // the clock when it began to fan out, or zero

	_ [24]byte // shares no cache line with another goroutine's
}

// prepare fills in all but h.node, which puts h in use.
//
//go:norace
func (h *hold) prepare(n *node, mode graph.Mode, at *site) {
	// Word by word, as at was just written: a wider load would stall.
	h.at[0], h.at[1], h.at[2], h.at[3] = at[0], at[1], at[2], at[3]
	raceDisable()
	h.mode, h.tracked, h.holdEpoch, h.epoch = mode, false, n.holdEpoch.Load(), orders.Epoch()
	raceEnable()
}

//go:norace
func (h *hold) isCurrent(n *node) bool {
	raceDisable()
	current := n.holdEpoch.Load() == h.holdEpoch
	raceEnable()
	return current
}

// lock returns the lock that h holds, or nil if h is free or stale.
//
//go:norace
func (h *hold) lock() *node {
	n := h.node
	raceDisable()
	if n != nil && n.holdEpoch.Load() != h.holdEpoch {
		n = nil
	}
	raceEnable()
	return n
}

//go:norace
func (h *hold) live() bool { return h.lock() != nil }

// holding reports whether any of g's holds is in use.
//
//go:norace
func (g *goroutine) holding() bool {
	for h, i := g.holds, g.used; i > 0; h, i = h.next, i-1 {
		if h.node != nil {
			return true
		}
	}
	return false
}

// findHold returns a hold of g's on n, a live one if it can, or nil.
//
//go:norace
func (g *goroutine) findHold(n *node) (found *hold) {
	if g.deep != nil && n.kind != kindSemaphore {
		if h := g.deep.byNode[n]; h != nil && h.node == n {
			return h
		}
		return nil
	}
	for h, i := g.holds, g.used; i > 0; h, i = h.next, i-1 {
		if h.node == n {
			if h.live() {
				return h
			}
			found = h
		}
	}
	return found
}

// findRead returns g's live read hold on n, or nil.
//
//go:norace
func (g *goroutine) findRead(n *node) *hold {
	if g.deep != nil {
		if h := g.findHold(n); h != nil && h.live() && h.mode == read {
			return h
		}
	}
	for h, i := g.holds, g.used; i > 0; h, i = h.next, i-1 {
		if h.lock() == n && h.mode == read {
			return h
		}
	}
	return nil
}

// freeHold returns g's first free hold, for the caller to fill with n.
//
//go:norace
func (g *goroutine) freeHold(n *node) *hold {
	if g.used > maxDirectHolds && g.isDeep() {
		return g.pushDeepHold(n)
	}
	if g.holds == nil {
		g.pair = &[2]hold{{owner: g}, {owner: g}}
		g.pair[0].next = &g.pair[1]
		g.holds = &g.pair[0]
	}
	var free *hold
	var i, used int32
	next := &g.holds
	for ; i < g.used; i, next = i+1, &(*next).next {
		h := *next
		if h.node != nil && !h.live() {
			h.discard()
		}
		if h.node != nil {
			used = i + 1
		} else if free == nil {
			free, used = h, i+1
		}
	}
	if free == nil {
		if *next == nil {
			*next = &hold{owner: g}
		}
		free, used = *next, i+1
	}
	g.used = max(used, 2)
	return free
}

// addHold records a hold without checking its order.
//
//go:norace
func (g *goroutine) addHold(n *node, mode graph.Mode, at *site) *hold {
	h := g.prepareHold(n, mode, at)
	h.node = n
	return h
}

//go:norace
func (g *goroutine) prepareHold(n *node, mode graph.Mode, at *site) *hold {
	h := g.freeHold(n)
	h.prepare(n, mode, at)
	return h
}

// A heldLock is a copy of a hold or a request, which its receiver may read freely.
type heldLock struct {
	node      *node
	goroutine int64
	worker    string
	at        site
	mode      graph.Mode
	disowned  bool
}

//go:norace
func (h *hold) snapshot(n *node) heldLock {
	return heldLock{n, h.owner.id, workerName(h.owner), h.at, h.mode, h.owner.disowner}
}

// heldLocks returns g's live holds.
//
//go:norace
func (g *goroutine) heldLocks() []heldLock {
	var all []heldLock
	for h, i := g.holds, g.used; i > 0 && h != nil; h, i = h.next, i-1 {
		if n := h.lock(); n != nil {
			all = append(all, h.snapshot(n))
		}
	}
	return all
}
