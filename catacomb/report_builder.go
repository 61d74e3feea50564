package catacomb

import (
	"cmp"
	"time"

	"github.com/sexton/sexton/internal/lifecycle"
	"github.com/sexton/sexton/internal/pause"
)

// Report describes the catacomb and all that it owns.
//
// It works while workers are deadlocked: it takes no lock that they can hold,
// and waits less than a second in all for children's own Report methods and for
// the text of errors. A method that has not answered is marked so, and is not called
// again until it has.
func (c *Catacomb) Report() Report { return reportOf(lifecycle.NodeOf(c)) }

func reportOf(n *lifecycle.Node) Report {
	b := reportBuilder{limit: n.ReportLimit()}
	var r Report
	b.addNode(n, &r)
	b.collect()
	return r
}

// A reportBuilder makes one report. It calls every Reporter before it waits for
// any, so that one that hangs does not use up the others' time.
type reportBuilder struct {
	limit   lifecycle.ReportLimit
	expired bool
	pending []pendingReport
	errors  []pendingError
}

// A pendingError is a report that awaits the text of its error.
type pendingError struct {
	call *lifecycle.ReportCall[string]
	into *Report
}

// errorGrace is the time left for errors once the Report methods have used up the rest.
const errorGrace = 5 * time.Millisecond

// A pendingReport is the part of a report that awaits a worker's Report method.
type pendingReport struct {
	entry *lifecycle.EntrySnapshot
	call  *lifecycle.ReportCall[Report]
	into  *Report
}

func newReport(d lifecycle.Description) Report {
	r := Report{Name: d.Name, State: d.State, Since: d.Since, Status: d.Status, Error: d.Error}
	if d.Error != "" {
		lifecycle.SetDetail(&r.Details, lifecycle.DetailFailingSince, d.FailingSince)
	}
	if !d.WaitingSince.IsZero() {
		lifecycle.SetDetail(&r.Details, lifecycle.DetailWaitingSince, d.WaitingSince)
	}
	if !d.NextTry.IsZero() {
		lifecycle.SetDetail(&r.Details, lifecycle.DetailNextTry, d.NextTry)
	}
	if d.DroppedLines > 0 {
		lifecycle.SetDetail(&r.Details, lifecycle.DetailDroppedLines, d.DroppedLines)
	}
	return r
}

// addNode fills r with what n, if there is one, knows without calling its worker.
func (b *reportBuilder) addNode(n *lifecycle.Node, r *Report) {
	if n == nil {
		return
	}
	self, entries, hasError := n.Snapshot()
	if *r = newReport(self); hasError {
		b.errors = append(b.errors, pendingError{n.CallError(b.limit), r})
	}
	if len(entries) > 0 {
		r.Children = make([]Report, len(entries))
	}
	for i := range entries {
		b.addEntry(&entries[i], &r.Children[i])
	}
}

func (b *reportBuilder) addEntry(e *lifecycle.EntrySnapshot, r *Report) {
	*r = newReport(e.Description)
	reporter := reporterOf(e)
	if reporter == nil || b.expired {
		b.addNode(e.Node, r)
		return
	}
	p := pendingReport{e, lifecycle.CallReport(e.Entry, reporter, b.limit), r}
	if !time.Now().Before(p.call.Deadline) {
		b.finish(p) // an earlier report waited long enough
		return
	}
	b.pending = append(b.pending, p)
}

// reporterOf returns what to ask about e, or nil if the library knows all there is.
func reporterOf(e *lifecycle.EntrySnapshot) Reporter {
	switch w := e.Worker.(type) {
	case *Catacomb:
	case Reporter:
		return w
	case mapReporter:
		return mapAdapter{w, e.Node}
	}
	return nil
}

// A mapReporter describes itself as the workers of juju/worker do.
type mapReporter interface{ Report() map[string]any }

// A mapAdapter makes a Reporter of a mapReporter.
type mapAdapter struct {
	worker mapReporter
	node   *lifecycle.Node // if it embeds a Catacomb, whose Report it hides
}

func (a mapAdapter) Report() Report {
	var r Report
	details := a.worker.Report()
	if a.node != nil {
		r = reportOf(a.node)
	}
	for key, value := range details {
		if _, taken := r.Details[key]; !taken {
			lifecycle.SetDetail(&r.Details, key, value)
		}
	}
	return r
}

func (b *reportBuilder) collect() {
	for len(b.pending) > 0 { // finish may add more
		p := b.pending[0]
		b.pending = b.pending[1:]
		b.expired = b.expired || pause.Sleep(time.Until(b.limit.Deadline), p.call.Done)
		b.finish(p)
	}
	for _, p := range b.errors {
		p.into.Error = "(its Error method has not returned)"
		if !pause.Sleep(min(time.Until(b.limit.Deadline), time.Until(p.call.Deadline))+errorGrace, p.call.Done) {
			p.into.Error = p.call.Result
		}
	}
}

// finish uses the worker's own report, or what its node knows if there is none.
func (b *reportBuilder) finish(p pendingReport) {
	why := "its Report method has not returned"
	if pause.Closed(p.call.Done) {
		if p.call.Panic == "" {
			*p.into = p.completed()
			return
		}
		why = "its Report method failed: " + p.call.Panic
	}
	b.addNode(p.entry.Node, p.into)
	lifecycle.SetDetail(&p.into.Details, lifecycle.DetailNoAnswer, why)
}

// completed returns the worker's report, with the basics added if it left them
// out. The state that a worker reports cannot hide that its catacomb is dying.
func (p pendingReport) completed() Report {
	r, known := p.call.Result, p.entry.Description
	if p.call.Shared {
		r = r.clone()
	}
	ending := false
	if n := p.entry.Node; n != nil {
		known = n.Describe()
		ending = known.State != lifecycle.StateRunning && p.entry.Added
	}
	if known.State == lifecycle.StateRunning && r.State == lifecycle.StateStopping && r.Since.Equal(known.Since) {
		r.Since = time.Time{} // it changed only the state, and would look stuck for its whole uptime
	}
	r.Name = cmp.Or(r.Name, known.Name)
	if r.State == "" || ending && r.State != lifecycle.StateDying {
		r.State, r.Since = known.State, known.Since
	}
	if ending {
		r.State = lifecycle.StateDying // even if its catacomb is dead, its Wait has not returned
	}
	return r
}
