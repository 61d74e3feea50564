package dependency

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sexton/sexton/internal/lifecycle"
	"github.com/sexton/sexton/internal/pause"
)

// Ready waits until the keys are all running at one moment; with no keys, until
// every installed manifold is. It waits through backoff, and for a key to be
// installed. It fails at once if one of them is [Failed] or the engine is dying.
//
// If ctx ends first, the error traces each that is not running to its root
// cause, which [errors.Is] and [errors.As] reach.
func (e *Engine) Ready(ctx context.Context, keys ...Input) error {
	if len(keys) == 0 {
		return e.readyAll(ctx)
	}
	if slices.ContainsFunc(keys, lifecycle.IsNil) {
		return errNilKey
	}
	s := &e.s
	wanted, names := make([]typedName, len(keys)), make([]string, len(keys))
	for i, key := range keys {
		wanted[i] = key.describe()
		names[i] = wanted[i].name
	}

	// So that a long list takes linear time, each check resumes at the key that was not
	// running last time, and looks for Failed keys only if their number has changed.
	next, failedEpoch := 0, uint64(0)
	check := func() (<-chan struct{}, error) {
		if failedEpoch != s.failedEpoch {
			failedEpoch = s.failedEpoch
			if err := s.failedAmong(names); err != nil {
				return nil, err
			}
		}
		for range wanted {
			n, err := e.find(wanted[next], (*node).isInstalled)
			if err != nil {
				return nil, err
			}
			if n == nil || n.state != Running {
				return s.changed.Next(), nil
			}
			next = (next + 1) % len(wanted)
		}
		return nil, nil
	}
	what := strings.Join(elide(names, 10), ", ")
	return s.await(ctx, what, check, func() []string { return s.notRunning(names) })
}

func (e *Engine) readyAll(ctx context.Context) error {
	s := &e.s
	names := func() (names []string) {
		for name, n := range s.nodes {
			if n.isInstalled() {
				names = append(names, name)
			}
		}
		return names
	}
	check := func() (<-chan struct{}, error) {
		switch {
		case s.running == s.installed:
			return nil, nil
		case s.failedNodes > 0:
			return nil, s.failedAmong(names())
		}
		return s.changed.Next(), nil
	}
	return s.await(ctx, "every manifold", check, func() []string { return s.notRunning(names()) })
}

func (s *supervisor) notRunning(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		n := s.nodes[name]
		return n != nil && n.state == Running
	})
}

// failedAmong returns an error if any of the names is Failed.
func (s *supervisor) failedAmong(names []string) error {
	var first *node
	for _, name := range names {
		if n := s.nodes[name]; n != nil && n.state == Failed && (first == nil || name < first.name) {
			first = n
		}
	}
	if first == nil {
		return nil
	}
	return s.explain(s.notRunning(names), first.lastErr)
}

// A condition checks, with mu held, whether a wait is over. If not, it returns a channel
// that is closed when it should be checked again.
type condition func() (again <-chan struct{}, err error)

// await waits for a condition, and shows the wait as the caller's status. If ctx ends
// first, the error explains the names that pending returns.
func (s *supervisor) await(ctx context.Context, what string, check condition, pending func() []string) error {
	var shown *shownWait
	for {
		ended := ctx.Err() // the caller's code, so not under the lock
		if err := s.lock(); err != nil {
			return err
		}
		again, err := check()
		if again != nil && ended != nil {
			again, err = nil, s.explain(pending(), ended)
		}
		if again != nil && shown != nil && pause.Closed(shown.due) && pause.Closed(shown.stale) {
			shown.trace(s, pending())
		}
		s.mu.Unlock()
		if again == nil {
			return err
		}
		if shown == nil {
			shown = showWait(ctx, fmt.Sprintf("waiting for %s in %s", what, s.scope.Path()))
			defer shown.end()
		}
		select {
		case <-again:
		case <-shown.wake():
		case <-ctx.Done():
		case <-s.c.Dying():
		}
	}
}

// traceInterval is the least time between two searches for what blocks a wait, since
// one can take as long as the graph is large.
const traceInterval = time.Second

// A shownWait is a caller's status, which says when the wait's root cause next starts.
// That is traced afresh once both channels are closed.
type shownWait struct {
	wait  *lifecycle.Wait
	stale <-chan struct{} // the root cause has changed
	due   chan struct{}   // traceInterval has passed
	timer *time.Timer     // closes due
}

func showWait(ctx context.Context, text string) *shownWait {
	w := &shownWait{wait: lifecycle.BeginWait(ctx, time.Now(), text)}
	w.rest()
	w.stale = w.due
	return w
}

// rest puts the next trace off for traceInterval.
func (w *shownWait) rest() {
	due := make(chan struct{})
	w.due, w.timer = due, pause.AfterFunc(traceInterval, func() { close(due) })
}

// wake returns a channel that is closed when a trace may be needed.
func (w *shownWait) wake() <-chan struct{} {
	if pause.Closed(w.due) {
		return w.stale
	}
	return w.due
}

// trace is called with mu held.
func (w *shownWait) trace(s *supervisor, names []string) {
	cause := s.nextToStart(names)
	if cause.def == nil { // it may be no node of the graph
		w.stale = s.changed.Next()
	} else {
		w.stale = cause.changed.Next()
	}
	if cause.state == BackingOff {
		w.wait.SetNext(cause.nextStart)
	} else {
		w.wait.SetNext(time.Time{})
	}
	w.rest()
}

func (w *shownWait) end() {
	w.timer.Stop()
	w.wait.End()
}

// nextToStart returns a root cause of the names, which are not running: that whose backoff
// ends first, if any is backing off.
func (s *supervisor) nextToStart(names []string) (next *node) {
	for _, path := range s.traces(names[:min(len(names), maxTraces)]) {
		n := path[len(path)-1]
		if next == nil || n.state == BackingOff && (next.state != BackingOff || n.nextStart.Before(next.nextStart)) {
			next = n
		}
	}
	return next
}

// get waits for the value of the node that find returns. While that is nil, it
// waits for one to be installed.
func (s *supervisor) get(ctx context.Context, name string, find func() (*node, error)) (value any, err error) {
	err = s.await(ctx, name, func() (<-chan struct{}, error) {
		n, err := find()
		switch {
		case err != nil:
			return nil, err
		case n == nil:
			return s.changed.Next(), nil
		case n.state == Running:
			value = n.run.value
			return nil, nil
		case n.state == Failed:
			return nil, s.explain([]string{n.name}, n.lastErr)
		}
		return n.changed.Next(), nil
	}, func() []string {
		if n, _ := find(); n != nil {
			return []string{n.name}
		}
		return []string{name}
	})
	return value, err
}
