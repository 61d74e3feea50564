package lockcheck

import (
	"sync/atomic"

	"github.com/sexton/sexton/internal/lockcheck/hook"
)

var (
	// awaiters queues the goroutines that wait for a group, by its address.
	awaiters [1024]awaiterShard

	// holdingAwaiters counts those that hold a lock. A cycle through a group
	// needs one, so while there is none, groups need no searching.
	holdingAwaiters atomic.Int32
)

type awaiterShard struct {
	mu    mutex
	first *wait
}

//go:norace
func shardOf(group *hook.Group) *awaiterShard {
	return &awaiters[uint64(addressOf(group))*0x9e3779b97f4a7c15>>32%uint64(len(awaiters))]
}

//go:norace
func anyAwaiterHolds() bool {
	raceDisable()
	n := holdingAwaiters.Load()
	raceEnable()
	return n > 0
}

// GroupChecker is the hook.Checker. Its methods are documented there.
type GroupChecker struct{}

//go:norace
func (GroupChecker) Join(group *hook.Group) {
	g := enterFrom(nil)
	g.group = group
	g.leave()
}

//go:norace
func (GroupChecker) Leave() {
	g := enterFrom(nil)
	g.group = nil
	g.leave()
}

//go:norace
func (GroupChecker) Await(group *hook.Group) {
	g := enterFrom(nil)
	if g.group != nil || g.holding() {
		w := g.newWait()
		w.group = group
		w.enqueue()
		if anyAwaiterHolds() {
			g.checkDeadlock(nil)
		}
	}
	g.leave()
}

//go:norace
func (GroupChecker) Held() []string {
	g := enterFrom(nil)
	defer g.leave()
	var names []string
	for _, h := range g.heldLocks() {
		names = append(names, h.String()+", taken at "+callSite(h.at[:]))
	}
	return names
}

//go:norace
func (GroupChecker) Resume() {
	g := enterFrom(nil)
	if w := g.wait; w != nil {
		w.dequeue()
		w.group = nil
	}
	g.leave()
}
