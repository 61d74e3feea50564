package lockcheck

//go:norace
func (r *request) startTimer(scope *Scope) {
	if r.scope, r.limit = scope, longWaitLimit(); r.limit > 0 {
		r.timer.start(r, r.limit)
	}
}

// stopTimer reports whether r is free to be used again.
//
//go:norace
func (r *request) stopTimer() bool {
	if r.limit <= 0 || r.timer.stop() {
		return true
	}
	store(&r.over, true)
	return false
}

// expire is called by the timer, on a goroutine of its own.
//
//go:norace
func (r *request) expire() {
	cycle, v := load(&r.cycle), newViolation(LongWait, r.node.vertex())
	v.scope = r.scope
	// A wait that one test left behind is no fault of the next.
	if r.scope.ended() || cycle != nil && unchanged(*cycle) || v.isReported() {
		return
	}
	wants := heldLock{node: r.node, goroutine: r.goroutine, at: r.at, mode: r.mode}
	limit, holders := r.limit, r.state.holders(r.node)
	if load(&r.over) {
		return
	}
	g := enter(nil)
	g.report(v, func(r *Report) { r.describeLongWait(wants, limit, holders) })
	g.leave()
}

// holders returns the holds on n, as well as they can be read while their
// goroutines run.
//
//go:norace
func (s *State) holders(n *node) []heldLock {
	if h := s.writer; h != nil {
		return []heldLock{h.snapshot(n)}
	}
	if n.kind != KindRWMutex {
		return nil
	}
	all := n.orphanedHolds()
	for _, g := range allGoroutines() {
		for _, h := range g.heldLocks() {
			if h.node == n {
				all = append(all, h)
			}
		}
	}
	return all
}
