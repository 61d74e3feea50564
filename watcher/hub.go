package watcher

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sexton/sexton/internal/core"
)

// A Hub gives every event to every subscriber, in one order. The zero value is
// ready to use.
//
// Its methods are safe for concurrent use. It must not be copied after first use.
type Hub[T any] struct {
	audience audience[T]
}

// Publish gives event to the subscribers. One whose buffer is full fails with
// [ErrOverflow], and the others are not affected.
//
// Publish never waits for a reader and runs no user code, so it is safe to call
// under a lock.
func (h *Hub[T]) Publish(event T) {
	for _, l := range h.offer(event) {
		if core.Stopping(l.invocation.Scope) {
			l.w.c.Kill() // its reader has been told to stop reading
		} else {
			l.w.c.Fail(fmt.Errorf("%w: it holds %d events", ErrOverflow, cap(l.w.events)))
		}
		l.release()
	}
}

// offer removes and returns the listeners that had no room for event.
func (h *Hub[T]) offer(event T) (full []*listener[T]) {
	a := &h.audience
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.listeners) == 0 {
		return nil
	}
	now := time.Now()
	for _, l := range slices.Backward(a.listeners) { // so that remove moves only one that is done
		select {
		case l.w.events <- event:
			l.lastEvent = now
		default:
			a.remove(l)
			full = append(full, l)
		}
	}
	return full
}

// Subscribe returns an inert watcher of the events that are published after a
// catacomb takes it. Buffer, at least 1, is how many may wait for the reader. After
// an overflow, [Watcher.Next] returns those and then the error. The watcher uses
// no goroutine.
func (h *Hub[T]) Subscribe(name string, buffer int) *Watcher[T] {
	l := h.audience.newListener()
	l.w.inert.Init(kind, name, func(ctx context.Context) (err error) {
		if l.w.events, err = makeBuffer[T](buffer); err != nil {
			return err
		}
		return h.audience.join(ctx, l, nil)
	})
	return l.w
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
