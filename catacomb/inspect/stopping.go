package inspect

import (
	"cmp"
	"slices"
	"time"

	"github.com/sexton/sexton/internal/lifecycle"
)

func (n *node) isStopping() bool {
	return n.State == lifecycle.StateDying || n.State == lifecycle.StateStopping
}

// stuck returns the innermost workers that have been stopping for longer than limit.
//
// An engine stops its manifolds in turn, and a catacomb runs its cleanups in turn, so a
// healthy shutdown can take many times the limit. Hence an owner's time counts from the
// latest step of the shutdown inside it. That cannot excuse it for ever, since no worker
// or task starts under an owner that is dying.
func (t *tree) stuck(limit time.Duration) []*node {
	lastStep := make([]time.Time, len(t.nodes))    // of each node, or of anything in it
	stepInChild := make([]time.Time, len(t.nodes)) // the latest of those inside its children
	for _, n := range slices.Backward(t.nodes) {
		if n.owner == nil || !n.owner.isStopping() {
			continue
		}
		step := later(lastStep[n.id], n.toldToStop())
		if n.State == lifecycle.StateStopped {
			step = n.Since
		}
		stepInChild[n.owner.id] = later(stepInChild[n.owner.id], lastStep[n.id])
		lastStep[n.owner.id] = later(lastStep[n.owner.id], step)
	}

	var found []*node
	covered := make([]bool, len(t.nodes))
	for _, n := range slices.Backward(t.nodes) {
		told, step := n.toldToStop(), lastStep[n.id]
		if n.State == lifecycle.StateDying && len(n.children) == 0 && n.owner != nil {
			step = stepInChild[n.owner.id] // a task may be waiting for an engine beside it
		}
		if !covered[n.id] && !told.IsZero() && t.age(later(told, step)) > limit {
			found, covered[n.id] = append(found, n), true
		}
		if covered[n.id] && n.owner != nil {
			covered[n.owner.id] = true
		}
	}
	slices.Reverse(found)
	return found
}

// toldToStop returns when n was told to stop, or zero if it has not been.
func (n *node) toldToStop() time.Time {
	if !n.isStopping() || detail[int](n, lifecycle.DetailStopsAfter) > 0 {
		return time.Time{}
	}
	if turn := detail[time.Time](n, lifecycle.DetailUnblockedAt); !turn.IsZero() || n.State == lifecycle.StateDying {
		return cmp.Or(turn, n.Since)
	}
	// A program's own supervisor may give neither detail, so go by the dependents.
	since := n.Since
	for _, dependent := range n.neededBy {
		switch {
		case dependent.isStopping():
			return time.Time{}
		case dependent.State == lifecycle.StateWaiting || dependent.State == lifecycle.StateStopped:
			since = later(since, dependent.Since)
		}
	}
	return since
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
