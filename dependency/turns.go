package dependency

import (
	"container/list"
	"fmt"
)

// turns limits how many runs start at once, for [SetConfig.MaxStarting].
type turns struct {
	limit int       // 0 is none
	taken int       // by runs that are Starting, or whose Start has yet to return
	queue list.List // of Waiting nodes, oldest first
}

// join queues n, unless it has a place already.
func (t *turns) join(n *node) {
	if n.place == nil {
		n.place = t.queue.PushBack(n)
	}
}

func (t *turns) leave(n *node) {
	if n.place != nil {
		t.queue.Remove(n.place)
		n.place = nil
	}
}

// next returns the node whose turn it is, if one may start.
func (t *turns) next() *node {
	if t.taken >= t.limit || t.queue.Len() == 0 {
		return nil
	}
	return t.queue.Front().Value.(*node)
}

// status says what a queued node waits for.
func (t *turns) status() string {
	return fmt.Sprintf("waiting for its turn to start: MaxStarting is %d", t.limit)
}

// startReturned is called however the Start of a run that took a turn has ended.
func (r *run) startReturned() {
	r.s.mu.Lock()
	defer r.s.unlock()
	r.inStart = false
	r.endTurn()
}

// endTurn gives up the run's turn once Start has returned and the node has left Starting.
// After a panic, the first comes before the second. It is called with mu held.
func (r *run) endTurn() {
	if r.hasTurn && !r.inStart && r.node.state != Starting {
		r.hasTurn = false
		r.s.turns.taken--
	}
}
