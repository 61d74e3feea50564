package watcher

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sexton/sexton/internal/lifecycle"
)

// A Hub gives every event to every subscriber, in one order. The zero value is
// ready to use.
//
// Its methods are safe for concurrent use. It must not be copied after first use.
type Hub[T any] struct {
	subs subscribers[T]
}

// Publish gives event to the subscribers. One whose buffer is full fails with
// [ErrOverflow], and the others are not affected.
//
// Publish never waits for a reader and runs no user code, so it is safe to call
// under a lock.
func (h *Hub[T]) Publish(event T) {
	for _, sub := range h.deliver(event) {
		if lifecycle.NodeOf(sub.w).Scope().Stopping() {
			sub.w.c.Kill() // not a failure: its reader is shutting down
		} else {
			sub.w.c.Fail(fmt.Errorf("%w: it holds %d events", ErrOverflow, cap(sub.w.queue.Events)))
		}
		sub.release()
	}
}

// deliver sends event, and removes and returns the subscribers that had no room.
func (h *Hub[T]) deliver(event T) (full []*subscriber[T]) {
	s := &h.subs
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.list) == 0 {
		return nil
	}
	now := time.Now()
	for _, sub := range slices.Backward(s.list) { // so that remove moves only one already visited
		backlog := len(sub.w.queue.Events)
		select {
		case sub.w.queue.Events <- event:
			sub.sent(now, backlog)
		default:
			s.remove(sub)
			full = append(full, sub)
		}
	}
	return full
}

// Subscribe returns an inert watcher of the events that are published after a
// catacomb takes it. Buffer, at least 1, is how many may wait for the reader. After
// an overflow, [Watcher.Next] returns those and then the error. The watcher uses
// no goroutine.
func (h *Hub[T]) Subscribe(name string, buffer int) *Watcher[T] {
	sub := h.subs.newSubscriber()
	sub.w.inert.Init(kind, name, func(ctx context.Context) (err error) {
		if sub.w.queue.Events, err = makeBuffer[T](buffer); err != nil {
			return err
		}
		return h.subs.add(ctx, sub, nil)
	})
	return sub.w
}

func makeBuffer[T any](size int) (events chan T, err error) {
	if size < 1 {
		return nil, fmt.Errorf("the buffer is %d: it must be at least 1", size)
	}
	defer func() {
		if recover() != nil {
			err = fmt.Errorf("the buffer is %d, which is more than a channel can hold", size)
		}
	}()
	return make(chan T, size), nil
}
