package lifecycle

import (
	"time"
)

// A Description is what a report says of any node or entry.
type Description struct {
	Name, State, Status string
	Since               time.Time // when State began
	WaitingSince        time.Time // when its oldest wait began
	NextTry             time.Time // of that wait, if it has one
	Error               string    // of the oldest wait that has one
	FailingSince        time.Time // when that began
	DroppedLines        int       // from the log of a tree, at its root
}

// An EntrySnapshot is an entry at one moment.
type EntrySnapshot struct {
	Description // unless it has a node, which is the one to ask

	Entry  *Entry
	Worker Worker // nil for a task
	Node   *Node  // nil for a task or a foreign worker
	Added  bool   // by Add or Plan.Init, so its owner waits for its own Wait method
}

// Describe says what n itself is doing.
func (n *Node) Describe() Description {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.describe()
}

func (n *Node) describe() Description {
	d := n.scope.describe()
	switch p := n.phase(); {
	case p.dead():
		d.State = StateDead
	case p.dying():
		d.State = StateDying
	case p.invoked():
		d.State = StateRunning
	default:
		d.State = StateInert
	}
	return d
}

// Snapshot returns n, its tasks and children, and whether it has an error so far.
func (n *Node) Snapshot() (self Description, entries []EntrySnapshot, hasError bool) {
	n.checkContext()
	n.mu.Lock()
	self, hasError = n.describe(), n.outcome.hasError()
	for e := range n.entries.all {
		if e == &n.work || e.hidden {
			continue
		}
		s := EntrySnapshot{Entry: e, Worker: e.worker, Node: e.node, Added: e.role == roleChild}
		if e.node == nil {
			s.Description = e.scope.describe()
			if s.State = self.State; n.phase().dying() && self.Since.After(s.Since) {
				s.Since = self.Since
			}
		}
		entries = append(entries, s)
	}
	n.mu.Unlock()
	if t := n.shared.Load(); t != nil {
		self.DroppedLines = t.log.droppedLines()
	}
	return self, entries, hasError
}
