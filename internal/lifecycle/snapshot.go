package lifecycle

import (
	"context"
	"time"
)

// A Description is what a report says of any node or entry.
type Description struct {
	Name, State, Status string
	Since               time.Time // when State began
	WaitingSince        time.Time // when its oldest wait began
}

// An EntrySnapshot is an entry at one moment.
type EntrySnapshot struct {
	Description // unless it has a node, which is the one to ask

	Entry  *Entry
	Worker Worker // nil for a task
	Node   *Node  // nil for a task or a foreign worker
	Added  bool   // by Add or Plan.Init, so its owner waits for its own Wait method
}

// Describe says what n itself is doing.
func (n *Node) Describe() Description {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.describe()
}

func (n *Node) describe() Description {
	d := n.scope.describe()
	switch p := n.phase(); {
	case p.dead():
		d.State = StateDead
	case p.dying():
		d.State = StateDying
	case p.invoked():
		d.State = StateRunning
	default:
		d.State = StateInert
	}
	return d
}

// Snapshot returns n, its tasks and children, and its failure so far.
func (n *Node) Snapshot() (Description, []EntrySnapshot, error) {
	n.checkContext()
	n.mu.Lock()
	self, outcome := n.describe(), n.outcome
	var entries []EntrySnapshot
	for e := range n.entries.all {
		if e == &n.work {
			continue
		}
		s := EntrySnapshot{Entry: e, Worker: e.worker, Node: e.node, Added: e.role == roleChild}
		if e.node == nil {
			s.Description = e.scope.describe()
			if s.State = self.State; n.phase().dying() && self.Since.After(s.Since) {
				s.Since = self.Since
			}
		}
		entries = append(entries, s)
	}
	n.mu.Unlock()
	return self, entries, outcome.err()
}

// A ReportCall is one call of a worker's own Report method, which returns an R.
// The other fields may be read once Done is closed.
type ReportCall[R any] struct {
	Deadline time.Time
	Done     chan struct{}

	Shared bool // by several callers
	Report R
	Err    error // a panic
}

type reportCall interface{ deadline() time.Time }

func (c *ReportCall[R]) deadline() time.Time { return c.Deadline }

// CallReport starts a call of the Report method of e's worker, or joins the one in
// progress, so that a method that hangs costs one goroutine.
func CallReport[R any](e *Entry, w interface{ Report() R }, deadline time.Time) *ReportCall[R] {
	n := e.owner
	n.mu.Lock()
	defer n.mu.Unlock()
	if c, ok := e.report.(*ReportCall[R]); ok {
		c.Shared = true
		return c
	}
	c := &ReportCall[R]{Deadline: deadline, Done: make(chan struct{})}
	e.report = c
	go e.runReport(func() { c.Report = w.Report() }, &c.Err, c.Done)
	return c
}

func (e *Entry) runReport(call func(), panicked *error, done chan struct{}) {
	guard(e.scope, func(context.Context) error {
		call()
		return nil
	}, func(err error) { *panicked = err }, func() {
		e.owner.mu.Lock()
		defer e.owner.mu.Unlock()
		e.report = nil
		close(done)
	})
}

// ReportDeadline returns when n's owner will give up on the report that it has
// asked n's worker for. It is zero if the owner has not asked.
func (n *Node) ReportDeadline() (deadline time.Time) {
	if e := n.parent.Load(); e != nil {
		e.owner.mu.Lock()
		defer e.owner.mu.Unlock()
		if e.report != nil {
			deadline = e.report.deadline()
		}
	}
	return deadline
}
