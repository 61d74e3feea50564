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

// Report says what the ledger is waiting for. Its Status sums that up. Its Error is
// set for as long as anything is failing, a record is unusable, a resource is missing
// or a List is incomplete. Its Details have these keys when there is something to
// report, so an absent count is zero:
//
//	releasing       int                owners whose release is unfinished
//	releasingSince  time.Time          when the oldest of those began, also in an earlier process
//	retiring        int                live owners with a retired resource still to delete
//	failing         int                owners of either sort that are backing off
//	creating        int                creates that are waiting, or have run for 10 seconds
//	waiting         map[string]string  by owner, what those wait for; at most 20, failing, slow and old ones first
//	waitingSince    time.Time          when the oldest of all those began
//	nextTry         time.Time          when that one next tries
//	overdue         bool               a deletion has lasted longer than a healthy one can
//	failingSince    time.Time          when the oldest series of failures began
//	unusable        map[string]string  owners whose record is corrupt, too new or of an unknown kind; at most 20
//	strays          int                as of the last sweep, or call of Strays or Missing
//	missing         int                as of the last sweep or call of Missing
//	incompleteList  map[string]string  by kind, what its List of everything was found to lack
//	sweepError      string             why the last sweep failed
func (l *Ledger) Report() catacomb.Report {
	report := l.c.Report()
	report.Name = l.inert.Name()
	b := reportBuilder{progress: l.progress(), details: make(map[string]any), waiting: make(map[string]string)}
	maps.Copy(b.details, report.Details)
	b.addReleases()
	b.addCreates()
	b.addFindings(l.findings())
	b.addSweep()

	if len(b.waiting) > 0 {
		b.details["waiting"] = b.waiting
	}
	b.setTime(lifecycle.DetailWaitingSince, b.oldest.since)
	b.setTime(lifecycle.DetailFailingSince, earlier(earlier(b.releases.failingSince, b.creates.failingSince), b.sweep.failingSince))
	if next := cmp.Or(b.oldest.next, b.sweepRetry); next.After(b.at) {
		b.details[lifecycle.DetailNextTry] = next
	}
	report.Status = cmp.Or(strings.Join(b.statuses, "; "), report.Status)
	report.Error = cmp.Or(report.Error, strings.Join(b.problems, "; "))
	if len(b.details) > 0 {
		report.Details = b.details
	}
	return report
}

// A reportBuilder collects the parts of a report.
type reportBuilder struct {
	progress
	statuses, problems []string
	details            map[string]any
	waiting            map[string]string
	oldest             status
	sweepRetry         time.Time
}

func (b *reportBuilder) setCount(key string, n int) {
	if n > 0 {
		b.details[key] = n
	}
}

func (b *reportBuilder) setTime(key string, t time.Time) {
	if !t.IsZero() {
		b.details[key] = t
	}
}

func (b *reportBuilder) addWait(s status) {
	if b.oldest.since.IsZero() || s.since.Before(b.oldest.since) {
		b.oldest = s
	}
}

func (b *reportBuilder) addReleases() {
	sum := b.releases
	if sum.count == 0 {
		return
	}
	first, verb := sum.top[0], "releasing"
	if b.topIsRetiring {
		verb = "retiring resources of"
	}
	status := fmt.Sprintf("%s %q: %s", verb, first.owner, first.text(b.at))
	if sum.count > 1 {
		status = fmt.Sprintf("%s %d owners; %q: %s", verb, sum.count, first.owner, first.text(b.at))
	}
	if b.overdue {
		b.details[lifecycle.DetailOverdue] = true
		status += fmt.Sprintf(" (%q began %v ago)", sum.oldest.owner, b.at.Sub(sum.oldest.since).Round(time.Second))
	}
	b.statuses = append(b.statuses, status)
	if sum.failing > 0 {
		b.problems = append(b.problems, fmt.Sprintf("%s %s: %s", verb, nameOwners(first.owner, sum.failing), first.text(b.at)))
	}
	for _, s := range sum.top {
		b.waiting[s.owner] = s.text(b.at)
	}
	b.setCount("releasing", sum.count-b.retiring)
	b.setTime("releasingSince", b.releasingSince)
	b.setCount("retiring", b.retiring)
	b.setCount("failing", sum.failing)
	b.addWait(sum.oldest)
}

func (b *reportBuilder) addCreates() {
	sum := b.creates
	if sum.count == 0 {
		return
	}
	first := sum.top[0]
	describe := func(n int) string {
		return fmt.Sprintf("creating %s for %s: %s", first.what, nameOwners(first.owner, n), first.text(b.at))
	}
	b.statuses = append(b.statuses, describe(sum.count))
	if sum.failing > 0 {
		b.problems = append(b.problems, describe(sum.failing))
	}
	for _, s := range sum.top {
		if _, taken := b.waiting[s.owner]; !taken && len(b.waiting) < maxReported {
			b.waiting[s.owner] = fmt.Sprintf("creating %s: %s", s.what, s.text(b.at))
		}
	}
	b.setCount("creating", sum.count)
	b.addWait(sum.oldest)
}

// longSweep is how long one step of a sweep may take before it is a wait. Listing a
// large fleet takes longer than most calls.
const longSweep = time.Minute

func (b *reportBuilder) addSweep() {
	s := b.sweep
	if s.activity != "" && b.at.Sub(s.activitySince) >= longSweep {
		b.statuses = append(b.statuses, "sweeping: still "+s.activity)
		b.addWait(status{since: s.activitySince})
	}
	if s.failure != "" {
		b.details["sweepError"], b.sweepRetry = s.failure, s.next
		b.problems = append(b.problems, "sweeping: "+s.failure)
	}
}

// findings is what the ledger has found wrong with its records and its providers.
type findings struct {
	unusable, incomplete map[string]string
	strays, missing      int
	firstMissing         Resource
}

func (l *Ledger) findings() findings {
	l.mu.Lock()
	defer l.mu.Unlock()
	f := findings{unusable: maps.Clone(l.unusable), incomplete: make(map[string]string), strays: l.strays, missing: len(l.missing)}
	for _, r := range l.missing {
		if f.firstMissing.Owner == "" || compareResources(r, f.firstMissing) < 0 {
			f.firstMissing = r
		}
	}
	for _, k := range l.kinds {
		if k.partial.stands(time.Now()) {
			f.incomplete[k.Name] = k.partial.problem
		}
	}
	return f
}

func (b *reportBuilder) addFindings(f findings) {
	if owners := slices.Sorted(maps.Keys(f.unusable)); len(owners) > 0 {
		b.problems = append(b.problems, fmt.Sprintf("cannot act for %s: %s", nameOwners(owners[0], len(owners)), f.unusable[owners[0]]))
		for _, owner := range owners[min(len(owners), maxReported):] {
			delete(f.unusable, owner)
		}
		b.details["unusable"] = f.unusable
	}
	for _, kind := range slices.Sorted(maps.Keys(f.incomplete)) {
		b.problems, b.details["incompleteList"] = append(b.problems, f.incomplete[kind]), f.incomplete
	}
	if r := f.firstMissing; f.missing > 0 {
		b.problems = append(b.problems, fmt.Sprintf("missing from the provider's list: %s (%s) of %s", describe(r), r.ID, nameOwners(r.Owner, f.missing)))
	}
	b.setCount("strays", f.strays)
	b.setCount("missing", f.missing)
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
	problem := ""
	if err != nil {
		problem = err.Error()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if problem != "" {
		l.unusable[owner] = problem
	} else {
		delete(l.unusable, owner)
	}
}

// reportInventory puts the findings of a complete inventory in the report.
func (l *Ledger) reportInventory(inv *inventory) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unusable = maps.Clone(inv.unusable)
	if inv.results != nil {
		l.strays = len(inv.strays)
	}
}
