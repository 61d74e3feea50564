package lockcheck

import (
	"runtime"
	"sync/atomic"

	"github.com/sexton/sexton/internal/lockcheck/graph"
)

// The runtime can prove that a goroutine will never wake: nothing that could run
// can reach what it is blocked on. This file turns that into reports.

// maxStuckShown is how many goroutines a Stuck report describes.
const maxStuckShown = 12

var looks struct {
	running  atomic.Bool // guards the rest
	nextAt   atomic.Int64
	reported []int64 // the goroutines dealt with
}

// anyOverdue says that some wait has passed its limit, at some time.
var anyOverdue atomic.Bool

// A stuckGoroutine is one that the runtime has proved will never wake.
type stuckGoroutine struct {
	id      int64
	worker  string
	trace   Trace
	held    []heldLock
	wants   heldLock // with no node, unless it waits for a mutex
	request *request
	isTest  bool // see Trace.runsTest
	scope   *Scope
}

// findStuckIfDue is findStuck for a timer. One look serves all waiters, and looks
// take at most a fifth of the time.
func findStuckIfDue() {
	if wait := load(&looks.nextAt) - now(); (wait <= 0 || wait > maxRetryGap) && !load(&looks.running) {
		findStuck(false)
	}
}

// findStuck reports, once each, the stuck goroutines that wait for a mutex, hold a
// lock or run a test. With all, it reports the others too.
//
//go:norace
func findStuck(all bool) {
	byScope := map[*Scope][]stuckGoroutine{}
	var scopes []*Scope
	stuck, traces := newlyStuck(all)
	g := enter(nil)
	for _, s := range stuck {
		if inferHandoffs && s.request != nil && g.reportSelfBlocked(s.request, true) {
			continue
		}
		byScope[s.scope], scopes = append(byScope[s.scope], s), append(scopes, s.scope)
	}
	for _, scope := range distinct(scopes) {
		// A Deadlock is not reported again, unless that is what will end a test.
		endsTest := false
		for _, s := range byScope[scope] {
			endsTest = endsTest || s.isTest && scope == nil && scope.isTest()
		}
		var rest []stuckGoroutine
		for _, s := range byScope[scope] {
			if endsTest || s.request == nil || !s.request.inReportedCycle() {
				rest = append(rest, s)
			}
		}
		if rest != nil {
			g.deliver(violation{kind: Stuck, scope: scope}, nil, func(r *Report) { r.describeStuck(rest, traces) })
		}
	}
	g.leave()
}

// newlyStuck looks, and returns those to report, by id, with the dump.
//
//go:norace
func newlyStuck(all bool) (stuck []stuckGoroutine, traces map[int64]Trace) {
	raceDisable()
	for !looks.running.CompareAndSwap(false, true) {
		runtime.Gosched()
	}
	epoch := orders.Epoch()
	raceEnable()
	defer endLook(now())
	if !markLeaked() {
		return nil, nil
	}
	traces = Dump()
	done, records := map[int64]bool{}, map[int64]*goroutine{}
	for _, id := range looks.reported {
		done[id] = true
	}
	for _, g := range allGoroutines() {
		records[g.id] = g
	}
	var reported []int64
	for id, trace := range traces {
		if !trace.leaked() {
			continue
		}
		s := stuckGoroutine{id: id, trace: trace, scope: scopeOfID(id)}
		s.worker = s.scope.testName()
		leftBehind := false
		if g := records[id]; g != nil {
			leftBehind = s.fill(g, epoch)
		}
		// A test that waits for its subtests is stuck whenever they are.
		frames := trace.frames()
		inTesting := len(frames) > 0 && hasPrefix(frames[0].function, "testing.")
		s.isTest = !inTesting && trace.runsTest()
		wanted := s.request != nil || s.held != nil || s.isTest || all && !inTesting && !trace.inState("select (no cases)")
		if wanted && !done[id] && !leftBehind {
			stuck = append(stuck, s)
		}
		if wanted || done[id] {
			reported = append(reported, id)
		}
	}
	looks.reported = reported
	return graph.SortBy(stuck, func(s stuckGoroutine) int64 { return s.id }), traces
}

func endLook(began int64) {
	ended := now()
	store(&looks.nextAt, ended+max(firstLook/2, 4*(ended-began)))
	store(&looks.running, false)
}

// fill copies what g waits for and holds. It reports whether that dates from an
// earlier test.
//
//go:norace
func (s *stuckGoroutine) fill(g *goroutine, epoch graph.Epoch) (leftBehind bool) {
	s.worker, s.held = workerName(g), g.heldLocks()
	if r := g.blockedOn(); r != nil {
		s.request, s.wants = r, r.wants()
		return r.epoch != epoch
	}
	for h, i := g.holds, g.used; i > 0 && h != nil; h, i = h.next, i-1 {
		if h.live() && h.epoch == epoch {
			return false
		}
	}
	return s.held != nil
}

// describeStuck shows each wait for a mutex with the holders, and then the others.
// Goroutines that are blocked alike are shown once.
func (r *Report) describeStuck(stuck []stuckGoroutine, traces map[int64]Trace) {
	type likeness struct {
		node  *node
		place string
	}
	var firsts []stuckGoroutine
	alike := map[likeness]int{}
	likenessOf := func(s stuckGoroutine) likeness { return likeness{s.wants.node, s.trace.place()} }
	for _, s := range graph.SortBy(stuck, stuckGoroutine.rank) {
		r.Hangs, r.TestHangs = r.Hangs || s.isTest || s.request != nil, r.TestHangs || s.isTest
		if alike[likenessOf(s)]++; alike[likenessOf(s)] == 1 {
			firsts = append(firsts, s)
		}
	}
	shown, explained := map[int64]bool{}, map[*node]bool{}
	for _, s := range firsts[:min(len(firsts), maxStuckShown)] {
		if shown[s.id] {
			continue
		}
		shown[s.id] = true
		blocked := "is blocked in " + s.trace.waitReason()
		if s.request != nil {
			blocked = "waits for " + r.addLock(s.wants)
		}
		if more := alike[likenessOf(s)] - 1; more > 0 {
			blocked += ", with " + itoa(int64(more)) + " more like it,"
		}
		steps := []step{stackStep("Goroutine "+r.who(s.id, s.worker)+" "+blocked+" at:", s.wants.at[:]).withTrace(s.trace)}
		for _, h := range s.held[:min(len(s.held), maxStuckShown)] {
			steps = append(steps, stackStep("and holds "+r.addLock(h)+", taken at:", h.at[:]))
		}
		r.addParagraph(steps...)
		if n := s.wants.node; n != nil && !explained[n] {
			explained[n] = true
			var others []heldLock
			for _, h := range n.holders() {
				if !shown[h.goroutine] && len(others) < maxStuckShown {
					others, shown[h.goroutine] = append(others, h), !traces[h.goroutine].inLock()
				}
			}
			r.addHolders(others, traces)
		}
	}
	if len(firsts) > maxStuckShown {
		r.addParagraph(step{text: "Goroutines are stuck in " + itoa(int64(len(firsts)-maxStuckShown)) + " more places."})
	}
	r.Locks, r.summary = distinct(r.Locks), "1 goroutine can never wake"
	if len(stuck) > 1 {
		r.summary = itoa(int64(len(stuck))) + " goroutines can never wake"
	}
	if len(r.Locks) > 0 {
		r.summary += ", with " + join(r.Locks[:min(len(r.Locks), maxStuckShown)], ", ") + " held"
	} else {
		r.names = append(r.names, &lockName{full: userFrame(firsts[0].trace.frames()).name()})
	}
	r.advice = "Nothing that is still able to run can reach what they wait for." +
		"\nUnlock before waiting for another goroutine, and give each wait a way to end."
}

// rank puts those that wait for a mutex first, then holders, then tests.
func (s stuckGoroutine) rank() int {
	switch {
	case s.request != nil:
		return 0
	case s.held != nil:
		return 1
	case s.isTest:
		return 2
	}
	return 3
}
