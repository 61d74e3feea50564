package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sexton/sexton/internal/errs"
)

// Add makes w a child, or else stops it.
func (n *Node) Add(w Worker) error {
	if !n.phase().invoked() {
		return Refuse(context.Background(), errs.ErrNotInvoked, w)
	}
	if n.beginCall() != nil {
		if n.owns(w) {
			return errs.ErrDying
		}
		return Refuse(&n.scope, errs.ErrDying, w)
	}
	defer n.endCall()
	_, err := n.adopt(w, true)
	return err
}

// owns reports whether w is known to be n's child.
func (n *Node) owns(w Worker) bool {
	e, err := newChild(w)
	switch {
	case err != nil:
		return false
	case e.node != nil:
		parent := e.node.parent.Load()
		return parent != nil && parent.owner == n && parent.role == roleChild
	case !Comparable(w):
		return false
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.foreign[w] != nil
}

// adopt makes w a child, even if n is dying, and returns its entry. The caller
// must be counted in n.pending. If w is refused, adopt waits for it to stop only
// if wait is set: Invoke has more to adopt, and will wait for n.
func (n *Node) adopt(w Worker, wait bool) (*Entry, error) {
	e, err := newChild(w)
	if err != nil {
		return nil, err
	}
	e.owner = n
	child := e.node
	if child == nil {
		return n.adoptForeign(e)
	}

	e.scope = &n.scope
	invoked := child.phase().invoked()
	if invoked {
		e.scope = &child.scope
	}
	before, err := setParent(e)
	switch {
	case err != nil:
		return nil, err
	case before != nil && before.role == roleChild:
		n.mu.Lock()
		defer n.mu.Unlock()
		return before, before.refusal
	case child.inert != nil:
		if err = n.startInert(child); err != nil && !e.killIsBuiltin {
			err = n.stopWrapper(e, err, wait)
		}
	case !invoked:
		err = n.stopUninvoked(e)
	}

	n.mu.Lock()
	if e.refusal = err; err != nil {
		n.mu.Unlock()
		return nil, err
	}
	if child.inert != nil {
		e.scope = &child.scope
	}
	n.ref(e)
	if before != nil && before.owner == n {
		n.unref(before) // in one step, so that a report shows it once
	}
	kill := n.phase().dying() && e.kill()
	n.mu.Unlock()
	if before != nil {
		before.done()
	}
	if kill {
		child.Kill()
	}
	if n.failing.Load() {
		child.EndDrains()
	}

	child.mu.Lock()
	defer child.mu.Unlock()
	if child.phase().dead() {
		e.nodeDied(child.outcome.hasError())
	} else {
		child.notifyDead = e
	}
	return e, nil
}

// reparenting makes the check for a cycle and the change of parent one step.
var reparenting sync.Mutex

// setParent makes e the parent entry of its node, and returns the one before. If
// the node is a child of the same owner already, nothing changes.
func setParent(e *Entry) (*Entry, error) {
	reparenting.Lock()
	defer reparenting.Unlock()
	if parent := e.node.parent.Load(); parent != nil && parent.role != roleImplicit {
		if parent.owner == e.owner && parent.role == roleChild {
			return parent, nil
		}
		return nil, fmt.Errorf("%w: %s belongs to %s", errs.ErrOwned, e.node.pathOrName(e.worker), parent.owner.scope.path)
	}
	for up := e; up != nil; up = up.owner.parent.Load() {
		if up.owner == e.node {
			return nil, fmt.Errorf("%w: %s would own itself", errs.ErrOwned, e.node.scope.path)
		}
	}
	e.node.holdsUp(e.owner, true)
	return e.node.parent.Swap(e), nil
}

func (n *Node) startInert(child *Node) error {
	err := child.inert.start(&n.scope)
	switch {
	case err == nil:
		return nil
	case n.checkContext() && (errs.IsClean(err) || errs.Is(err, n.scope.Err())):
		child.Kill()
		return errs.ErrDying
	case !child.phase().dying():
		child.Fail(err) // a bad config, for its own Wait to return too
	}
	return err
}

// stopWrapper stops, by its own methods, a child that embeds an inert worker
// which could not start. It returns refusal with whatever else went wrong.
func (n *Node) stopWrapper(e *Entry, refusal error, wait bool) error {
	stop := func(context.Context) error {
		e.worker.Kill()
		err := e.worker.Wait()
		if errs.IsClean(err) || err == e.node.Wait() { //nolint:errorlint // the node's is the refusal, and a pointer
			return nil
		}
		return err
	}
	if !wait {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.startDeferred(deferred{name: nameOf(e.worker), f: stop})
	} else if err := n.stopRefused(e, stop); err != nil {
		return errors.Join(refusal, withPath("", err))
	}
	return refusal
}

// stopUninvoked kills a child whose node was never invoked, by its own method and
// for good.
func (n *Node) stopUninvoked(e *Entry) error {
	err := errors.Join(fmt.Errorf("%s: %w", nameOf(e.worker), errs.ErrNotInvoked), n.stopRefused(e, e.callKill))
	e.node.Kill()
	return err
}

// stopRefused runs stop, which calls the methods of a worker that is not a child.
func (n *Node) stopRefused(e *Entry, stop func(context.Context) error) error {
	defer BeginCall(&n.scope, time.Now(), "stopping", nameOf(e.worker)).End()
	return guardAndWait(&n.scope, stop)
}

func (n *Node) adoptForeign(e *Entry) (*Entry, error) {
	w := e.worker
	e.scope = n.newScope(&n.scope, nameOf(w))
	if t, ok := w.(*tombWorker); ok && !t.owner.CompareAndSwap(nil, n) {
		if owner := t.owner.Load(); owner != n {
			return nil, fmt.Errorf("%w: %s belongs to %s", errs.ErrOwned, t.name, owner.scope.path)
		}
	}
	comparable := Comparable(w)

	n.mu.Lock()
	defer n.mu.Unlock()
	if comparable {
		if known := n.foreign[w]; known != nil {
			return known, nil
		}
		if n.foreign == nil {
			n.foreign = make(map[Worker]*Entry)
		}
		n.foreign[w], e.inForeign = e, true
	}
	n.ref(e)
	if n.phase().dying() {
		e.kill()
	}
	e.collectResult()
	return e, nil
}

// joinContextOwner makes n an implicit or supervised child of the node whose
// context it was invoked with, unless it has an owner. It is called with n.mu
// held, and before Invoke looks at the context: so either that node finds n as it
// dies, or n finds its context ended.
func (n *Node) joinContextOwner(above *Scope, onDead func(error)) {
	if n.parent.Load() != nil {
		return
	}
	owner := above.node
	e := &Entry{owner: owner, role: roleImplicit, worker: n.self, node: n, scope: &n.scope, onDead: onDead}
	if onDead != nil {
		e.role = roleSupervised
	}
	// Through any other context, there is no telling whether the cancellation
	// will reach n until it is tried.
	willWait := e.role == roleSupervised || n.ctx.Done() == above.Done()

	owner.mu.Lock()
	defer owner.mu.Unlock()
	if !n.parent.CompareAndSwap(nil, e) {
		return
	}
	if n.notifyDead = e; owner.phase().dead() {
		return
	}
	if willWait {
		n.holdsUp(owner, false)
	}
	owner.ref(e)
}

// awaitImplicitChildren makes n wait for each whose context has ended. It is
// called with mu held, while n is dying.
func (n *Node) awaitImplicitChildren() {
	for e := range n.entries.all {
		if e.role == roleImplicit && !e.awaited && e.node.ctx.Err() != nil {
			e.awaited = true
			n.pending++
			e.node.holdsUp(n, false)
		}
	}
}
