package lifecycle

import (
	"cmp"
	"context"
	"runtime/pprof"
	"slices"
	"time"

	"gopkg.in/tomb.v2"

	"github.com/sexton/sexton/internal/pause"
)

// A phase is a step in a node's life. Only [Node.enter] changes it.
//
//	inert ──Invoke──▶ running ──▶ draining ──▶ cleaning ──▶ dead
//	  └──────Kill───▶ aborted ──────────Invoke──────────────▲
//
// No goroutine supervises a node: whoever ends the last thing that it waits for
// moves it on.
type phase uint32

const (
	inert   phase = iota
	aborted       // killed before Invoke
	running
	draining // waiting for Work, tasks, hooks and children
	cleaning // running the Defers, if it has any
	dead
)

func (p phase) invoked() bool { return p >= running }
func (p phase) dying() bool   { return p == aborted || p >= draining } // or dead
func (p phase) dead() bool    { return p == aborted || p == dead }

func (n *Node) phase() phase { return phase(n.current.Load()) }

// enter makes a transition. It is called with mu held. The phase is stored last,
// so whoever reads that n is dying also finds its context ended.
func (n *Node) enter(next phase) {
	switch since := &n.scope.since; {
	case n.phase() == aborted:
		n.cancel()
	case next == running:
		*since = time.Now()
	case next == aborted:
		*since = time.Now()
		n.markDead()
	case next == draining:
		*since = time.Now()
		if n.stopWatching != nil {
			n.stopWatching()
			n.stopWatching = nil
		}
		n.cancel()
		if t := n.tomb.Load(); t != nil {
			t.Kill(nil)
		}
	case next == dead:
		*since = since.Add(time.Since(*since)) // half the cost of time.Now
		if n.slowStopTimer != nil {
			n.slowStopTimer.Stop()
			n.slowStopTimer = nil
		}
		n.markDead()
	}
	n.current.Store(uint32(next))
}

// stopAndUnlock starts the dying, if it has not started, and releases mu.
func (n *Node) stopAndUnlock(reason stopReason) {
	if n.hasFailed() {
		defer n.endDrainsUnlessRequest() // after the kills, so that the end of a drain is a clean one
	}
	if n.phase().dying() {
		n.mu.Unlock()
		return
	}
	n.outcome.reason = reason
	if n.phase() == inert {
		n.enter(aborted)
		n.mu.Unlock()
		_ = n.result() // so that Dead is closed when Kill returns
		return
	}
	if n.failing.Load() {
		defer n.endDrainsOfChildren() // the stop is about to reach its implicit ones
	}
	n.enter(draining)

	var builtin []*Node
	for e := range n.entries.all {
		if e.role == roleChild && e.kill() {
			builtin = append(builtin, e.node)
		}
	}
	n.awaitImplicitChildren()
	n.deferred = slices.DeleteFunc(n.deferred, func(d deferred) bool {
		if d.isHook {
			n.startDeferred(d)
		}
		return d.isHook
	})
	if n.pending > 0 || len(n.deferred) > 0 {
		n.slowStopTimer = pause.AfterFunc(strongSlowStop, n.weakenSlowStopTimer)
	}
	n.advance()
	bound := n.notifyDying
	n.mu.Unlock()

	if bound != nil {
		bound.stopOwner()
	}
	if n.onDying != nil {
		n.onDying()
	}
	for _, child := range builtin {
		child.Kill()
	}
}

// advance starts the next cleanup, or makes n dead, if it is dying and has nothing
// left to wait for. It is called with mu held.
func (n *Node) advance() {
	if p := n.phase(); !p.dying() || p.dead() || n.pending > 0 {
		return
	}
	if n.awaitImplicitChildren(); n.pending > 0 {
		return
	}
	last := len(n.deferred) - 1
	if last < 0 {
		n.enter(dead)
		return
	}
	n.enter(cleaning)
	n.startDeferred(n.deferred[last])
	n.deferred = slices.Delete(n.deferred, last, last+1)
}

// checkContext reports whether n is dying, and starts the dying if its context
// has ended. The callback on the context does the same, but a little later.
func (n *Node) checkContext() bool {
	if p := n.phase(); p != running || n.ctx.Err() == nil && n.scope.Err() == nil {
		return p.dying()
	}
	reason := canceled
	if n.ctx.Err() == context.DeadlineExceeded {
		if reason = expired; n.ctx.Done() != nil {
			<-n.scope.Done() // let the deadline arrive, or cancel would hide it
		}
	}
	n.mu.Lock()
	n.stopAndUnlock(reason)
	return true
}

// SelfOrOwnerDying reports whether n or one of its owners is dying. A shutdown
// reaches contexts and workers one at a time, so a worker can see its effects
// before it is told. Asking from the top down lets each cancellation finish first.
func (n *Node) SelfOrOwnerDying() bool {
	if n.phase().dying() {
		return true
	}
	e := n.parent.Load()
	above := e != nil && e.owner.SelfOrOwnerDying() && e.role != roleImplicit
	return n.checkContext() || above
}

// markDead tells those who wait for n. It is called with mu held.
func (n *Node) markDead() {
	if t := n.tomb.Load(); t != nil || n.outcome.hasError() || n.emitsEvents() {
		t = cmp.Or(t, new(tomb.Tomb))
		t.Kill(nil)
		t.Go(n.finalError)
		n.tomb.Store(t)
	} else if n.notifyDead != nil {
		n.notifyDead.nodeDied(false)
	}
	n.changed.Broadcast()
}

// finalError is the tomb's only goroutine. Dead is closed when it returns.
func (n *Node) finalError() error {
	n.mu.Lock()
	outcome, notify, invoked := n.outcome, n.notifyDead, n.phase().invoked()
	n.mu.Unlock()

	err := outcome.err()
	if !invoked {
		return err
	}
	pprof.SetGoroutineLabels(&n.scope)
	if n.emitsEvents() && (notify == nil || notify.role != roleSupervised) {
		n.emitEnd(err)
	}
	if notify != nil {
		notify.nodeDied(err != nil)
	}
	return err
}

// useTomb returns the tomb, having made one in n's phase if there was none.
func (n *Node) useTomb() *tomb.Tomb {
	if t := n.tomb.Load(); t != nil {
		return t
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.tomb.Load() == nil {
		t := new(tomb.Tomb)
		if p := n.phase(); p.dead() {
			t.Go(func() error { return nil })
			<-t.Dead()
		} else if p.dying() {
			t.Kill(nil)
		}
		n.tomb.Store(t)
	}
	return n.tomb.Load()
}
