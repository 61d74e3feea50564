// Package keyqueue makes the decisions of a retry.Queue: which key is handled next, and
// what becomes of it afterwards. It has no lock, clock or goroutine, and calls no user code.
//
//	        Add              Take             Succeed, or Fail and Release
//	(none) ─────▶ Ready ───────────▶ Running ──────▶ (none), Ready, Delayed or Resting
//	                ▲
//	                └── Delayed, when it is due or on Add; Resting, on Add
package keyqueue

import (
	"container/heap"
	"math"
	"time"

	"github.com/sexton/sexton/internal/backoff"
)

// A Time is counted from any moment that the caller chooses.
type Time time.Duration

// Never is later than any other Time.
const Never Time = math.MaxInt64

// Add returns t+d, or Never if that is too late to represent.
func (t Time) Add(d time.Duration) Time { return t + min(Time(d), Never-t) }

// A State is where a key is.
type State uint8

// The states of a key.
const (
	Ready   State = iota // waiting for a worker
	Running              // being handled
	Delayed              // waiting for a time
	Resting              // failed for good, and waiting for an Add
)

// A lane is a line of ready keys.
type lane uint8

const (
	addedLane lane = iota // the keys that Add asked for
	dueLane               // those whose delay has ended
)

// An Item is a key that the queue knows. Its exported fields are for reading. It is
// reused once the key is done.
type Item[K comparable] struct {
	Key K
	At  Time // when it became Ready, or when it is due if it is Delayed

	Failures     int  // in a row
	FailingSince Time // if Failures is not 0

	State State
	added bool  // since it was last taken
	rests bool  // its last run asked for no other: it was done, or failed for good
	lane  lane  // if it is Ready or Running
	index int32 // in the heap

	floor      Time        // not even an Add runs it before this
	failure    *Failure[K] // nil unless it is one of the last to have failed
	prev, next *Item[K]    // in its lane
	order      uint64      // of being delayed, to break ties
}

// A Queue holds the keys that are not done. The zero value is ready to use.
type Queue[K comparable] struct {
	Backoff backoff.Fields

	items      map[K]*Item[K]
	peak       int         // of len(items), since it was made
	spare      itemList[K] // for reuse
	nextShrink Time

	lanes   [2]itemList[K]
	running [2]int // by lane
	turn    lane
	delayed itemHeap[K]
	delays  uint64

	failing         int
	retried, rested failureList[K]
}

// Counts says how many keys there are of each sort. A failing key may be in any state.
type Counts struct{ Ready, Running, Delayed, Failing int }

// Counts counts the keys.
func (q *Queue[K]) Counts() Counts {
	return Counts{q.Ready(), q.running[addedLane] + q.running[dueLane], len(q.delayed), q.failing}
}

// Ready returns how many keys are waiting for a worker.
func (q *Queue[K]) Ready() int { return q.lanes[addedLane].len + q.lanes[dueLane].len }

// Oldest returns since when a key has been waiting for a worker, or Never.
func (q *Queue[K]) Oldest() Time {
	oldest := Never
	for _, l := range q.lanes {
		if l.first != nil {
			oldest = min(oldest, l.first.At)
		}
	}
	return oldest
}

// NextDue returns when Advance next has something to do, or Never.
func (q *Queue[K]) NextDue() Time {
	due := Never
	if len(q.delayed) > 0 {
		due = q.delayed[0].At
	}
	if q.isOversized() {
		due = min(due, q.nextShrink)
	}
	return due
}

// Add asks for key to be handled as soon as it may be.
func (q *Queue[K]) Add(now Time, key K) {
	it := q.items[key]
	if it == nil {
		it = q.newItem(key)
	}
	if it.added {
		return
	}
	it.added = true
	switch it.State {
	case Running:
		return
	case Ready:
		q.lanes[dueLane].remove(it)
	case Delayed:
		heap.Remove(&q.delayed, int(it.index))
	}
	q.place(now, it)
}

// Advance moves on the keys that are due.
func (q *Queue[K]) Advance(now Time) {
	for len(q.delayed) > 0 && q.delayed[0].At <= now {
		q.place(now, heap.Pop(&q.delayed).(*Item[K]))
	}
	q.shrink(now)
}

// Take returns the key to handle next, which becomes Running, or nil if none is ready.
//
// When both lanes have keys, the worker goes to the one that has fewer workers, and they
// take turns if that is even. Turns alone would let slow retries hold all the workers.
func (q *Queue[K]) Take() *Item[K] {
	l := q.turn
	switch other := 1 - l; {
	case q.Ready() == 0:
		return nil
	case q.lanes[l].len == 0, q.lanes[other].len > 0 && q.running[other] < q.running[l]:
		l = other
	}
	it := q.lanes[l].first
	q.lanes[l].remove(it)
	q.running[l]++
	q.turn = 1 - l
	it.State, it.added = Running, false
	return it
}

// Succeed ends the run of a key, which is due again after the time given if that is positive.
func (q *Queue[K]) Succeed(now Time, it *Item[K], again time.Duration) {
	q.clearFailures(it)
	it.At, it.floor, it.rests = now.Add(max(again, 0)), 0, again <= 0
	q.Release(now, it)
}

// Release ends the run of a key that has failed.
func (q *Queue[K]) Release(now Time, it *Item[K]) {
	q.running[it.lane]--
	q.place(now, it)
}

// place puts a key that is in no lane or heap where it belongs.
func (q *Queue[K]) place(now Time, it *Item[K]) {
	if it.added || it.rests {
		it.At = it.floor // a key that rests is kept until then, even if its failure is not
	}
	switch {
	case it.At > now:
		q.delays++
		it.State, it.order = Delayed, q.delays
		heap.Push(&q.delayed, it)
	case it.added || !it.rests:
		if it.State, it.At, it.lane = Ready, now, dueLane; it.added {
			it.lane = addedLane
		}
		q.lanes[it.lane].push(it)
	case it.failure != nil:
		it.State = Resting
	default:
		q.forget(now, it)
	}
}
