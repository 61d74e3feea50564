package ledger

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/lifecycle"
)

const (
	// maxReported is how many owners a report lists under one key.
	maxReported = 20

	// slowCall is how long a call must have taken to be the reason for a wait.
	slowCall = 5 * time.Second
)

// Report says what the ledger is waiting for. Its Status sums that up. Its Error
// is set for as long as a record is unusable, or a release or the sweep is
// failing. Its Details have these keys when there is something to report:
//
//	releasing   int                owners whose release is unfinished
//	failing     int                those of them that are backing off
//	waiting     map[string]string  what each is waiting for; at most 20, failing, slow and old ones first
//	unusable    map[string]string  owners whose record is corrupt, too new or of an unknown kind; at most 20
//	strays      int                as of the last sweep or call of Strays
//	sweepError  string             why the last sweep failed
func (l *Ledger) Report() catacomb.Report {
	report := l.c.Report()
	report.Name = l.inert.Name()
	details := make(map[string]any)
	maps.Copy(details, report.Details)

	var problems []string
	if p := l.progress(); p.releasing > 0 {
		first := p.top[0]
		report.Status = fmt.Sprintf("releasing %q: %s", first.owner, first.text())
		if p.releasing > 1 {
			report.Status = fmt.Sprintf("releasing %d owners; %q: %s", p.releasing, first.owner, first.text())
		}
		waiting := make(map[string]string)
		for _, w := range p.top {
			waiting[w.owner] = w.text()
		}
		details["releasing"], details["waiting"], details[lifecycle.DetailWaitingSince] = p.releasing, waiting, p.since
		if p.failing > 0 {
			details["failing"] = p.failing
			problems = append(problems, fmt.Sprintf("releasing %s: %s", nameOwners(first.owner, p.failing), first.text()))
		}
	}

	l.mu.Lock()
	unusable, strays, sweepErr := maps.Clone(l.unusable), l.strays, l.sweepErr
	l.mu.Unlock()
	if len(unusable) > 0 {
		owners := slices.Sorted(maps.Keys(unusable))
		problems = append(problems, fmt.Sprintf("cannot act for %s: %s", nameOwners(owners[0], len(owners)), unusable[owners[0]]))
		for _, owner := range owners[min(len(owners), maxReported):] {
			delete(unusable, owner)
		}
		details["unusable"] = unusable
	}
	if strays > 0 {
		details["strays"] = strays
	}
	if sweepErr != nil {
		details["sweepError"] = sweepErr.Error()
		problems = append(problems, "sweeping: "+sweepErr.Error())
	}
	report.Error = cmp.Or(report.Error, strings.Join(problems, "; "))
	if len(details) > 0 {
		report.Details = details
	}
	return report
}

// nameOwners names the first of n owners.
func nameOwners(owner string, n int) string {
	if n > 1 {
		return fmt.Sprintf("%q and %d more", owner, n-1)
	}
	return strconv.Quote(owner)
}

// setRecordError records for the report what is wrong with an owner's record, or
// clears that if err is nil.
func (l *Ledger) setRecordError(owner string, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		l.unusable[owner] = err.Error()
	} else {
		delete(l.unusable, owner)
	}
}

// reportInventory puts the findings of a complete inventory in the report.
func (l *Ledger) reportInventory(inv *inventory) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unusable = maps.Clone(inv.unusable)
	if inv.listed {
		l.strays = len(inv.strays)
	}
}

// progress sums up the unfinished releases.
type progress struct {
	releasing, failing int
	since              time.Time       // when the oldest began
	top                []releaseStatus // those that most need attention, in that order
}

// A releaseStatus is the state of one release.
type releaseStatus struct {
	owner, why string
	failure    error
	slow       bool
	since      time.Time
}

func (w releaseStatus) text() string {
	if w.failure != nil {
		return fmt.Sprintf("%s: %v", w.why, w.failure)
	}
	return w.why
}

// rank puts failures first, and then calls that may be hung.
func (w releaseStatus) rank() int {
	switch {
	case w.failure != nil:
		return 0
	case w.slow:
		return 1
	}
	return 2
}

func compareStatus(a, b releaseStatus) int {
	return cmp.Or(cmp.Compare(a.rank(), b.rank()), a.since.Compare(b.since), cmp.Compare(a.owner, b.owner))
}

func (l *Ledger) progress() progress {
	l.mu.Lock()
	defer l.mu.Unlock()
	p, at := progress{releasing: len(l.releases)}, time.Now()
	for _, r := range l.releases {
		if r.failure != nil {
			p.failing++
		}
		if p.since.IsZero() || r.since.Before(p.since) {
			p.since = r.since
		}
		w := releaseStatus{owner: r.owner, failure: r.failure, slow: r.slow(at), since: r.since}
		if len(p.top) == maxReported && compareStatus(w, p.top[maxReported-1]) > 0 {
			continue
		}
		w.why = r.reason(at)
		i, _ := slices.BinarySearchFunc(p.top, w, compareStatus)
		p.top = slices.Insert(p.top[:min(len(p.top), maxReported-1)], i, w)
	}
	return p
}

// reason says what r is waiting for. It is called with Ledger.mu held.
func (r *release) reason(at time.Time) string {
	switch {
	case r.why == "":
		return cmp.Or(r.activity, "starting")
	case r.slow(at):
		return fmt.Sprintf("still %s; before that, %s", r.activity, r.why)
	}
	return r.why
}

func (r *release) slow(at time.Time) bool {
	return r.activity != "" && at.Sub(r.activitySince) >= slowCall
}
