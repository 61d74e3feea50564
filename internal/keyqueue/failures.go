package keyqueue

import (
	"container/list"
	"iter"
	"time"
)

// MaxFailures is how many keys keep their last failure, of those that will be retried
// and again of those that rest. So an outage costs the same whatever its errors say.
const MaxFailures = 1000

// A Failure is how a run of a key failed.
type Failure[K comparable] struct {
	Name, Reason string        // of the key, and the error's text
	Permanent    bool          // it is not to be retried until it is added
	After        time.Duration // not even then, before this has passed

	// Fail sets these.
	Item *Item[K]
	At   Time

	element *list.Element
}

// A failureList holds a *Failure in each element, the latest first.
type failureList[K comparable] struct{ list.List }

func (l *failureList[K]) all(yield func(*Failure[K]) bool) {
	for e := l.Front(); e != nil && yield(e.Value.(*Failure[K])); e = e.Next() {
	}
}

// Failures yields the failures that are kept, of one sort, the latest first.
func (q *Queue[K]) Failures(permanent bool) iter.Seq[*Failure[K]] { return q.listOf(permanent).all }

// Failure returns how the key last failed, if it is failing and that has been kept.
func (it *Item[K]) Failure() *Failure[K] { return it.failure }

func (q *Queue[K]) listOf(permanent bool) *failureList[K] {
	if permanent {
		return &q.rested
	}
	return &q.retried
}

// Fail records the failure of a key, and returns whether it will be handled again and how
// soon. The key is Running until [Queue.Release], so that the caller can announce that.
func (q *Queue[K]) Fail(now Time, it *Item[K], f Failure[K]) (next time.Duration, retries bool) {
	if it.Failures++; it.Failures == 1 {
		it.FailingSince = now
		q.failing++
	}
	floor := q.Backoff.Floor(f.After)
	delay := max(q.Backoff.Delay(it.Failures), floor)
	it.At, it.floor, it.rests = now.Add(delay), now.Add(floor), f.Permanent

	q.dropFailure(it)
	kept := q.listOf(f.Permanent)
	f.Item, f.At, f.element = it, now, kept.PushFront(&f)
	it.failure = &f
	if kept.Len() > MaxFailures {
		oldest := kept.Back().Value.(*Failure[K]).Item
		if q.dropFailure(oldest); oldest.State == Resting {
			q.forget(now, oldest) // it was only there to be reported
		}
	}

	if it.added {
		return floor, true
	}
	return delay, !f.Permanent
}

func (q *Queue[K]) dropFailure(it *Item[K]) {
	if f := it.failure; f != nil {
		q.listOf(f.Permanent).Remove(f.element)
		it.failure = nil
	}
}

func (q *Queue[K]) clearFailures(it *Item[K]) {
	if it.Failures > 0 {
		q.dropFailure(it)
		it.Failures = 0
		q.failing--
	}
}

// Rests reports whether the key failed for good, and has not been added since.
func (it *Item[K]) Rests() bool { return it.rests && !it.added }
