package dependency

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/core"
	"github.com/sexton/sexton/internal/pace"
	"github.com/sexton/sexton/internal/pause"
)

// handle is embedded by Engine and Set, under a name that is not exported.
type handle = core.Handle

// A supervisor keeps runs going. It is the inside of an [Engine], and of a [Set],
// whose graph has no edges.
//
// It has no goroutine: whoever brings an event takes mu, and unlock does the work
// that the event left. No user code runs under mu, so none can freeze it.
type supervisor struct {
	c catacomb.Catacomb

	mu    sync.Mutex      // guards the rest, and the nodes and their runs
	scope core.Scope      // c's
	base  context.Context // of the runs, which are stopped in order and not by a cancellation
	graph

	closing   bool
	installed int    // nodes that have a recipe
	running   int    // nodes that are Running
	parked    int    // nodes that are Failed
	parkings  uint64 // times that any became so
	runs      int
	changed   signal // at any change of state
	fatal     error  // the first that stopped it, with its marks spent
	fatalMsg  string

	toStart []*node
	toKill  []*run
}

// A slot is what a supervisor keeps for a node.
type slot struct {
	run     *run
	unmet   int // required inputs that are not Running
	state   State
	since   time.Time
	starts  int
	tally   tally
	lastErr error  // with its marks spent
	lastMsg string // lastErr's text, which is user code to get

	timer     *time.Timer // ends a backoff, or logs that it is not installed
	nextStart time.Time
	changed   signal

	pacer    pace.Pacer
	troubled bool   // a failed Start was logged, and its recovery has not been
	onForget func() // of a set's member
}

// forgotten is called as the node leaves the graph.
func (s *slot) forgotten() {
	s.stopTimer()
	if s.onForget != nil {
		s.onForget()
	}
}

func (s *slot) stopTimer() {
	if s.timer != nil {
		s.timer.Stop()
		s.timer, s.nextStart = nil, time.Time{}
	}
}

// A signal wakes those who wait for a change. It costs nothing if none does.
type signal struct{ c chan struct{} }

func (s *signal) wait() <-chan struct{} {
	if s.c == nil {
		s.c = make(chan struct{})
	}
	return s.c
}

func (s *signal) fire() {
	if s.c != nil {
		close(s.c)
		s.c = nil
	}
}

// invoke starts the supervisor, as the inside of self.
func (s *supervisor) invoke(ctx context.Context, name string, self catacomb.Worker) error {
	s.mu.Lock()
	s.init()
	s.mu.Unlock()

	inv := &core.Invocation{Context: ctx, Self: self, Hold: true}
	inv.OnDying = func() { s.close(inv.Scope) }
	if err := catacomb.Invoke(inv, catacomb.Plan{Name: name, Site: &s.c}); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.scope, s.base = inv.Scope, context.WithoutCancel(inv.Scope)
	return nil
}

// lock takes mu, unless the supervisor is dying.
func (s *supervisor) lock() error {
	dying := s.c.Dying() // this notices a context that has just ended
	s.mu.Lock()
	err := s.refusal(pause.Closed(dying))
	if err != nil {
		s.mu.Unlock()
	}
	return err
}

// refusal returns why s takes no calls, or nil. It is called with mu held.
func (s *supervisor) refusal(dying bool) error {
	switch {
	case s.scope == nil && dying:
		return catacomb.ErrDying
	case s.scope == nil:
		return catacomb.ErrNotInvoked
	case !dying:
		return nil
	}
	err := s.errorf("%w", catacomb.ErrDying)
	if s.fatal == nil {
		return err
	}
	return &tracedError{fmt.Sprintf("%v, after a fatal error: %s", err, s.fatalMsg), catacomb.ErrDying, s.fatal}
}

// errorf starts an error with the supervisor's path.
func (s *supervisor) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", s.scope.Path(), fmt.Errorf(format, args...))
}

// unlock starts what can start, releases mu, and kills what must stop. Starts
// wait until now so that none gets an input that the same event goes on to retire.
func (s *supervisor) unlock() {
	for _, n := range s.toStart {
		if n.state == Waiting && n.unmet == 0 && !s.closing {
			s.launch(n)
		}
	}
	clear(s.toStart)
	s.toStart = s.toStart[:0]
	kills := s.toKill
	s.toKill = nil
	s.mu.Unlock()
	for _, r := range kills {
		r.c.Kill()
	}
}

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
		n.pacer = pace.Pacer{First: firstReminder, Max: maxReminder}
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
