package lifecycle

import (
	"time"

	"github.com/sexton/sexton/internal/errs"
)

// An engine or a set gives each run a node with an OnSlowStop, and asks here what has
// happened inside it.

// enclosingRun returns the nearest such node that n's error would reach, which may be n,
// or else nil.
func (n *Node) enclosingRun() *Node {
	for n.onSlowStop == nil {
		e := n.parent.Load()
		if e == nil || e.role != roleChild {
			return nil
		}
		n = e.owner
	}
	return n
}

// keepDelay saves the After of a clean end, which is otherwise dropped, for the supervisor.
// A retry loop that is stopped in such a wait returns one.
func (n *Node) keepDelay(clean error) {
	if delay := errs.Delay(clean); delay > 0 {
		if run := n.enclosingRun(); run != nil {
			run.mu.Lock()
			defer run.mu.Unlock()
			run.cleanDelay = max(run.cleanDelay, delay)
		}
	}
}

// CleanDelay returns the longest After among the clean ends in n, which is dead.
func (n *Node) CleanDelay() time.Duration { return n.cleanDelay }

// Failures returns what has gone wrong so far in n and in the children that were added
// to it, at any depth, and whether any of those is dying.
func (n *Node) Failures() (failures []error, dying bool) {
	for todo := []*Node{n}; len(todo) > 0; todo = todo[1:] {
		n := todo[0]
		n.mu.Lock()
		outcome := n.outcome
		dying = dying || n.phase().dying()
		for e := range n.entries.all {
			if e.role == roleChild && e.node != nil {
				todo = append(todo, e.node)
			}
		}
		n.mu.Unlock()
		if outcome.failed() {
			failures = append(failures, outcome.err())
		}
	}
	return failures, dying
}
