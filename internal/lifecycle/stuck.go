package lifecycle

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/pprof"
	"slices"
	"strings"
	"time"

	"github.com/sexton/sexton/internal/errs"
	"github.com/sexton/sexton/internal/pause"
	"github.com/sexton/sexton/internal/stacks"
)

// SlowStop is how long a shutdown may last before it is logged, and counts as a problem.
const SlowStop = 5 * time.Second

// The log repeats each time its age has doubled, for some weeks: a timer that never
// stopped would keep a synctest bubble from reporting its deadlock.
const lastSlowStopLog = SlowStop << 19

// strongSlowStop is how long the slow-stop timer keeps a node reachable, which hides a
// hung shutdown from the goroutineleak profile. Most stops are over by then, and do not
// pay for a weak pointer.
const strongSlowStop = 250 * time.Millisecond

// weakenSlowStopTimer sets the timer for the first log. Whatever blocks n refers to it,
// so n is not collected while there is anything to log.
func (n *Node) weakenSlowStopTimer() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.phase().dead() {
		n.slowStopTimer = pause.AfterFuncWeak(SlowStop-time.Since(n.scope.since), n, (*Node).logSlowStop)
	}
}

// logSlowStop logs the entries that block n. Its dying children log their own.
func (n *Node) logSlowStop() {
	n.mu.Lock()
	if n.phase().dead() {
		n.mu.Unlock()
		return
	}
	age := time.Since(n.scope.since)
	if age < lastSlowStopLog {
		n.slowStopTimer = pause.AfterFuncWeak(age+SlowStop, n, (*Node).logSlowStop)
	}
	n.mu.Unlock()

	if run := n.enclosingRun(); run != nil {
		run.onSlowStop()
	}
	f := stuckFinder{profile: n.tree().recentProfile()}
	f.search(n)
	logStuck(&n.scope, f.found)
	if len(f.found) > 0 && n.emitsEvents() {
		n.emitSlowStop(age)
	}
}

func logStuck(ctx context.Context, workers []errs.StuckWorker) {
	for _, w := range workers {
		Log(ctx, slog.LevelWarn, "slow to stop",
			"path", w.Path, "for", w.For.Round(time.Millisecond), "status", w.Status, "stack", w.Stack)
	}
}

// A stuckFinder looks for who is blocking a shutdown.
type stuckFinder struct {
	profile  *stacks.Profile
	deep     bool // also search the workers that are dying, which log for themselves
	found    []errs.StuckWorker
	failures []error
}

func (f *stuckFinder) search(n *Node) {
	dying := n.checkContext()
	n.mu.Lock()
	outcome, age := n.outcome, time.Since(n.scope.since)
	working := n.work.refs > 0
	var own, children []*Entry
	for e := range n.entries.all {
		switch {
		case e.node == nil:
			own = append(own, e)
		case e.awaited || !dying:
			children = append(children, e)
		}
	}
	n.mu.Unlock()
	if outcome.failed() && len(f.failures) <= maxErrors {
		f.failures = append(f.failures, outcome.err())
	}

	waiting := false // for a worker further in
	for _, e := range children {
		before := len(f.found)
		switch {
		case e.node.phase().dead():
			if e.role == roleChild && !e.killIsBuiltin || e.node.emitsEvents() && !pause.Closed(e.node.Dead()) {
				own = append(own, e) // in its own Kill or Wait, or in an observer
			}
			continue
		case e.node.checkContext():
			if f.deep {
				f.search(e.node)
			}
		case e.role == roleChild || !dying:
			// Its own Kill has not reached its node, so that has no timer.
			if f.search(e.node); len(f.found) == before && dying {
				f.add(e, age, f.goroutines(e.scope))
			}
		}
		waiting = true
	}

	for _, e := range own {
		goroutines := f.goroutines(e.scope)
		if waiting && onlyWaiting(goroutines) {
			continue
		}
		if e.worker != nil && e.node == nil && !working {
			// A foreign worker's goroutines have the label of whoever made it.
			goroutines = append(goroutines, f.goroutines(&n.scope)...)
		}
		f.add(e, age, goroutines)
	}
}

func (f *stuckFinder) add(e *Entry, age time.Duration, goroutines []stacks.Group) {
	f.found = append(f.found, errs.StuckWorker{Path: e.scope.path, For: age, Status: e.scope.Status(), Stack: joinStacks(goroutines)})
}

// goroutines returns those that carry every label of ctx.
func (f *stuckFinder) goroutines(ctx context.Context) []stacks.Group {
	path, _ := pprof.Label(ctx, Label)
	return slices.DeleteFunc(slices.Clone(f.profile.With(Label, path)), func(g stacks.Group) (differs bool) {
		pprof.ForLabels(ctx, func(key, value string) bool {
			differs = g.Labels[key] != value
			return !differs
		})
		return differs
	})
}

// onlyWaiting reports whether an entry's own goroutines, as against those it
// started, are all waiting for another node.
func onlyWaiting(goroutines []stacks.Group) bool {
	waiting := false
	for _, g := range goroutines {
		if RunsEntry(g) {
			if !stacks.Runs(g, (*Node).Wait) && !stacks.Runs(g, Stop) && !stacks.Runs(g, Await) {
				return false
			}
			waiting = true
		}
	}
	return waiting
}

// RunsEntry reports whether a node started g, to call Work, a task, a cleanup, or a
// child's Kill or Wait. Other goroutines may have inherited the same label.
func RunsEntry(g stacks.Group) bool { return stacks.Runs(g, (*Entry).run) }

// RunsReport reports whether a node started g to call a child's Report.
func RunsReport(g stacks.Group) bool { return stacks.Runs(g, runReportCall) }

// maxStacks bounds the text for a worker that has many goroutines.
const maxStacks = 20

func joinStacks(goroutines []stacks.Group) string {
	var texts []string
	for _, g := range goroutines[:min(len(goroutines), maxStacks)] {
		texts = append(texts, g.String())
	}
	if more := len(goroutines) - maxStacks; more > 0 {
		texts = append(texts, fmt.Sprintf("and %d more stacks\n", more))
	}
	return strings.Join(texts, "\n")
}
