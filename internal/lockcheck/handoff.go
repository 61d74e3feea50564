package lockcheck

// A write hold is found through its lock, so anyone can end it. A read hold is
// found through its goroutine. This file deals with the read holds that are
// ended by some other goroutine.

// orphanedReads accounts for the readers of a lock that are in no running
// goroutine's record. It is guarded by slowPathState.mu.
type orphanedReads struct {
	first   *orphan // disowned, or left by a goroutine that has exited
	balance int     // the stale holds discarded, less the unlocks that matched no hold
}

type orphan struct {
	hold *hold
	next *orphan
}

//go:norace
func (n *node) addOrphan(h *hold) {
	s := n.slowPath()
	s.mu.Lock()
	if h.mode == read {
		s.orphans.first = &orphan{h, s.orphans.first}
	} else if h.node == n {
		s.orphanedWriter = h
	}
	s.mu.Unlock()
}

//go:norace
func (n *node) orphanedHolds() []heldLock {
	var all []heldLock
	s := n.slowPath()
	s.mu.Lock()
	if h := s.orphanedWriter; h != nil && h.node == n {
		all = append(all, h.snapshot(n))
	}
	for o := s.orphans.first; o != nil; o = o.next {
		all = append(all, o.hold.snapshot(n))
	}
	s.mu.Unlock()
	return all
}

// endOthersRead accounts for an RUnlock by a goroutine with no live hold on n.
// Unless a hold was disowned, or g's own is stale, nobody can tell whose has
// ended. Then all of them are made stale, since a hold that outlived its lock
// would raise false alarms.
//
//go:norace
func (g *goroutine) endOthersRead(n *node) {
	if h := g.findHold(n); h != nil && h.mode == read {
		h.discard() // it may have ended long ago, and this be another's
	}
	explained := g.discarded == n.id
	if explained {
		g.discarded = 0
	}
	s := n.slowPath()
	s.mu.Lock()
	defer s.mu.Unlock()
	if o := s.orphans.first; o != nil {
		o.hold.node, s.orphans.first = nil, o.next
		explained = o.hold.owner.disowner
	} else if s.orphans.balance--; s.orphans.balance < 0 {
		explained = false
	}
	if !explained {
		n.holdEpoch.Add(1)
	}
}

// drop frees a hold that was not released by its goroutine.
//
//go:norace
//go:noinline
func (h *hold) drop() {
	h.node = nil
	h.endFanOut()
}

// discard frees a stale hold.
//
//go:norace
func (h *hold) discard() {
	n := h.node
	h.drop()
	if n != nil && h.mode == read {
		h.owner.discarded = n.id
		s := n.slowPath()
		s.mu.Lock()
		s.orphans.balance++
		s.mu.Unlock()
	}
}

// orphanHolds keeps the holds of a goroutine that has exited where they can
// still be found once its record is dropped.
//
//go:norace
func (g *goroutine) orphanHolds() {
	for h := g.holds; h != nil; h = h.next {
		if n := h.lock(); n == nil {
			h.discard()
		} else if n.addOrphan(h); h.tracked {
			h.endFanOut()
			keepDeferred(h)
		}
	}
}
