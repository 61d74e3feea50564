package inspect

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime/debug"
	"runtime/pprof"
	"strings"
	"sync"
	"time"

	"github.com/sexton/sexton/catacomb"
)

// rootPatience is how long a request waits for the root's Report. It outlasts
// the second that a catacomb may spend waiting for its children's.
const rootPatience = 1500 * time.Millisecond

// A goroutine that is calling a root's Report carries this pprof label.
const askerKey, askerValue = "inspect", "report"

var errHung = errors.New("its Report method has not returned")

// A source asks a root for reports. The root is user code, so it is called on
// another goroutine, and never while an earlier call is out.
type source struct {
	root    catacomb.Reporter
	prepare func(catacomb.Report) catacomb.Report // nil, or run on each report; one at a time

	mu   sync.Mutex      // guards the rest
	out  *call           // nil between calls
	name string          // in the last report
	dead <-chan struct{} // the root's, if it has one
}

// A call is one call of the root's Report method.
type call struct {
	began  time.Time
	done   chan struct{}
	report catacomb.Report // set before done is closed
	err    error           // likewise
}

// An answer is what a request learns of the root.
type answer struct {
	report catacomb.Report // shared between requests; only an outline if err is set
	err    error
	asked  time.Time
}

func isNil(root catacomb.Reporter) bool {
	v := reflect.ValueOf(root)
	return !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil()
}

// ask starts a call, or joins the one that is out.
func (s *source) ask(ctx context.Context) answer {
	s.mu.Lock()
	if s.out == nil {
		s.out = &call{began: time.Now(), done: make(chan struct{})}
		go s.run(s.out)
	}
	c := s.out
	s.mu.Unlock()

	timer := time.NewTimer(time.Until(c.began.Add(rootPatience)))
	defer timer.Stop()
	select {
	case <-c.done:
	case <-timer.C:
	case <-ctx.Done():
	}
	select {
	case <-c.done:
		if c.err != nil {
			return answer{s.outline(), c.err, c.began}
		}
		return answer{c.report, nil, c.began}
	default:
		return answer{s.outline(), errHung, c.began}
	}
}

func (s *source) run(c *call) {
	pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels(askerKey, askerValue)))
	c.err = errors.New("its Report method called runtime.Goexit")
	defer func() {
		if v := recover(); v != nil {
			c.err = fmt.Errorf("its Report method panicked: %v\n\n%s", v, debug.Stack())
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if c.err == nil {
			s.name = c.report.Name
		}
		s.out = nil
		close(c.done)
	}()
	if mortal, ok := s.root.(interface{ Dead() <-chan struct{} }); ok {
		dead := mortal.Dead()
		s.mu.Lock()
		s.dead = dead
		s.mu.Unlock()
	}
	c.report = s.root.Report()
	if s.prepare != nil {
		c.report = s.prepare(c.report)
	}
	c.err = nil
}

// outline gives what is known of the root without its help.
func (s *source) outline() catacomb.Report {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := catacomb.Report{Name: s.name, State: stateUnknown}
	if r.Name == "" {
		r.Name = strings.TrimPrefix(fmt.Sprintf("%T", s.root), "*")
	}
	select {
	case <-s.dead:
		r.State = stateDead
	default:
	}
	return r
}
