package watcher

import (
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/backoff"
	"github.com/sexton/sexton/internal/lifecycle"
)

// Report describes the watcher: the age of its last event, the last error of its
// source, and whichever of the source and the reader has long kept the other waiting.
func (w *Watcher[T]) Report() catacomb.Report {
	r := w.c.Report()
	if r.Name == "" {
		r.Name = w.inert.Name()
	}
	if w.describe != nil {
		w.describe(&r)
	}
	return r
}

const statusUnread = "waiting for the reader to take an event"

func (r *runner[T]) describe(report *catacomb.Report) {
	flow := r.w.queue.State()
	setEventAge(report, flow.LastEvent)
	r.describeFailures(report)
	if r.cfg.Merge == nil {
		showLongWait(report, flow.Sending, "blocked in Send, "+statusUnread)
	} else {
		showLongWait(report, flow.Sending, "blocked in Send, waiting for Merge to return")
		showLongWait(report, flow.Unread, statusUnread)
	}
	if r.w.wanted.Load() {
		showLongWait(report, flow.Mute, "the reader is waiting for the source's first event or heartbeat")
	}
}

func (r *runner[T]) describeFailures(report *catacomb.Report) {
	r.mu.Lock()
	defer r.mu.Unlock()
	details, running := &report.Details, report.State == lifecycle.StateRunning
	if r.hung && running && !r.started.IsZero() {
		lifecycle.SetDetail(details, lifecycle.DetailOverdue, true)
	}
	if r.lastError == "" {
		return
	}
	now, up := time.Now(), time.Duration(0)
	if !r.started.IsZero() {
		up = now.Sub(r.started)
	}
	lifecycle.SetDetail(details, lifecycle.DetailStarts, r.starts)
	if !r.isSteady(up) {
		lifecycle.SetDetail(details, lifecycle.DetailFailures, r.tracker.Failures)
		lifecycle.SetDetail(details, lifecycle.DetailFailingSince, r.failingSince)
	}
	if series, ok := r.restarts.Current(backoff.Fields(*r.cfg.Reconnect), now, up); ok && running {
		lifecycle.SetDetail(details, lifecycle.DetailRestarts, series.Count)
		lifecycle.SetDetail(details, lifecycle.DetailRestartingSince, series.Since)
		lifecycle.SetDetail(details, lifecycle.DetailRestartCause, series.Cause)
	}
	if r.nextStart.IsZero() || !running {
		lifecycle.SetDetail(details, "lastError", r.lastError)
		return
	}
	report.Status, report.Error = "waiting to reconnect", r.lastError
	lifecycle.SetDetail(details, lifecycle.DetailNextStart, r.nextStart)
}

func (s *subscribers[T]) describe(sub *subscriber[T], r *catacomb.Report) {
	s.mu.Lock()
	defer s.mu.Unlock()
	setEventAge(r, sub.lastEvent)
	if sub.index < 0 {
		return
	}
	if unread := len(sub.w.queue.Events); unread > 0 {
		lifecycle.SetDetail(&r.Details, "unread", unread)
		since := sub.unreadSince
		if unread < sub.unread {
			since = sub.lastEvent // the reader has taken some, and the rest are at least this old
		}
		showLongWait(r, since, statusUnread)
	}
}

// showLongWait makes a wait that began at since, if that is not zero, the status of a
// running watcher once it is long. It gives way to a wait that is shown already, which
// is nearer the cause.
func showLongWait(r *catacomb.Report, since time.Time, status string) {
	_, waiting := r.Details[lifecycle.DetailWaitingSince]
	if since.IsZero() || time.Since(since) < lifecycle.LongWait || r.State != lifecycle.StateRunning || waiting || r.Error != "" {
		return
	}
	if r.Status != "" {
		status += "; " + r.Status // the source's own
	}
	r.Status = status
	lifecycle.SetDetail(&r.Details, lifecycle.DetailWaitingSince, since)
}

func setEventAge(r *catacomb.Report, last time.Time) {
	if !last.IsZero() {
		lifecycle.SetDetail(&r.Details, "lastEventAge", time.Since(last).Round(time.Millisecond).String())
	}
}
