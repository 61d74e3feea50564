package dependency

import (
	"container/list"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/backoff"
	"github.com/sexton/sexton/internal/lifecycle"
	"github.com/sexton/sexton/internal/pause"
)

// handle is embedded by Engine and Set, under a name that is not exported.
type handle = lifecycle.Handle

// A supervisor implements both [Engine] and [Set], whose graph has no edges.
//
// It has no goroutine: the goroutine that delivers an event takes mu, and unlock does
// the starts and kills that the event queued. No user code runs under mu.
type supervisor struct {
	c catacomb.Catacomb

	mu    sync.Mutex       // guards the rest, and the nodes and their runs
	scope *lifecycle.Scope // c's
	base  context.Context  // of the runs, which are stopped in order and not by a cancellation
	graph

	closing     bool
	installed   int    // nodes that have a definition
	running     int    // nodes that are Running
	failedNodes int    // nodes that are Failed
	failedEpoch uint64 // incremented whenever failedNodes changes
	runs        int
	changed     pause.Signal // at any change of state
	fatal       error        // the first Fatal error, with its marks consumed

	isSet      bool
	turns      turns
	startTimer *time.Timer // calls logSlowStarts

	toStart []*node
	toKill  []*run
}

// A nodeState is the supervisor's state for one node.
type nodeState struct {
	run     *run
	unmet   int // required inputs that are not Running
	state   State
	since   time.Time
	starts  int
	counts  failureCounts
	lastErr error  // with its marks consumed
	lastMsg string // lastErr's text, cached since Error is user code

	history   *restartHistory // nil until its first restart
	notBefore time.Time       // the floor that retry.After has set
	place     *list.Element   // in turns.queue

	timer       *time.Timer // ends a backoff, or logs that it is not installed
	nextStart   time.Time
	unblockedAt time.Time // when the last user of its Stopping run died
	changed     pause.Signal

	logLimiters map[State]*backoff.LogLimiter
	logRecovery bool        // a failed Start was logged, so log the next success
	onRemove    func(*node) // called as it leaves the graph
}

// logLimiter rate-limits the log of errors that lead to a state. Each state has its own, so
// that repeated restarts cannot suppress the line that says it is Failed. Running's is for
// restarts with no error.
func (s *nodeState) logLimiter(state State) *backoff.LogLimiter {
	if s.logLimiters == nil {
		s.logLimiters = make(map[State]*backoff.LogLimiter)
	}
	if s.logLimiters[state] == nil {
		s.logLimiters[state] = &backoff.LogLimiter{First: minLogInterval, Max: maxLogInterval}
	}
	return s.logLimiters[state]
}

func (s *nodeState) stopTimer() {
	if s.timer != nil {
		s.timer.Stop()
		s.timer, s.nextStart = nil, time.Time{}
	}
}

// invoke starts the supervisor's catacomb.
func (s *supervisor) invoke(ctx context.Context, name string) error {
	s.mu.Lock()
	s.init()
	s.mu.Unlock()

	if err := lifecycle.Invoke(ctx, &s.c, lifecycle.Options{Name: name, KeepAlive: true, OnDying: s.close}); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.scope = lifecycle.NodeOf(&s.c).Scope()
	// The outer context adds nothing, but a lookup that begins at the inner one allocates.
	s.base = context.WithValue(context.WithoutCancel(s.scope), s, nil)
	return nil
}

// lock takes mu, unless the supervisor is dying.
func (s *supervisor) lock() error {
	dying := s.c.Dying() // this notices a context that has just ended
	s.mu.Lock()
	err := s.unavailable(pause.Closed(dying))
	if err != nil {
		s.mu.Unlock()
	}
	return err
}

// unavailable returns why s rejects calls, or nil. It is called with mu held.
func (s *supervisor) unavailable(dying bool) error {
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
	return &tracedError{text: err.Error() + ", after a fatal error: ", quoted: s.fatal, cause: catacomb.ErrDying, roots: s.fatal}
}

// errorf starts an error with the supervisor's path.
func (s *supervisor) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", s.scope.Path(), fmt.Errorf(format, args...))
}

// unlock launches the queued starts, releases mu, and does the queued kills. Starts are
// queued so that none gets an input that the same event goes on to stop.
func (s *supervisor) unlock() {
	for _, n := range s.toStart {
		switch {
		case n.state != Waiting || n.unmet > 0 || s.closing:
		case !n.notBefore.IsZero() && time.Until(n.notBefore) > 0:
			s.backOff(n, n.notBefore)
		case s.turns.limit > 0:
			s.turns.join(n)
		default:
			s.launch(n)
		}
	}
	for n := s.turns.next(); n != nil; n = s.turns.next() {
		s.launch(n)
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

// after calls f, with mu held, unless n's timer is stopped first. What f
// returns, if anything, is called once mu is released.
func (s *supervisor) after(n *node, d time.Duration, f func() (then func())) {
	var timer *time.Timer
	timer = pause.AfterFunc(d, func() {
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

// logIfNotInstalled logs n if it is an input that stays uninstalled for slowStart.
func (s *supervisor) logIfNotInstalled(n *node) {
	if n.def != nil || len(n.dependents) == 0 || n.timer != nil || s.closing {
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
			lifecycle.LogRepeated(s.base, level, "input is not installed", "input", n.name, "dependents", elide(names, 10))
		}
	})
}
