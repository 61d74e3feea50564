package lockcheck

// Times are in nanoseconds.
const (
	millisecond = 1e6
	firstLook   = 100 * millisecond // how long a wait in a test lasts before findStuck looks
	maxLookGap  = 500 * millisecond
	maxRetryGap = 60_000 * millisecond
)

//go:norace
func (r *request) startTimer(scope *Scope) {
	raceDisable()
	r.scope, r.limit, r.epoch, r.waited, r.blocked = scope, longWaitLimit(), orders.Epoch(), 0, true
	raceEnable()
	r.timed = r.schedule()
}

// schedule starts the timer for the next time at which r is to be looked at, and
// reports whether there is one.
//
//go:norace
func (r *request) schedule() bool {
	const never = 1<<63 - 1
	gap := int64(never)
	if r.limit > r.waited {
		gap = r.limit - r.waited
	} else if r.limit > 0 {
		gap = max(r.limit, min(max(r.waited, millisecond), maxRetryGap))
	}
	if inferHandoffs && r.waited < hangLimit {
		gap = min(gap, hangLimit-r.waited)
	}
	if r.scope.isTest() {
		gap = min(gap, max(firstLook, min(r.waited, maxLookGap)))
	}
	if gap == never && r.limit != never {
		return false
	}
	r.waited += gap
	r.timer.start(r, gap)
	return true
}

// stopTimer reports whether r is free to be used again.
//
//go:norace
func (r *request) stopTimer() bool {
	r.blocked = false
	if !r.timed || r.timer.stop() && !load(&r.expired) {
		return true
	}
	store(&r.over, true)
	if load(&r.overdueFrom) != 0 {
		r.node.changedHands()
	}
	return false
}

// changedHands is called as an overdue wait for n ends. The next hold may be long too, so
// the other waits are timed again. It searches for them once for each report.
//
//go:norace
func (n *node) changedHands() {
	if swap(&n.slowPath().longWaitIn, 0) == 0 || inferHandoffs {
		return
	}
	for _, g := range allGoroutines() {
		if r := g.blockedOn(); r != nil && load(&r.idle) && r.node == n && swap(&r.idle, false) {
			r.schedule()
		}
	}
}

// goIdle leaves r without a timer if the hold that it waits for has been reported. A timer
// would keep the runtime from ending a program whose goroutines are all blocked.
//
//go:norace
func (r *request) goIdle() bool {
	if inferHandoffs || r.scope.isTest() || load(&r.overdueFrom) == 0 {
		return false
	}
	store(&r.idle, true)
	return load(&r.node.slowPath().longWaitIn) == orders.Epoch() || r.inReportedCycle() || !swap(&r.idle, false)
}

//go:norace
func swap[T any](a interface{ Swap(T) T }, value T) T {
	raceDisable()
	defer raceEnable()
	return a.Swap(value)
}

// expire is called by the timer, on some other goroutine than the waiter.
//
//go:norace
func (r *request) expire() {
	store(&r.expired, true)
	if load(&r.over) {
		return
	}
	g := enter(nil)
	// Even if its test has ended, since the goroutine may serve later ones.
	if inferHandoffs && r.waited == hangLimit && !r.inReportedCycle() {
		g.reportSelfBlocked(r, false)
	}
	// Any other wait that one test left behind is no fault of the next.
	if r.scope.ended() {
		g.leave()
		return
	}
	look := r.scope.isTest() && r.waited >= firstLook
	if r.limit > 0 && r.waited >= r.limit {
		if load(&r.overdueFrom) == 0 {
			store(&r.overdueFrom, now()-r.waited)
			store(&anyOverdue, true)
		}
		look = g.reportLongWait(r) || look
	}
	g.leave()
	// Outside a test's scope, a Deadlock does not end the test that it has caught.
	explained := r.inReportedCycle() && (r.scope != nil || !r.scope.isTest())
	if look && !load(&r.over) && !explained {
		findStuckIfDue()
	}
	if !load(&r.over) && !r.goIdle() {
		r.schedule()
	}
}

// wants returns a copy of what r asks for.
//
//go:norace
func (r *request) wants() heldLock {
	return heldLock{node: r.node, goroutine: r.goroutine, worker: workerName(r.owner), at: r.at, mode: r.mode}
}

// reportLongWait makes one report for all the waits behind one hold, and at most
// one in each period of the limit for a lock or class. It reports whether it did.
//
//go:norace
func (g *goroutine) reportLongWait(r *request) bool {
	if r.inReportedCycle() || !r.reserveLongWait() {
		return false
	}
	wants, limit, holders := r.wants(), r.limit, r.node.holders()
	if load(&r.over) {
		store(&r.node.slowPath().longWaitIn, 0)
		return false
	}
	v := newViolation(LongWait, r.node.vertex())
	v.scope = r.scope
	g.deliver(v, nil, func(report *Report) { report.describeLongWait(wants, limit, holders) })
	return true
}

//go:norace
func (r *request) reserveLongWait() bool {
	l, slow, at := labelOf(r.node.vertex()), r.node.slowPath(), now()
	dedupMu.Lock()
	defer dedupMu.Unlock()
	epoch := orders.Epoch()
	// The slack lets through a wait that began as the last report was made.
	if since := at - l.longWaitAt; slow.longWaitIn.Load() == epoch || l.longWaitIn == epoch && since >= 0 && since < r.limit-r.limit/8 {
		return false
	}
	l.longWaitIn, l.longWaitAt = epoch, at
	slow.longWaitIn.Store(epoch)
	return true
}

// holdersOf returns the holds on the given locks, as well as they can be read while
// their goroutines run. It looks at every goroutine, since a pointer to a mutex
// would keep the runtime from proving that its waiters are stuck.
//
//go:norace
func holdersOf[T any](locks map[*node]T) map[*node][]heldLock {
	all := map[*node][]heldLock{}
	for n := range locks {
		all[n] = n.orphanedHolds()
	}
	for _, g := range allGoroutines() {
		for _, h := range g.heldLocks() {
			if _, wanted := locks[h.node]; wanted {
				all[h.node] = append(all[h.node], h)
			}
		}
	}
	return all
}

func (n *node) holders() []heldLock { return holdersOf(map[*node]bool{n: true})[n] }
