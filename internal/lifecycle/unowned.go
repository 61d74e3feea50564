package lifecycle

import (
	"log/slog"
	"time"

	"github.com/sexton/sexton/internal/pause"
)

// An implicit child that has failed is logged unless somebody takes it or waits for it in
// time. It may be on its way from its constructor to Add, or out of a manifold's Start.
const (
	adoptionGrace = time.Second
	expectedGrace = 5 * time.Minute // see ExpectChild; a standby's Start may never return
)

// ExpectChild says whether n is in a call, such as a manifold's Start, that returns a
// worker for n to take.
func (n *Node) ExpectChild(expects bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.expectsChild = expects
	n.changed.Broadcast()
}

func (e *Entry) isUnowned() bool {
	return e.node.waiters.Load() == 0 && !e.node.errorSeen.Load() && e.node.parent.Load() == e
}

// awaitAdoption takes over the reference to a failed implicit child. Those of one owner
// are dealt with in order of death, by the goroutine that brought the first.
func (e *Entry) awaitAdoption() {
	n := e.owner
	n.mu.Lock()
	e.hidden = true
	if n.unowned != nil {
		*n.unowned = append(*n.unowned, e)
		n.mu.Unlock()
		return
	}
	n.unowned = new([]*Entry)
	n.mu.Unlock()
	for ; e != nil; e = n.nextUnowned() {
		e.logIfUnowned()
		e.done()
	}
}

func (n *Node) nextUnowned() (e *Entry) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if queue := *n.unowned; len(queue) > 0 {
		e, queue[0], *n.unowned = queue[0], nil, queue[1:]
	} else {
		n.unowned = nil
	}
	return e
}

func (e *Entry) logIfUnowned() {
	n, died := e.owner, e.node.Describe().Since
	if e.isUnowned() {
		n.awaitExpectedChild(died.Add(expectedGrace))
	}
	if e.isUnowned() {
		// The scope that it was invoked in may be a cleanup's, which outlasts n's.
		pause.Sleep(adoptionGrace-time.Since(died), ScopeOf(e.node.ctx).Done())
	}
	if e.isUnowned() {
		LogRepeated(e.scope, slog.LevelError, "worker failed, and nobody owns it or waits for it", "error", e.node.result())
	}
}

func (n *Node) awaitExpectedChild(deadline time.Time) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.expectsChild {
		return
	}
	defer pause.AfterFunc(time.Until(deadline), func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.changed.Broadcast()
	}).Stop()
	for n.expectsChild && time.Now().Before(deadline) {
		n.changed.Wait()
	}
}
