package lifecycle

import "context"

// Spawn is [Node.Background] for a task whose panic or Goexit does not fail n. That goes
// to onPanic instead, which n waits for, and is then logged. F must return nil.
func (n *Node) Spawn(f func(context.Context) error, onPanic func(error)) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.phase() != running {
		return false
	}
	n.ref(&n.work)
	n.work.launch(f, func(_ *Entry, panicked error) {
		if panicked != nil {
			onPanic(panicked)
		}
	})
	return true
}
