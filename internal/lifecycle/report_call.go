package lifecycle

import (
	"context"
	"time"

	"github.com/sexton/sexton/internal/errs"
)

// A ReportLimit is how long a report waits for user code.
type ReportLimit struct {
	Deadline time.Time
	depth    int // how many owners' reports are waiting for this one
}

// reportTimeout shrinks with depth, so that an owner gets what there is before it gives
// up. It stays above half a second, or a deep tree that is healthy would not answer.
func reportTimeout(depth int) time.Duration {
	return 500*time.Millisecond + 450*time.Millisecond*10/time.Duration(10+depth)
}

// ReportLimit returns the limit for a report of n that begins now.
func (n *Node) ReportLimit() ReportLimit {
	now := time.Now()
	if e := n.parent.Load(); e != nil {
		e.owner.mu.Lock()
		defer e.owner.mu.Unlock()
		if e.report != nil && now.Before(e.report.limit().Deadline) {
			outer := e.report.limit()
			return ReportLimit{outer.Deadline.Add(reportTimeout(outer.depth+1) - reportTimeout(outer.depth)), outer.depth + 1}
		}
	}
	return ReportLimit{Deadline: now.Add(reportTimeout(0))}
}

// A ReportCall is one call of user code for a report, which returns an R. The fields
// after Done may be read once that is closed.
type ReportCall[R any] struct {
	ReportLimit
	Done chan struct{}

	Shared bool // by several callers
	Result R
	Panic  string // its text, if there was one
}

type reportCall interface{ limit() ReportLimit }

func (l ReportLimit) limit() ReportLimit { return l }

// CallReport calls the Report method of e's worker.
func CallReport[R any](e *Entry, w interface{ Report() R }, limit ReportLimit) *ReportCall[R] {
	return startReportCall(e.scope, e.owner, e, limit, w.Report)
}

// CallError gets the text of n's failure so far, for which it runs the errors' methods.
func (n *Node) CallError(limit ReportLimit) *ReportCall[string] {
	return startReportCall(n.context(), n, &n.work, limit, func() string {
		n.mu.Lock()
		outcome := n.outcome
		n.mu.Unlock()
		return errs.Text(outcome.err())
	})
}

// startReportCall starts a call of f, or joins the one in progress for n's entry e, so
// that a call that hangs costs one goroutine.
func startReportCall[R any](ctx context.Context, n *Node, e *Entry, limit ReportLimit, f func() R) *ReportCall[R] {
	n.mu.Lock()
	defer n.mu.Unlock()
	if c, ok := e.report.(*ReportCall[R]); ok {
		c.Shared = true
		return c
	}
	c := &ReportCall[R]{ReportLimit: limit, Done: make(chan struct{})}
	e.report = c
	go runReportCall(ctx, func() { c.Result = f() }, &c.Panic, func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		e.report = nil
		close(c.Done)
	})
	return c
}

func runReportCall(ctx context.Context, call func(), panicText *string, done func()) {
	var panicked error
	guard(ctx, func(context.Context) error {
		call()
		return nil
	}, func(err error) { panicked = err }, func() {
		defer done()
		if panicked != nil {
			*panicText = errs.Text(panicked) // here, since it runs the methods of the panic's value
		}
	})
}
