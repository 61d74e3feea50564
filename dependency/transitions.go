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
// uninstall and close move a node that has no run straight to Stopped.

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
	n.state, n.since = state, time.Now()
	n.changed.fire()
	s.changed.fire()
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
	r.began = n.since

	work := func(ctx context.Context) error { return r.start(ctx, in) }
	s.mustInvoke(&r.c, lifecycle.Options{Name: n.name, Work: work, KeepAlive: true, OnDying: r.onDying, OnDead: r.onDead})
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
	r.value, r.readyAt = value, n.since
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
		n.logLimiters = nil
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
	s.changed.fire()
	return nodes, err
}

// uninstall removes n, which stays in the graph until its run has ended.
func (s *supervisor) uninstall(n *node) {
	s.installed--
	if n.run != nil {
		s.invalidate(n)
		n.run.uninstalled = true
	} else {
		s.setState(n, Stopped)
	}
	s.graph.uninstall(n)
	s.logIfNotInstalled(n)
	n.changed.fire()
	s.changed.fire()
}

// restart stops n's run in order, and starts another with its counts reset.
func (s *supervisor) restart(n *node) {
	n.counts = failureCounts{}
	if n.run != nil {
		n.run.exit.restarted = true
	}
	s.invalidate(n)
}

// invalidate restarts n because an input or its spec has changed. If n was Running, its
// dependents are invalidated in turn.
func (s *supervisor) invalidate(n *node) {
	for todo := []*node{n}; len(todo) > 0; {
		n, todo = todo[len(todo)-1], todo[:len(todo)-1]
		if n.run == nil {
			s.setState(n, Waiting)
			continue
		}
		n.run.exit.changed = true
		if s.beginStop(n) {
			for _, e := range n.dependents {
				todo = append(todo, e.to)
			}
		}
	}
}

// invalidateDependents is called when n starts or stops Running.
func (s *supervisor) invalidateDependents(n *node) {
	for _, e := range n.dependents {
		s.invalidate(e.to)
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

// detachRun removes a finished run from its node, and moves the node to its next state.
func (s *supervisor) detachRun(r *run) decision {
	n := r.node
	n.run = nil
	next := decision{state: Waiting}
	if !r.uninstalled {
		next, n.counts = r.def.next(n.counts, r.exit)
	}
	switch {
	case s.closing || n.def == nil:
		next = decision{state: Stopped}
	case next.state == Stopped && n.def != r.def:
		next = decision{state: Waiting} // ErrUninstall from an old run does not remove a new spec
	case next.state == Stopped:
		s.uninstall(n)
	}
	s.setState(n, next.state)
	if next.state == BackingOff {
		s.after(n, next.delay, func() func() {
			s.setState(n, Waiting)
			return nil
		})
		n.nextStart = n.since.Add(next.delay)
	}
	s.prune(n)
	if s.runs--; s.runs == 0 && s.closing {
		lifecycle.NodeOf(&s.c).Release()
	}
	return next
}
