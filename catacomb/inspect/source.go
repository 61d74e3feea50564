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
	"github.com/sexton/sexton/internal/core"
	"github.com/sexton/sexton/internal/pause"
)

// rootPatience is how long a request waits for the root's Report. It outlasts
// the second that a catacomb may spend waiting for its children's.
const rootPatience = 1500 * time.Millisecond

// A goroutine that is calling a root's Report carries this pprof label, whose
// value is the source's id.
const askerLabel = "inspect"

var errHung = errors.New("its Report method has not returned")

// A source asks a root for reports. The root is user code, so it is called on
// another goroutine, and never while an earlier call is out.
type source struct {
	root    catacomb.Reporter
	prepare func(catacomb.Report) catacomb.Report // nil, or run on each report; one at a time

	mu   sync.Mutex // guards the rest
	out  *call      // nil between calls
	late *call      // the last, if it ended after its requests had given up
	name string     // in the last report

	dying, dead <-chan struct{} // the root's, if it has them
	seenDying   time.Time       // when dying was first found closed
}

// A call is one call of the root's Report method.
type call struct {
	began  time.Time
	done   chan struct{}
	report catacomb.Report // set before done is closed
	err    error           // likewise
	ended  time.Time       // likewise
}

// An answer is what a request learns of the root.
type answer struct {
	report catacomb.Report // shared between requests
	at     time.Time       // when it was true
	asked  time.Time
	err    error // why the report is an old one, or blank
	blank  bool  // it is only a name and a state
}

func (s *source) id() string { return fmt.Sprintf("%p", s) }

// ask starts a call, or joins the one that is out. It takes no context: a
// server's BaseContext ends when a shutdown begins, and a stuck one must show.
func (s *source) ask() answer {
	s.mu.Lock()
	if s.out == nil {
		s.out = &call{began: time.Now(), done: make(chan struct{})}
		go s.run(s.out)
	}
	c := s.out
	s.mu.Unlock()

	var a answer
	switch {
	case pause.Sleep(time.Until(c.began.Add(rootPatience)), c.done):
		a = s.fallBack(c, errHung)
	case c.err != nil:
		a = s.fallBack(c, c.err)
	default:
		a = answer{report: c.report, at: c.ended, asked: c.began}
	}
	s.correct(&a.report)
	return a
}

// correct makes r say that the root is dying or dead, if its channels do. Its
// Report method may be its own, or the report an old one.
func (s *source) correct(r *catacomb.Report) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case pause.Closed(s.dead):
		r.State = stateDead
	case pause.Closed(s.dying) && r.State != stateDying && r.State != stateDead:
		if s.seenDying.IsZero() {
			s.seenDying = time.Now()
		}
		r.State, r.Since = stateDying, s.seenDying
	}
}

func (s *source) run(c *call) {
	pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels(askerLabel, s.id())))
	c.err = errors.New("its Report method called runtime.Goexit")
	defer func() {
		if v := recover(); v != nil {
			c.err = fmt.Errorf("its Report method panicked: %v\n\n%s", v, debug.Stack())
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.out, s.late, c.ended = nil, nil, time.Now()
		if c.err == nil {
			s.name = c.report.Name
			if c.ended.Sub(c.began) >= rootPatience {
				s.late = c // or a root that is always slow would never be seen
			}
		}
		close(c.done)
	}()
	var dying, dead <-chan struct{}
	if root, ok := s.root.(interface{ Dying() <-chan struct{} }); ok {
		dying = root.Dying()
	}
	if root, ok := s.root.(interface{ Dead() <-chan struct{} }); ok {
		dead = root.Dead()
	}
	s.mu.Lock()
	s.dying, s.dead = dying, dead
	s.mu.Unlock()

	c.report = s.root.Report()
	if s.prepare != nil {
		c.report = s.prepare(c.report)
	}
	c.err = nil
}

// fallBack gives what is known of the root when c has brought no report.
func (s *source) fallBack(c *call, err error) answer {
	s.mu.Lock()
	defer s.mu.Unlock()
	a := answer{at: time.Now(), asked: c.began, err: err}
	if s.late != nil {
		a.report, a.at = s.late.report, s.late.ended
	} else {
		name := cmp.Or(s.name, strings.TrimPrefix(fmt.Sprintf("%T", s.root), "*"))
		a.report, a.blank = catacomb.Report{Name: name, State: stateUnknown}, true
	}
	return a
}

// excuse returns the details that tell why a has no fresh report.
func (a answer) excuse() map[string]any {
	if a.blank {
		return map[string]any{core.DetailNoAnswer: a.err.Error(), core.DetailWaitingSince: a.asked}
	}
	return map[string]any{core.DetailNoAnswer: fmt.Sprintf("%v; what follows is from its last report, %s ago", a.err, span(time.Since(a.at)))}
}
