package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"runtime/pprof"
	"strings"
	"sync"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/lifecycle"
	"github.com/sexton/sexton/internal/pause"
)

// rootTimeout is how long a request waits for the root's Report. It exceeds the second
// that a catacomb may spend waiting for its children's.
const rootTimeout = 1500 * time.Millisecond

// A goroutine that is calling a root's Report carries this pprof label, whose
// value is the source's id.
const callerLabel = "inspect"

// stateUnknown is the state of a root that gave no report.
const stateUnknown = "unknown"

var errHung = errors.New("its Report method has not returned")

// A source fetches the root's reports. Report is user code, so it is called on another
// goroutine, and at most one call is in flight.
type source struct {
	root    catacomb.Reporter
	prepare func(catacomb.Report) catacomb.Report // nil, or run on each report; one at a time
	onIdle  func()                                // nil, or run as each call ends

	mu       sync.Mutex // guards the rest
	inFlight *call      // nil between calls
	late     *call      // the last call, if it ended after its requests had timed out
	name     string     // in the last report

	dying, dead <-chan struct{} // the root's, if it has them
	seenDying   time.Time       // when dying was closed, or else first found so
}

// A call is one call of the root's Report method.
type call struct {
	began  time.Time
	done   chan struct{}
	report catacomb.Report // set before done is closed
	err    error           // likewise
	ended  time.Time       // likewise
}

// A snapshot is the root's state as one request sees it.
type snapshot struct {
	report catacomb.Report // shared between requests
	at     time.Time       // when the report was taken
	asked  time.Time
	err    error // why the report is an old one, or blank
	blank  bool  // it is only a name and a state
}

func (s *source) id() string { return fmt.Sprintf("%p", s) }

// fetch starts a call, or joins the one in flight. It takes no context: a server's
// BaseContext ends when a shutdown begins, and a stuck shutdown must still show.
func (s *source) fetch() snapshot {
	s.mu.Lock()
	if s.inFlight == nil {
		s.inFlight = &call{began: time.Now(), done: make(chan struct{})}
		go s.run(s.inFlight)
	}
	c := s.inFlight
	s.mu.Unlock()

	var snap snapshot
	switch {
	case pause.Sleep(time.Until(c.began.Add(rootTimeout)), c.done):
		snap = s.fallBack(c, errHung)
	case c.err != nil:
		snap = s.fallBack(c, c.err)
	default:
		snap = snapshot{report: c.report, at: c.ended, asked: c.began}
	}
	s.correct(&snap.report)
	return snap
}

// correct sets r's state from the root's Dying and Dead channels, since a custom or
// stale report may be wrong about it.
func (s *source) correct(r *catacomb.Report) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case pause.Closed(s.dead):
		r.State = lifecycle.StateDead
	case pause.Closed(s.dying) && r.State != lifecycle.StateDying && r.State != lifecycle.StateDead:
		if s.seenDying.IsZero() {
			s.seenDying = time.Now()
		}
		r.State, r.Since = lifecycle.StateDying, s.seenDying
	default:
		s.seenDying = time.Time{} // a root may pass on the channels of a worker that it replaces
	}
}

func (s *source) run(c *call) {
	pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels(callerLabel, s.id())))
	c.err = errors.New("its Report method called runtime.Goexit")
	defer func() {
		if v := recover(); v != nil {
			c.err = fmt.Errorf("its Report method panicked: %v\n\n%s", v, debug.Stack())
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.inFlight, s.late, c.ended = nil, nil, time.Now()
		if c.err == nil {
			s.name = c.report.Name
			if c.ended.Sub(c.began) >= rootTimeout {
				s.late = c // or a root that is always slow would never be seen
			}
		}
		if s.onIdle != nil {
			s.onIdle()
		}
		close(c.done)
	}()
	root := s.root
	if p, ok := root.(proxy); ok {
		root = p.Unwrap()
	}
	s.readChannels(root)

	c.report = s.root.Report()
	if root, ok := root.(lifecycle.Builtin); ok && c.report.State == lifecycle.StateStopping {
		// A root that has changed only the state in its catacomb's report has left the time
		// at which it started running.
		if own := lifecycle.NodeOf(root).Describe(); own.State == lifecycle.StateRunning && own.Since.Equal(c.report.Since) {
			c.report.Since = time.Time{}
		}
	}
	if s.prepare != nil {
		c.report = s.prepare(c.report)
	}
	c.err = nil
}

// A proxy passes on the reports of another root, as one in package metrics does.
type proxy interface{ Unwrap() catacomb.Reporter }

// readChannels saves what correct needs.
func (s *source) readChannels(root catacomb.Reporter) {
	var dying, dead <-chan struct{}
	if root, ok := root.(interface{ Dying() <-chan struct{} }); ok {
		dying = root.Dying()
	}
	if root, ok := root.(interface{ Dead() <-chan struct{} }); ok {
		dead = root.Dead()
	}
	var own lifecycle.Description
	if root, ok := root.(lifecycle.Builtin); ok && pause.Closed(dying) {
		own = lifecycle.NodeOf(root).Describe()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dying, s.dead = dying, dead; own.State == lifecycle.StateDying {
		s.seenDying = own.Since // Problems keeps no source, so it has no earlier sighting
	}
}

// fallBack returns what is known of the root when c has produced no report.
func (s *source) fallBack(c *call, err error) snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	snap := snapshot{at: time.Now(), asked: c.began, err: err}
	if s.late != nil {
		snap.report, snap.at = s.late.report, s.late.ended
	} else {
		name := cmp.Or(s.name, strings.TrimPrefix(fmt.Sprintf("%T", s.root), "*"))
		snap.report, snap.blank = catacomb.Report{Name: name, State: stateUnknown}, true
	}
	return snap
}

// tree returns the report as a tree, whose root says so if the report is not a fresh one.
func (snap snapshot) tree() *tree {
	if snap.err != nil {
		snap.report.Details = snap.noAnswerDetails()
	}
	return newTree(&snap.report, snap.at)
}

// noAnswerDetails returns the details that say why there is no fresh report.
func (snap snapshot) noAnswerDetails() map[string]any {
	if snap.blank {
		return map[string]any{lifecycle.DetailNoAnswer: snap.err.Error(), lifecycle.DetailWaitingSince: snap.asked}
	}
	return map[string]any{lifecycle.DetailNoAnswer: fmt.Sprintf("%v; what follows is from its last report, %s ago", snap.err, formatDuration(time.Since(snap.at)))}
}
