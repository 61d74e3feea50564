package dependency

import (
	"context"
	"time"

	"github.com/sexton/sexton/internal/lifecycle"
)

// This file has every change of a node's state, each made with mu held:
//
//	install ─▶ Waiting ─launch─▶ Starting ─publish─▶ Running
//	              ▲                 └───beginStop───┬───┘
//	              │                                 ▼
//	              ├────────────detachRun──────── Stopping ─detachRun─▶ Stopped
//	     timer or invalidate                        │
//	              └── BackingOff, Resting, Failed ◀─┘ detachRun
//
// uninstall and close move a node that has no run straight to Stopped. One whose floor
// has not passed goes from Waiting back to BackingOff.

// setState makes every change of a node's state.
func (s *supervisor) setState(n *node, state State) {
	if state == Waiting {
		s.toStart = append(s.toStart, n)
	}
	if state == n.state {
		return
	}
	s.count(n, n.state, -1)
	s.count(n, state, +1)
	if n.state == BackingOff {
		n.stopTimer()
	}
	s.turns.leave(n)
	n.state, n.since = state, time.Now()
	n.changed.Fire()
	s.changed.Fire()
}

// count updates the counters for a node that enters (+1) or leaves (-1) a state.
func (s *supervisor) count(n *node, state State, delta int) {
	switch state {
	case Running:
		s.running += delta
		for _, e := range n.dependents {
			if !e.optional {
				e.to.unmet -= delta
			}
		}
	case Failed:
		s.failedNodes += delta
		s.failedEpoch++
	}
}

// launch begins a run of n.
func (s *supervisor) launch(n *node) {
	r := &run{s: s, node: n, def: n.def}
	in := Inputs{declared: n.def.declared, values: make([]inputValue, len(n.inputs))}
	r.uses = make([]edge[*run], 0, len(n.inputs))
	for i, e := range n.inputs {
		if e.from.state == Running {
			used := e.from.run
			in.values[i] = inputValue{used.value, true}
			r.uses = append(r.uses, edge[*run]{from: used, to: r})
			used.users.add(&r.uses[len(r.uses)-1])
		}
	}
	n.run = r
	n.starts++
	s.runs++
	s.setState(n, Starting)
	r.began, n.notBefore = n.since, time.Time{}
	s.watchStarts(slowStart)
	if s.turns.limit > 0 {
		s.turns.taken++
		r.hasTurn, r.inStart = true, true
	}

	s.mustInvoke(&r.c, lifecycle.Options{
		Name:       n.name,
		Work:       func(ctx context.Context) error { return r.start(ctx, in) },
		KeepAlive:  true,
		OnDying:    r.onDying,
		OnSlowStop: r.onSlowStop,
		OnFailure:  r.onFailure,
		OnDead:     r.onDead,
	})
}

// publish hands out the value, unless the run is stopping, and reports a recovery.
func (r *run) publish(value any) (recovered bool) {
	s, n := r.s, r.node
	s.mu.Lock()
	defer s.unlock()
	if n.state != Starting {
		return false
	}
	s.setState(n, Running)
	r.value, r.published, r.startTook = value, true, n.since.Sub(r.began)
	s.invalidateDependents(n)
	recovered, n.logRecovery = n.logRecovery, false
	return recovered
}

// install adds all of the definitions or none, and returns their nodes.
func (s *supervisor) install(defs ...*definition) ([]*node, error) {
	nodes, err := s.graph.install(defs)
	for _, n := range nodes {
		s.installed++
		n.stopTimer()
		n.unmet, n.starts, n.counts, n.lastErr, n.lastMsg = 0, 0, failureCounts{}, nil, ""
		if n.run == nil { // else it was removed just now, and this is a restart
			n.logLimiters, n.history = nil, nil
		}
		for _, e := range n.inputs {
			if !e.optional && e.from.state != Running {
				n.unmet++
			}
			s.logIfNotInstalled(e.from)
		}
		if n.run == nil {
			s.setState(n, Waiting)
		}
	}
	s.changed.Fire()
	return nodes, err
}

// uninstall removes n, which stays in the graph until its run has ended.
func (s *supervisor) uninstall(n *node) {
	s.installed--
	if n.run != nil {
		s.invalidate(n, change{kind: reinstalled})
		n.run.uninstalled = true
	} else {
		s.setState(n, Stopped)
	}
	s.graph.uninstall(n)
	s.logIfNotInstalled(n)
	n.changed.Fire()
	s.changed.Fire()
}

// restart stops n's run in order, and starts another with its counts and floor reset.
func (s *supervisor) restart(n *node) {
	n.counts, n.notBefore = failureCounts{}, time.Time{}
	if n.run != nil {
		n.run.exit.restarted = true
	}
	s.invalidate(n, change{kind: restartCalled})
}

// invalidate restarts n for a change. If n was Running, its dependents are invalidated
// in turn.
func (s *supervisor) invalidate(n *node, why change) {
	type step struct {
		n   *node
		why change
	}
	for todo := []step{{n, why}}; len(todo) > 0; {
		n, why := todo[len(todo)-1].n, todo[len(todo)-1].why
		todo = todo[:len(todo)-1]
		if n.run == nil {
			s.setState(n, Waiting)
			continue
		}
		if !n.run.exit.changed {
			n.run.exit.changed, n.run.changedBy, n.run.changedInput = true, why.kind, why.input
		}
		if s.beginStop(n) {
			for _, e := range n.dependents {
				todo = append(todo, step{e.to, change{inputChanged, n}})
			}
		}
	}
}

// invalidateDependents is called when n starts or stops Running.
func (s *supervisor) invalidateDependents(n *node) {
	for _, e := range n.dependents {
		s.invalidate(e.to, change{inputChanged, n})
	}
}

// beginStop withdraws n's value, and has its run killed once nothing uses it. It reports
// whether the run was Running.
func (s *supervisor) beginStop(n *node) bool {
	was := n.state
	s.setState(n, Stopping)
	n.run.stopIfUnused()
	return was == Running
}

// close begins the shutdown. It is called once, as c starts dying.
func (s *supervisor) close() {
	s.mu.Lock()
	defer s.unlock()
	s.closing = true
	if s.startTimer != nil {
		s.startTimer.Stop()
	}
	for n := s.order.tail.before; n != &s.order.head; n = n.before {
		if n.run != nil {
			s.beginStop(n)
		} else {
			s.setState(n, Stopped)
		}
		n.stopTimer()
	}
	if s.runs == 0 {
		lifecycle.NodeOf(&s.c).Release()
	}
}

// planNext counts a finished run, and returns what should follow it. Msg is its error's text.
func (s *supervisor) planNext(r *run, now time.Time, msg string) decision {
	n := r.node
	plan, counts := r.def.next(n.counts, r.exit)
	if !s.closing && n.def != nil {
		r.recordRestart(now, msg)
	}
	if r.uninstalled {
		return decision{state: Waiting, floor: plan.floor}
	}
	if counts.failures.Failures == 1 && n.counts.failures.Failures == 0 {
		n.ensureHistory().failingSince = now
	}
	n.counts = counts
	return plan
}

// revise returns what follows r, given its plan and all that has been asked since it began.
func (s *supervisor) revise(r *run, plan decision) decision {
	switch n := r.node; {
	case s.closing || n.def == nil:
		plan.state = Stopped
	case plan.state == Stopped && n.def != r.def:
		plan.state = Waiting // ErrUninstall from an old run does not remove a new spec
	}
	return plan.revised(r.exit)
}

// detachRun removes a finished run from its node, and moves the node to its next state.
func (s *supervisor) detachRun(r *run, next decision) {
	n := r.node
	n.run = nil
	var now time.Time
	if next.floor > 0 || next.state == BackingOff {
		now = time.Now()
	}
	if next.floor > 0 {
		n.notBefore = now.Add(next.floor)
	}
	if next.state == Stopped && n.def != nil && !s.closing {
		s.uninstall(n)
	}
	if next.state == BackingOff {
		s.backOff(n, now.Add(next.delay))
	} else {
		s.setState(n, next.state)
	}
	s.prune(n)
	if s.runs--; s.runs == 0 && s.closing {
		lifecycle.NodeOf(&s.c).Release()
	}
}

// backOff keeps n from starting until the time given.
func (s *supervisor) backOff(n *node, until time.Time) {
	s.setState(n, BackingOff)
	s.after(n, until.Sub(n.since), func() func() {
		s.setState(n, Waiting)
		return nil
	})
	n.nextStart = until
}
