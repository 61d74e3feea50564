package lockcheck

// A goroutine is self-blocked if it waits for a lock that it holds, directly or
// through a cycle of waits. With inferHandoffs that lock may have been handed to a
// goroutine that will unlock it. So the wait is reported only once it has lasted
// hangLimit, and is a hang only once the runtime has proved it one.

// suspect leaves a cycle that g has closed to the timer of a wait for a mutex in it.
// It reports whether there is one.
//
//go:norace
func (g *goroutine) suspect(cycle []waiter) bool {
	for _, w := range cycle {
		if r := w.request; r != nil {
			if store(&r.suspected, &cycle); load(&r.expired) { // it has lasted already
				g.reportSelfBlocked(r, false)
			}
			return true
		}
	}
	return false
}

// reportSelfBlocked makes a Deadlock or Reentry of r, and reports whether it is one.
//
//go:norace
func (g *goroutine) reportSelfBlocked(r *request, proved bool) bool {
	report := func(v violation, describe func(*Report)) (ignored bool) {
		if v.scope, v.hangs = r.scope, proved; proved {
			g.report(v, describe)
			return false
		}
		// The host is told of each such wait, since each may keep a test from ending.
		var made *Report
		g.deliver(v, nil, func(report *Report) {
			made, report.unproved = report, r
			describe(report)
		})
		return made.ignored
	}
	if cycle := load(&r.suspected); cycle != nil && unchanged(*cycle) {
		v := newDeadlock(*cycle)
		// An ignored cycle explains no wait, so if it is real it becomes a LongWait.
		if ignored := report(v, func(report *Report) { report.describeDeadlock(*cycle, sharedDump()) }); !ignored {
			v.setStanding(*cycle)
		}
		return true
	}
	wants := r.wants()
	for _, first := range r.owner.heldLocks() {
		if first.node == wants.node && (first.mode == write || wants.mode == write) && !load(&r.over) {
			report(newReentry(first, wants.mode, &wants.at), func(report *Report) {
				report.describeReentry(first, wants.mode, stackStep("", wants.at[:]).withTrace(sharedDump()[wants.goroutine]))
			})
			return true
		}
	}
	return false
}
