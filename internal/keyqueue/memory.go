package keyqueue

import (
	"maps"
	"time"
)

// Neither a map nor a slice gives back the room that a burst took, so they are replaced
// once most of it is unused. A queue that is busy with burst after burst keeps it between them.
const (
	minShrink      = 256 // keys
	shrinkInterval = time.Second
)

// newItem returns a key's item, in the state from which Add has nothing to undo.
func (q *Queue[K]) newItem(key K) *Item[K] {
	if q.items == nil {
		q.items = make(map[K]*Item[K])
	}
	it := q.spare.first
	if it != nil {
		q.spare.remove(it)
	} else {
		it = new(Item[K])
	}
	it.Key, it.State = key, Resting
	q.items[key] = it
	q.peak = max(q.peak, len(q.items))
	return it
}

func (q *Queue[K]) forget(now Time, it *Item[K]) {
	q.clearFailures(it)
	delete(q.items, it.Key)
	*it = Item[K]{}
	q.spare.push(it)
	q.shrink(now)
}

func (q *Queue[K]) isOversized() bool { return q.peak > minShrink && len(q.items) < q.peak/16 }

func (q *Queue[K]) shrink(now Time) {
	if now < q.nextShrink || !q.isOversized() {
		return
	}
	items := make(map[K]*Item[K], len(q.items))
	maps.Copy(items, q.items)
	q.items, q.peak, q.spare = items, len(items), itemList[K]{}
	q.delayed, q.nextShrink = append(itemHeap[K](nil), q.delayed...), now.Add(shrinkInterval)
}
