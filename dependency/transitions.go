package dependency

import (
	"log/slog"
	"slices"
	"time"

	"github.com/sexton/sexton/internal/core"
)

// enter is every change of a node's state.
func (s *supervisor) enter(n *node, state State) {
	if state == Waiting {
		s.toStart = append(s.toStart, n)
	}
	if state == n.state {
		return
	}
	for _, c := range []struct {
		state State
		by    int
	}{{n.state, -1}, {state, +1}} {
		switch c.state {
		case Running:
			s.running += c.by
			for _, e := range n.dependents {
				if !e.optional {
					e.to.unmet -= c.by
				}
			}
		case Failed:
			s.parked += c.by
			s.parkings++
		}
	}
	if n.state == BackingOff {
		n.stopTimer()
	}
	n.state, n.since = state, time.Now()
	n.changed.fire()
	s.changed.fire()
}

// install adds all of the recipes or none, and returns their nodes.
func (s *supervisor) install(recipes ...*recipe) ([]*node, error) {
	nodes, err := s.graph.install(recipes)
	for _, n := range nodes {
		s.installed++
		n.stopTimer()
		n.unmet, n.starts, n.tally, n.lastErr, n.lastMsg = 0, 0, tally{}, nil, ""
		n.pacers = nil
		for _, e := range n.inputs {
			if !e.optional && e.from.state != Running {
				n.unmet++
			}
			s.expect(e.from)
		}
		if n.run == nil {
			s.enter(n, Waiting)
		}
	}
	s.changed.fire()
	return nodes, err
}

// uninstall removes n, which lingers while its run stops.
func (s *supervisor) uninstall(n *node) {
	s.installed--
	if n.run != nil {
		s.disturb(n)
		n.run.disowned = true
	} else {
		s.enter(n, Stopped)
	}
	s.graph.uninstall(n)
	s.expect(n)
	n.changed.fire()
	s.changed.fire()
}

// restart stops n's run in order, and starts another with a clean count.
func (s *supervisor) restart(n *node) {
	n.tally = tally{}
	if n.run != nil {
		n.run.ending.restarted = true
	}
	s.disturb(n)
}

// disturb tells n that something it was started from has changed. A run that
// is Running stops being so, which disturbs its dependents in turn.
func (s *supervisor) disturb(n *node) {
	for todo := []*node{n}; len(todo) > 0; {
		n, todo = todo[len(todo)-1], todo[:len(todo)-1]
		if n.run == nil {
			s.enter(n, Waiting)
			continue
		}
		n.run.ending.changed = true
		if s.retire(n) {
			for _, e := range n.dependents {
				todo = append(todo, e.to)
			}
		}
	}
}

// disturbDependents is for when n has begun or ceased to be Running.
func (s *supervisor) disturbDependents(n *node) {
	for _, e := range n.dependents {
		s.disturb(e.to)
	}
}

// retire stops handing n's run out, and has it killed once nothing uses it.
// It reports whether the run was Running.
func (s *supervisor) retire(n *node) bool {
	was := n.state
	s.enter(n, Stopping)
	n.run.proceed()
	return was == Running
}

// close begins the shutdown. It is called once, as c starts dying.
func (s *supervisor) close(scope core.Scope) {
	s.mu.Lock()
	defer s.unlock()
	s.closing = true
	for n := s.order.tail.before; n != &s.order.head; n = n.before {
		if n.run != nil {
			s.retire(n)
		} else {
			s.enter(n, Stopped)
		}
		n.stopTimer()
	}
	if s.runs == 0 {
		scope.Release()
	}
}

// after calls f, with mu held, unless n's timer is stopped first. What f
// returns, if anything, is called once mu is released.
func (s *supervisor) after(n *node, d time.Duration, f func() (then func())) {
	var timer *time.Timer
	timer = time.AfterFunc(d, func() {
		var then func()
		s.mu.Lock()
		if n.timer == timer {
			n.stopTimer()
			then = f()
		}
		s.unlock()
		if then != nil {
			then()
		}
	})
	n.timer = timer
}

// expect logs n if it is an input that nobody installs in good time.
func (s *supervisor) expect(n *node) {
	if n.recipe != nil || len(n.dependents) == 0 || n.timer != nil || s.closing {
		return
	}
	s.after(n, slowStart, func() func() {
		level, names := slog.LevelInfo, make([]string, len(n.dependents))
		for i, e := range n.dependents {
			if names[i] = e.to.name; !e.optional {
				level = slog.LevelWarn
			}
		}
		return func() {
			slices.Sort(names)
			core.Log(s.base, level, "input is not installed", "input", n.name, "dependents", abridge(names, 10))
		}
	})
}

// vacate takes a finished run off its node, and moves the node on.
func (s *supervisor) vacate(r *run) verdict {
	n := r.node
	n.run = nil
	v := verdict{state: Waiting}
	if !r.disowned {
		v, n.tally = r.recipe.next(n.tally, r.ending)
	}
	switch {
	case s.closing || n.recipe == nil:
		v = verdict{state: Stopped}
	case v.state == Stopped && n.recipe != r.recipe:
		v = verdict{state: Waiting} // it cannot remove the spec that replaced it
	case v.state == Stopped:
		s.uninstall(n)
	}
	s.enter(n, v.state)
	if v.state == BackingOff {
		s.after(n, v.delay, func() func() {
			s.enter(n, Waiting)
			return nil
		})
		n.nextStart = n.since.Add(v.delay)
	}
	s.prune(n)
	if s.runs--; s.runs == 0 && s.closing {
		s.scope.Release()
	}
	return v
}
