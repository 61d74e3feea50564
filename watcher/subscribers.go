package watcher

import (
	"context"
	"sync"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/lifecycle"
)

// subscribers is the set of running watchers of a Value or a Hub.
type subscribers[T any] struct {
	// mu guards list and its elements. Nothing blocks or calls a catacomb under it.
	mu   sync.Mutex
	list []*subscriber[T]
}

// A subscriber is one watcher in the set. It keeps the watcher's catacomb from
// becoming dead, so whoever removes it must call release.
type subscriber[T any] struct {
	w         *Watcher[T]
	index     int // in list, or -1
	removed   bool
	lastEvent time.Time

	unread      int       // how many events were, just after the last
	unreadSince time.Time // of the first event that came after the reader last took one
}

// sent records an event that found backlog others unread. A reader takes events straight
// from the channel, so a backlog that has shrunk is the only sign of it.
func (sub *subscriber[T]) sent(now time.Time, backlog int) {
	if backlog == 0 || backlog < sub.unread {
		sub.unreadSince = now
	}
	sub.lastEvent, sub.unread = now, min(backlog+1, cap(sub.w.queue.Events))
}

// newSubscriber returns a subscriber with a new watcher, not yet in the set.
func (s *subscribers[T]) newSubscriber() *subscriber[T] {
	sub := &subscriber[T]{w: newWatcher[T](), index: -1}
	sub.w.describe = func(r *catacomb.Report) { s.describe(sub, r) }
	return sub
}

// add starts sub's watcher, with no goroutine, and puts it in the set. If first is
// not nil, it is read under mu and is the first event.
func (s *subscribers[T]) add(ctx context.Context, sub *subscriber[T], first *T) error {
	opts := lifecycle.Options{Name: sub.w.inert.Name(), KeepAlive: true, OnDying: func() {
		s.mu.Lock()
		removed := s.remove(sub)
		s.mu.Unlock()
		if removed {
			sub.release()
		}
	}}
	if err := lifecycle.Invoke(ctx, sub.w, opts); err != nil {
		return err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if sub.removed {
		return nil
	}
	sub.index = len(s.list)
	s.list = append(s.list, sub)
	if first != nil {
		sub.w.queue.Events <- *first
		sub.sent(time.Now(), 0)
	}
	return nil
}

// remove reports whether this call removed sub. It is called with mu held, and moves
// the last subscriber to sub's index.
func (s *subscribers[T]) remove(sub *subscriber[T]) bool {
	if sub.removed {
		return false
	}
	sub.removed = true
	if sub.index >= 0 {
		end := len(s.list) - 1
		moved := s.list[end]
		s.list[sub.index], moved.index = moved, sub.index
		s.list[end] = nil
		s.list, sub.index = s.list[:end], -1
	}
	return true
}

func (sub *subscriber[T]) release() { lifecycle.NodeOf(sub.w).Release() }
