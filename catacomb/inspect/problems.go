package inspect

import (
	"sync"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/lifecycle"
)

// A Problem is a worker or a task that needs attention.
type Problem struct {
	// Kind is "deadlocked", "dead", "stuck stopping", "failed", "not answering",
	// "missing an input", "backing off", "restarting", "failing", "recovering" or
	// "waiting". More may be added.
	Kind string `json:"kind"`

	// Severity is "critical" for what will not recover by itself, "warning" for what is
	// failing or overdue but still trying, and "notice" for what may be healthy.
	Severity string `json:"severity"`

	Path   string    `json:"path"`             // starts with the root's name
	Since  time.Time `json:"since,omitzero"`   // when the problem began; zero if that is unknown
	Reason string    `json:"reason,omitempty"` // an error or a status, which can hold secrets
}

// Problems returns what is wrong with root and all that it owns, most urgent first, as
// the JSON of [Handler] lists it. It gives root causes: a worker that only waits for a
// broken input is left out. It takes no goroutine profile.
//
// If root's Report method panics, or blocks for a second and a half, the problem is that
// root is "not answering". Calls with an equal root share a Report that is in progress,
// so one that hangs costs one goroutine. The path is then root's type. A nil root is
// "not answering" too.
func Problems(root catacomb.Reporter) []Problem {
	if lifecycle.IsNil(root) {
		return []Problem{{Kind: unresponsive.String(), Severity: critical.String(), Reason: "inspect: Problems was given a nil root"}}
	}
	t := sharedSource(root).fetch().tree()
	t.diagnose(readLocks())
	return flatten(findGroups(t.nodes))
}

// busySources has a *source for each root whose Report is being called for Problems.
var busySources sync.Map

func sharedSource(root catacomb.Reporter) *source {
	s := &source{root: root}
	if !lifecycle.Comparable(root) {
		return s
	}
	s.onIdle = func() { busySources.CompareAndDelete(root, s) }
	shared, _ := busySources.LoadOrStore(root, s)
	return shared.(*source)
}

// flatten returns a Problem for each worker of the groups.
func flatten(groups []group) []Problem {
	var problems []Problem
	for _, g := range groups {
		for _, n := range g.workers {
			problems = append(problems, Problem{
				Kind:     g.kind.String(),
				Severity: g.kind.severity().String(),
				Path:     n.path(),
				Since:    encodable(n.problemSince()),
				Reason:   n.reason(),
			})
		}
	}
	return problems
}
