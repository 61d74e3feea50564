package ledger

import (
	"container/heap"
	"context"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sexton/sexton/internal/pause"
)

// A dueQueue holds releases until their next step is due, so that one which waits has
// no goroutine or timer. It is a heap, guarded by Ledger.mu.
type dueQueue struct {
	releases []*release
	wake     chan struct{}       // the first has changed
	running  *semaphore.Weighted // limits the steps in progress
}

func newDueQueue(atOnce int) *dueQueue {
	return &dueQueue{wake: make(chan struct{}, 1), running: semaphore.NewWeighted(int64(atOnce))}
}

func (q *dueQueue) Len() int           { return len(q.releases) }
func (q *dueQueue) Less(i, j int) bool { return q.releases[i].next.Before(q.releases[j].next) }

func (q *dueQueue) Swap(i, j int) {
	rs := q.releases
	rs[i], rs[j] = rs[j], rs[i]
	rs[i].index, rs[j].index = i, j
}

func (q *dueQueue) Push(x any) {
	r := x.(*release)
	r.queue, r.index = q, len(q.releases)
	q.releases = append(q.releases, r)
}

func (q *dueQueue) Pop() any {
	last := len(q.releases) - 1
	r := q.releases[last]
	r.queue, q.releases[last] = nil, nil
	if q.releases = q.releases[:last]; last == 0 {
		q.releases = nil
	}
	return r
}

// add makes r due at next, and takes it from any queue that it is in.
func (q *dueQueue) add(r *release, next time.Time) {
	if r.queue != nil {
		heap.Remove(r.queue, r.index)
	}
	r.next = next
	if heap.Push(q, r); r.index == 0 {
		notify(q.wake)
	}
}

// takeDue moves the releases that are due from q to due, and says when the next will be.
func (l *Ledger) takeDue(q *dueQueue, due []*release) (_ []*release, next time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for at := time.Now(); q.Len() > 0; heap.Pop(q) {
		r := q.releases[0]
		if r.next.After(at) {
			return due, r.next
		}
		r.activity, r.activitySince = "waiting for its turn", at
		due = append(due, r)
	}
	return due, time.Time{}
}

// awaitDue takes the releases that are due, once there are any. It returns nil if ctx ends.
func (l *Ledger) awaitDue(ctx context.Context, q *dueQueue) []*release {
	for ctx.Err() == nil {
		due, next := l.takeDue(q, nil)
		if len(due) > 0 {
			return due
		}
		select {
		case <-q.wake:
		case <-pause.Until(next):
		case <-ctx.Done():
		}
	}
	return nil
}

// runSteps starts step for each of due, within q's limit, and returns once the last
// has started.
func (l *Ledger) runSteps(ctx context.Context, q *dueQueue, due []*release, step func(context.Context, *release)) {
	for _, r := range due {
		if q.running.Acquire(ctx, 1) != nil || !l.spawn(func(ctx context.Context) {
			defer q.running.Release(1)
			step(ctx, r)
		}) {
			return
		}
	}
}
