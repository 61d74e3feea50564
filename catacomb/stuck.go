package catacomb

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/pprof"
	"slices"
	"strings"
	"time"

	"github.com/sexton/sexton/internal/core"
	"github.com/sexton/sexton/internal/stacks"
)

// A StuckError says that a worker did not stop in time, and who is to blame.
type StuckError struct {
	// Workers are those that have not stopped, without the ones that are only
	// waiting for them.
	Workers []StuckWorker

	// Cause is the worker's failure so far, or else the context's error.
	Cause error
}

// A StuckWorker is a worker or a task that has not stopped.
type StuckWorker struct {
	Path   string
	For    time.Duration // since it was told to stop
	Status string        // see SetStatus
	Stack  string        // of each of its goroutines
}

// maxStuck is how many workers a StuckError's text names.
const maxStuck = 10

// Error names the workers on its first line, and gives their stacks below.
func (e *StuckError) Error() string {
	shown := e.Workers[:min(len(e.Workers), maxStuck)]
	var b strings.Builder
	b.WriteString("stuck stopping")
	separator := ": "
	for _, w := range shown {
		fmt.Fprintf(&b, "%s%s for %v", separator, w.Path, w.For.Round(time.Millisecond))
		if w.Status != "" {
			fmt.Fprintf(&b, " (%s)", w.Status)
		}
		separator = ", "
	}
	if more := len(e.Workers) - len(shown); more > 0 {
		fmt.Fprintf(&b, ", and %d more", more)
	}
	if e.Cause != nil {
		fmt.Fprintf(&b, ": %v", e.Cause)
	}
	for _, w := range shown {
		if w.Stack != "" {
			fmt.Fprintf(&b, "\n\n%s is at:\n%s", w.Path, strings.TrimSpace(w.Stack))
		}
	}
	return b.String()
}

// Unwrap returns Cause.
func (e *StuckError) Unwrap() error { return e.Cause }

func init() {
	core.Blocked = func(w core.Worker) error {
		v, err := newVigil(context.Background(), w)
		if err != nil {
			return err
		}
		defer v.end()
		return v.stuck(nil)
	}
	core.Outwait = outwait
}

// stuck says where the worker is. Cause is used if nothing in it has failed.
func (v *vigil) stuck(cause error) *StuckError {
	h := hunt{profile: stacks.Take(), deep: true}
	if v.site != nil && v.site.invoked.Load() {
		h.search(v.site)
	}
	if len(h.found) == 0 {
		w := StuckWorker{Path: v.group.Path, Stack: joinStacks(h.goroutines(v.ctx))}
		if !v.killed.IsZero() {
			w.For = time.Since(v.killed)
		}
		h.found = append(h.found, w)
	}
	if v.err != nil && len(h.failures) == 0 {
		cause = v.err // it has stopped, but its Kill has not returned
	} else if len(h.failures) > 0 {
		cause = &core.Failure{Errs: h.failures}
	}
	return &StuckError{Workers: h.found, Cause: cause}
}

// A slow shutdown is logged after firstNag, and each time its age has doubled.
// The last is some weeks on: a timer that never stopped would keep a synctest
// bubble from reporting its deadlock.
const (
	firstNag = 5 * time.Second
	lastNag  = firstNag << 19
)

// nagAfter is called with mu held.
func (c *Catacomb) nagAfter(d time.Duration) { c.nag = time.AfterFunc(d, c.logStuck) }

// logStuck logs c's own culprits. Its dying children log theirs.
func (c *Catacomb) logStuck() {
	c.mu.Lock()
	if c.phase == dead {
		c.mu.Unlock()
		return
	}
	if age := time.Since(c.since); age < lastNag {
		c.nagAfter(age + firstNag)
	}
	c.mu.Unlock()

	h := hunt{profile: stacks.Take()}
	h.search(c)
	for _, w := range h.found {
		core.Log(&c.scope, slog.LevelWarn, "slow to stop",
			"path", w.Path, "for", w.For.Round(time.Millisecond), "status", w.Status, "stack", w.Stack)
	}
}

// A hunt looks for who is holding a shutdown up.
type hunt struct {
	profile  *stacks.Profile
	deep     bool // also search the workers that are dying, which log for themselves
	found    []StuckWorker
	failures []error
}

func (h *hunt) search(c *Catacomb) {
	dying := c.noticeContext()
	c.mu.Lock()
	errs, age := c.errs, time.Since(c.since)
	working := c.work.open > 0
	var own, inner []*member
	for m := range c.members.all {
		switch {
		case m.site == nil:
			own = append(own, m)
		case m.awaited || !dying:
			inner = append(inner, m)
		}
	}
	c.mu.Unlock()
	if errs.failed() && len(h.failures) <= maxErrors {
		h.failures = append(h.failures, errs.result())
	}

	waiting := false // for a worker further in
	for _, m := range inner {
		before := len(h.found)
		switch {
		case m.site.isDead():
			if m.role == child && !m.ours {
				own = append(own, m) // in its own Kill or Wait
			}
			continue
		case m.site.noticeContext():
			if h.deep {
				h.search(m.site)
			}
		case m.role == child || !dying:
			// Its own Kill has not reached its catacomb, so that has no timer.
			if h.search(m.site); len(h.found) == before && dying {
				h.blame(m, age, h.goroutines(m.scope))
			}
		}
		waiting = true
	}

	for _, m := range own {
		goroutines := h.goroutines(m.scope)
		if waiting && onlyWaiting(goroutines) {
			continue
		}
		if m.isForeign() && !working {
			// A foreign worker's goroutines have the label of whoever made it.
			goroutines = append(goroutines, h.goroutines(&c.scope)...)
		}
		h.blame(m, age, goroutines)
	}
}

func (h *hunt) blame(m *member, age time.Duration, goroutines []stacks.Group) {
	h.found = append(h.found, StuckWorker{Path: m.scope.path, For: age, Status: m.scope.Status(), Stack: joinStacks(goroutines)})
}

// goroutines returns those that carry every label of ctx.
func (h *hunt) goroutines(ctx context.Context) []stacks.Group {
	path, _ := pprof.Label(ctx, core.Label)
	return slices.DeleteFunc(slices.Clone(h.profile.With(core.Label, path)), func(g stacks.Group) (differs bool) {
		pprof.ForLabels(ctx, func(key, value string) bool {
			differs = g.Labels[key] != value
			return !differs
		})
		return differs
	})
}

// onlyWaiting reports whether a member's own goroutines, as against those it
// started, are all waiting for another catacomb.
func onlyWaiting(goroutines []stacks.Group) bool {
	waiting := false
	for _, g := range goroutines {
		if g.Calls(core.FuncRun) {
			if !g.Calls("/catacomb.(*Catacomb).Wait") && !g.Calls("/catacomb.Stop") && !g.Calls("/catacomb.Await") {
				return false
			}
			waiting = true
		}
	}
	return waiting
}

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
