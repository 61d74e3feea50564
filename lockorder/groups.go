//go:build !lockorder_off

package lockorder

import (
	"sync/atomic"

	"github.com/sexton/sexton/internal/lockcheck/goruntime"
	"github.com/sexton/sexton/internal/lockcheck/hook"
)

func init() { hook.Locks = groupChecker{} }

var (
	// awaiters queues the goroutines that wait for a group, by its address.
	awaiters [1024]shard

	// holdingAwaiters counts those that hold a lock. A ring through a group
	// needs one, so while there is none, groups need no searching.
	holdingAwaiters atomic.Int32
)

type shard struct {
	mu    goruntime.Mutex
	first *wait
}

//go:norace
func shardOf(group *hook.Group) *shard {
	return &awaiters[uint64(goruntime.Addr(group))*0x9e3779b97f4a7c15>>32%uint64(len(awaiters))]
}

//go:norace
func groupsMatter() bool {
	goruntime.Mute()
	n := holdingAwaiters.Load()
	goruntime.Unmute()
	return n > 0
}

// groupChecker follows goroutines into catacombs and into waits for them.
type groupChecker struct{}

//go:norace
func (groupChecker) Join(group *hook.Group) {
	g := enter(nil)
	g.group = group
	g.leave()
}

//go:norace
func (groupChecker) Leave() {
	g := enter(nil)
	g.group = nil
	g.leave()
}

//go:norace
func (groupChecker) Await(group *hook.Group) {
	g := enter(nil)
	if g.group != nil || g.holding() {
		w := g.newWait()
		w.group = group
		w.enqueue()
		if groupsMatter() {
			g.checkRing(nil)
		}
	}
	g.leave()
}

//go:norace
func (groupChecker) Resume() {
	g := enter(nil)
	if w := g.wait; w != nil {
		w.dequeue()
		w.group = nil
	}
	g.leave()
}
