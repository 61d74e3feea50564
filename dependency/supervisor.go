package dependency

import (
	"context"
	"fmt"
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

	pacers   map[State]*pace.Pacer
	troubled bool   // a failed Start was logged, and its recovery has not been
	onForget func() // of a set's member
}

// pacer paces the log of the errors that leave the node in a state. Each state has
// its own, so that a run of restarts cannot use up the line that says it is parked.
func (s *slot) pacer(state State) *pace.Pacer {
	if s.pacers == nil {
		s.pacers = make(map[State]*pace.Pacer)
	}
	if s.pacers[state] == nil {
		s.pacers[state] = &pace.Pacer{First: firstReminder, Max: maxReminder}
	}
	return s.pacers[state]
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
