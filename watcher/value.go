package watcher

import (
	"context"
	"time"
)

// A Value is a variable that can be watched. The zero Value holds the zero T.
//
// Its methods are safe for concurrent use. It must not be copied after first use.
type Value[T any] struct {
	subs  subscribers[T]
	value T // guarded by subs.mu
}

// Get returns the current value.
func (v *Value[T]) Get() T {
	v.subs.mu.Lock()
	defer v.subs.mu.Unlock()
	return v.value
}

// Set changes the value and notifies the watchers, even if it is equal to the last.
// They all get the same value, so nobody should change what it points to.
//
// Set never waits for a reader, runs no user code and allocates nothing, so it is
// safe to call under a lock.
func (v *Value[T]) Set(value T) {
	s := &v.subs
	s.mu.Lock()
	defer s.mu.Unlock()
	v.value = value
	if len(s.list) == 0 {
		return
	}
	now := time.Now()
	for _, sub := range s.list {
		backlog := 0
		select {
		case <-sub.w.queue.Events:
			backlog = 1
		default:
		}
		sub.w.queue.Events <- value // there is room: nobody else sends
		sub.sent(now, backlog)
	}
}

// Watch returns an inert watcher. Its first event is the value when a catacomb
// takes it, and a reader that falls behind gets only the latest. It uses no
// goroutine.
func (v *Value[T]) Watch(name string) *Watcher[T] {
	sub := v.subs.newSubscriber()
	sub.w.inert.Init(kind, name, func(ctx context.Context) error {
		sub.w.queue.Events = make(chan T, 1)
		return v.subs.add(ctx, sub, &v.value)
	})
	return sub.w
}
