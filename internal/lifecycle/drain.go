package lifecycle

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sexton/sexton/internal/errs"
	"github.com/sexton/sexton/internal/pause"
)

// The causes with which a drain ends. Both are cancellations, so a worker may return them.
var (
	errGraceOver = fmt.Errorf("the time to drain is over: %w", context.Canceled)
	errNoDrain   = fmt.Errorf("no time to drain after a failure: %w", context.Canceled)
)

type drain struct{ cancel context.CancelCauseFunc }

// Drain is catacomb.Drain.
func Drain(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	draining, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	s := ScopeOf(ctx)
	stop := context.AfterFunc(ctx, func() {
		// An owner's failure passes over an implicit child whose context has yet to end.
		if s != nil && s.node.mustNotDrain() {
			cancel(errNoDrain)
		} else if pause.Sleep(grace, draining.Done()) {
			cancel(errGraceOver)
		}
	})
	if grace <= 0 && ctx.Err() != nil {
		cancel(errGraceOver)
	}
	unregister := func() {}
	if s != nil {
		unregister = s.node.addDrain(&drain{cancel})
	}
	return draining, func() {
		stop()
		unregister()
		cancel(nil)
	}
}

func (n *Node) addDrain(d *drain) (remove func()) {
	n.mu.Lock()
	if n.drains == nil {
		n.drains = make(map[*drain]struct{})
	}
	n.drains[d] = struct{}{}
	n.mu.Unlock()
	if n.mustNotDrain() {
		d.cancel(errNoDrain)
	}
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.drains, d)
	}
}

// mustNotDrain reports whether [Node.EndDrains] has reached n or an owner that it stops with.
func (n *Node) mustNotDrain() bool {
	for n != nil && !n.failing.Load() {
		n = n.stopsWith()
	}
	return n != nil
}

// stopsWith returns n's owner, unless n is an implicit child that its stop has not reached.
func (n *Node) stopsWith() *Node {
	if e := n.parent.Load(); e != nil && (e.role != roleImplicit || n.ctx.Err() != nil) {
		return e.owner
	}
	return nil
}

// hasFailed is called with mu held. A bound child that ends while it is wanted counts.
func (n *Node) hasFailed() bool { return n.outcome.failed() || n.firstFailedChild != nil }

// endDrainsUnlessRequest is called, with no lock held, once a dying node has failed.
func (n *Node) endDrainsUnlessRequest() {
	if !n.failing.Load() {
		if err, _ := n.Failure(); !isRequest(err) {
			n.EndDrains()
		}
	}
}

// isRequest reports whether err only asks an engine or a set for something, as
// ErrBounce does. That is a stop, and not a failure.
func isRequest(err error) bool {
	first, later := errs.Split(err)
	request := errs.Has(errs.Bounce, first) || errs.Has(errs.Missing, first) || errs.Has(errs.Uninstall, first)
	return request && later == nil && !errs.Has(errs.Fatal, first)
}

// EndDrains ends the drains of n and of all that it owns, now and later, because n or
// something that it relies on has failed.
func (n *Node) EndDrains() { endDrains([]*Node{n}) }

func (n *Node) endDrainsOfChildren() {
	n.mu.Lock()
	children := n.appendChildren(nil)
	n.mu.Unlock()
	endDrains(children)
}

// appendChildren appends the nodes that stop with n. It is called with mu held.
func (n *Node) appendChildren(nodes []*Node) []*Node {
	for e := range n.entries.all {
		if e.node != nil && e.node.stopsWith() == n {
			nodes = append(nodes, e.node)
		}
	}
	return nodes
}

func endDrains(todo []*Node) {
	for len(todo) > 0 {
		n := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		if n.failing.Swap(true) {
			continue
		}
		var drains []*drain
		n.mu.Lock()
		if len(n.drains) > 0 {
			drains = slices.Collect(maps.Keys(n.drains))
		}
		todo = n.appendChildren(todo)
		n.mu.Unlock()
		for _, d := range drains {
			d.cancel(errNoDrain)
		}
		if n.onFailure != nil {
			todo = append(todo, n.onFailure()...)
		}
	}
}
