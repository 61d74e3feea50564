package lifecycle

import (
	"context"
	"log/slog"

	"github.com/sexton/sexton/internal/errs"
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
		if err := e.node.result(); e.onDead != nil {
			defer e.done()
			e.onDead(err)
		} else if e.node.outcome.failed() && e.isUnowned() {
			e.awaitAdoption()
		} else {
			e.done()
		}
	}()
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
