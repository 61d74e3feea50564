package lifecycle

import (
	"context"
	"log/slog"
	"time"

	"github.com/sexton/sexton/internal/errs"
	"github.com/sexton/sexton/internal/pause"
)

// kill is called with owner.mu held. It reports whether the caller must kill
// e.node once that is released. Any other Kill is user code, and gets a goroutine.
func (e *Entry) kill() (builtin bool) {
	if !e.killIsBuiltin {
		e.owner.ref(e)
		e.launch(e.callKill, (*Entry).handleKillExit)
	}
	return e.killIsBuiltin
}

func (e *Entry) callKill(context.Context) error {
	e.worker.Kill()
	return nil
}

// handleKillExit deals with a Kill that panicked, and may not have done its job.
func (e *Entry) handleKillExit(panicked error) {
	if panicked == nil {
		return
	}
	e.owner.mu.Lock()
	e.owner.outcome.addCause(e.scope.path, panicked, false)
	e.owner.mu.Unlock()
	if e.node != nil {
		e.node.Kill()
	}
}

// nodeDied is called when e's node is dead. Others may see that, and fail because
// of it, before the worker's own Wait has returned, so the first cause is reserved
// for a child that failed.
func (e *Entry) nodeDied(failed bool) {
	if n := e.owner; failed && e.role == roleChild {
		n.mu.Lock()
		if n.phase() == running && n.firstFailedChild == nil {
			n.firstFailedChild = e
		}
		n.mu.Unlock()
	}
	e.collectResult()
}

// collectResult starts the goroutine that takes a worker's result. A worker that
// has a node needs it only once that is dead.
func (e *Entry) collectResult() {
	if e.role == roleChild {
		e.launch(func(context.Context) error { return e.worker.Wait() }, (*Entry).handleExit)
		return
	}
	go func() {
		defer e.done()
		if err := e.node.result(); e.onDead != nil {
			e.onDead(err)
		} else if e.node.outcome.failed() {
			e.logIfUnowned(err)
		}
	}()
}

// ExpectChild says whether n is in a call, such as a manifold's Start, that returns a
// worker for n to take. An implicit child that fails meanwhile may be that worker.
func (n *Node) ExpectChild(expects bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.expectsChild = expects
	n.changed.Broadcast()
}

// adoptionGrace is how long a worker that has failed may take to get from its
// constructor to Add or Wait.
const adoptionGrace = time.Second

// logIfUnowned logs the failure of an implicit child, unless somebody takes it in
// time, or its owner expects it. The lines of one owner's children are in order of death.
func (e *Entry) logIfUnowned(err error) {
	unowned := func() bool {
		return e.node.waiters.Load() == 0 && !e.node.errorSeen.Load() && e.node.parent.Load() == e
	}
	if !unowned() {
		return
	}
	n, done := e.owner, make(chan struct{})
	defer close(done)
	n.mu.Lock()
	before := n.lastUnowned
	n.lastUnowned, e.hidden = done, true
	if n.expectsChild {
		show := pause.AfterFunc(LongWait, func() { // a standby's Start may never return
			n.mu.Lock()
			defer n.mu.Unlock()
			e.hidden = false
		})
		for n.expectsChild {
			n.changed.Wait()
		}
		show.Stop()
	}
	n.mu.Unlock()
	if unowned() {
		pause.Sleep(adoptionGrace-time.Since(e.node.Describe().Since), n.scope.Done())
	}
	if before != nil {
		<-before
	}
	if unowned() {
		LogRepeated(e.scope, slog.LevelError, "worker failed, and nobody owns it or waits for it", "error", err)
	}
}

// logIfCanceled logs a child that a context other than its owner's has stopped, which
// would otherwise look like any child that has finished.
func (e *Entry) logIfCanceled() {
	if e.node != nil && e.node.outcome.reason == canceled {
		LogRepeated(e.scope, slog.LevelWarn, "stopped because its context ended, though its owner still wants it",
			"owner", e.owner.scope.path, "reason", context.Cause(e.node.ctx))
	}
}

// Bind makes n own w, if it does not yet, and end with it: as w starts dying if it
// has a node, else when its Wait returns. The error of w, or else ErrEnded, is the
// first cause. The caller must be something that n waits for.
func (n *Node) Bind(w Worker) error {
	e, err := n.adopt(w, true)
	if err != nil {
		return err
	}
	n.mu.Lock()
	e.bound = true
	over := e.exited
	n.mu.Unlock()
	if e.node != nil {
		e.node.mu.Lock()
		e.node.notifyDying = e
		over = e.node.phase().dying()
		e.node.mu.Unlock()
	}
	if over {
		e.stopOwner()
	}
	return nil
}

// stopOwner stops the owner of a bound child that is dying. The child's error may
// be a while coming, so the first cause is reserved for it.
func (e *Entry) stopOwner() {
	n := e.owner
	if n.SelfOrOwnerDying() {
		n.Kill()
		return
	}
	n.mu.Lock()
	if n.phase() == running {
		if e.exited {
			n.outcome.addCause(e.scope.path, errs.ErrEnded, false)
		} else {
			n.firstFailedChild = e
		}
	}
	n.stopAndUnlock(ended)
}
