package lifecycle

import (
	"context"
	"runtime/pprof"
	"sync/atomic"

	"github.com/sexton/sexton/internal/errs"
	"github.com/sexton/sexton/internal/lockcheck/hook"
)

// A role is what an entry is to its owner.
type role uint8

const (
	roleWork       role = iota // Plan.Work, and the background tasks
	roleJob                    // Go
	roleService                // Keep
	roleCleanup                // OnDying or Defer
	roleChild                  // Add or Plan.Init
	roleImplicit               // invoked with the owner's context, and not added
	roleSupervised             // see Options.OnDead
)

// An Entry is a goroutine or a worker that a node shows and waits for.
type Entry struct {
	owner         *Node
	scope         *Scope      // labels its goroutines
	worker        Worker      // nil for a goroutine
	node          *Node       // the worker's; nil for a foreign worker
	onDead        func(error) // of a supervised worker
	role          role
	killIsBuiltin bool // the worker's Kill is the node's, and not user code

	// These are guarded by owner.mu.
	awaited    bool       // counted in owner.pending
	bound      bool       // the owner ends with it
	inForeign  bool       // in owner.foreign
	exited     bool       // handleExit has run
	hidden     bool       // left out of reports
	refs       int32      // reference count of its goroutines; 0 when it is not in owner.entries
	refusal    error      // why it could not start
	report     reportCall // the call of its Report that is in progress
	prev, next *Entry
}

// An entryList is a linked list, oldest first.
type entryList struct{ first, last *Entry }

func (l *entryList) all(yield func(*Entry) bool) {
	for e := l.first; e != nil && yield(e); e = e.next {
	}
}

func (l *entryList) add(e *Entry) {
	if e.prev = l.last; e.prev == nil {
		l.first = e
	} else {
		e.prev.next = e
	}
	l.last = e
}

func (l *entryList) remove(e *Entry) {
	if e.prev == nil {
		l.first = e.next
	} else {
		e.prev.next = e.next
	}
	if e.next == nil {
		l.last = e.prev
	} else {
		e.next.prev = e.prev
	}
	e.prev, e.next = nil, nil
}

// ref counts a reference to e, and lists e at the first. It is called with mu held.
func (n *Node) ref(e *Entry) {
	if e.refs++; e.refs > 1 {
		return
	}
	n.entries.add(e)
	if e.awaited = e.role != roleImplicit; e.awaited {
		n.pending++
	}
}

// unref is the reverse of ref. It is called with mu held.
func (n *Node) unref(e *Entry) {
	if e.refs == 0 {
		return // an implicit child that died as it was added
	}
	if e.refs--; e.refs > 0 {
		return
	}
	n.entries.remove(e)
	if e.awaited {
		n.pending--
	}
	if e.inForeign {
		delete(n.foreign, e.worker)
	}
}

// done drops a reference to e, and moves its owner on.
func (e *Entry) done() {
	n := e.owner
	n.mu.Lock()
	defer n.mu.Unlock()
	n.unref(e)
	n.advance()
}

type unlabelledKey struct{}

// CountUnlabelled returns a context under which nodes count the goroutines that
// they have started and that do not carry their labels yet. A leak check cannot
// see those. The context must not be inside a node.
func CountUnlabelled(ctx context.Context) context.Context {
	return context.WithValue(ctx, unlabelledKey{}, new(atomic.Int32))
}

// AllLabelled reports whether the count of [CountUnlabelled] is zero.
func AllLabelled(ctx context.Context) bool {
	return ctx.Value(unlabelledKey{}).(*atomic.Int32).Load() == 0
}

// launch runs f on a goroutine, which takes over one reference to e. OnExit gets
// f's result, however f ends.
func (e *Entry) launch(f func(context.Context) error, onExit func(*Entry, error)) {
	unlabelled := e.owner.unlabelled
	if unlabelled == nil {
		go e.run(f, onExit)
		return
	}
	unlabelled.Add(1)
	go func() {
		pprof.SetGoroutineLabels(e.scope)
		unlabelled.Add(-1)
		e.run(f, onExit)
	}()
}

func (e *Entry) run(f func(context.Context) error, onExit func(*Entry, error)) {
	if hook.Locks != nil {
		hook.Locks.Join(e.lockGroup())
	}
	guard(e.scope, f, func(err error) { onExit(e, err) }, func() {
		if hook.Locks != nil {
			hook.Locks.Leave()
		}
		e.done()
	})
}

// handleExit decides what the end of Work, a task or a child means for its owner.
func (e *Entry) handleExit(err error) {
	n := e.owner
	reason, stopping := ended, n.SelfOrOwnerDying()
	if stopping {
		reason = killed
	}
	clean := stopping && errs.IsClean(err)
	fatal := !clean && isFatal(err)
	if clean {
		n.keepDelay(err)
	}
	if err == nil && e.role == roleWork && n.phase().dying() {
		return // the usual end, which needs no lock
	}

	n.mu.Lock()
	e.exited = true
	first := n.firstFailedChild == e
	if first {
		n.firstFailedChild = nil
	}
	switch {
	case first && err != nil && !clean:
		n.outcome.addFirstCause(e.scope.path, err, fatal)
	case first && e.bound:
		n.outcome.addFirstCause(e.scope.path, errs.ErrEnded, false)
	case clean:
		if e.role == roleWork {
			n.outcome.cleanEnd = err
		}
	case err != nil:
		n.outcome.addCause(e.scope.path, err, fatal)
	case e.role == roleService || e.bound:
		if !stopping {
			n.outcome.addCause(e.scope.path, errs.ErrEnded, false)
		}
	default:
		if e.role != roleChild {
			n.jobs--
		}
		if e.role == roleChild || n.jobs > 0 {
			n.mu.Unlock()
			if !stopping {
				e.logIfCanceled()
			}
			return
		}
	}
	n.stopAndUnlock(reason)
}
