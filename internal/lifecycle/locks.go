package lifecycle

import "github.com/sexton/sexton/internal/lockcheck/hook"

// lockGroup returns n's goroutines as the lock checker knows them. It is called
// only if hook.Locks is set.
func (n *Node) lockGroup() *hook.Group {
	if n.locks.Load() == nil {
		n.locks.CompareAndSwap(nil, new(hook.Group))
	}
	return n.locks.Load()
}

// holdsUp tells the lock checker that owner cannot end before n has. It replaces
// an earlier owner only if told to.
func (n *Node) holdsUp(owner *Node, replace bool) {
	switch {
	case hook.Locks == nil:
	case replace:
		n.lockGroup().Parent.Store(owner.lockGroup())
	default:
		n.lockGroup().Parent.CompareAndSwap(nil, owner.lockGroup())
	}
}

// lockGroup returns the group for a goroutine of e. A task has one of its own within
// its owner's, so that reports name the task.
func (e *Entry) lockGroup() *hook.Group {
	owner := e.owner.lockGroup()
	if e.scope == &e.owner.scope {
		return owner
	}
	task := &hook.Group{Path: e.scope.path}
	task.Parent.Store(owner)
	return task
}
