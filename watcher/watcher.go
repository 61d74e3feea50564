package watcher

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/errs"
	"github.com/sexton/sexton/internal/lifecycle"
	"github.com/sexton/sexton/internal/pause"
	"github.com/sexton/sexton/watcher/internal/delivery"
)

var (
	// ErrUnregistered says that a watcher was read before a catacomb took it.
	ErrUnregistered = catacomb.ErrUnregistered

	// ErrEnded says that a source ended, without an error, while it was wanted.
	ErrEnded = catacomb.ErrEnded

	// ErrSilent says that a source sent no event or heartbeat for [Config.MaxSilence].
	ErrSilent = errors.New("source is silent")

	// ErrOverflow says that a [Hub]'s subscriber fell more than its buffer behind.
	ErrOverflow = errors.New("subscriber's buffer overflowed")
)

// kind is what errors call a watcher, and the name of one that has none.
const kind = "watcher"

type handle = lifecycle.Handle

// A Watcher is a worker that yields events. It is made by [New], [Value.Watch] or
// [Hub.Subscribe], and does nothing until a catacomb takes it.
//
// Its methods are safe for concurrent use.
type Watcher[T any] struct {
	handle
	inert    lifecycle.Inert
	c        catacomb.Catacomb
	describe func(*catacomb.Report) // adds the details of its source, Value or Hub

	// These are set as a catacomb takes the watcher.
	owner *lifecycle.Scope // nil for the watcher of a Value or a Hub
	queue delivery.Queue[T]

	wanted       atomic.Bool                  // a reader has asked for an event
	sourceDone   atomic.Bool                  // its source has returned, so it is about to be dead
	earlyFailure atomic.Pointer[errs.Failure] // set by failEarly, while the source still runs
}

func newWatcher[T any]() *Watcher[T] {
	w := new(Watcher[T])
	w.handle = lifecycle.NewHandle(w, &w.c, &w.inert)
	return w
}

// Changes returns the channel of events, which is never closed. Select on it
// together with the owner's context, which ends if the watcher fails.
//
// Changes panics with [ErrUnregistered] if no catacomb has taken the watcher.
// Call it inside Work, where that becomes the worker's error.
func (w *Watcher[T]) Changes() <-chan T {
	if err := w.inert.Check(); err != nil {
		panic(err)
	}
	w.noteReader()
	return w.queue.Events
}

func (w *Watcher[T]) noteReader() {
	if !w.wanted.Load() {
		w.wanted.Store(true)
	}
}

// Next waits for an event. Once the watcher has stopped it returns the events
// that were pending, and then the watcher's failure, or [catacomb.ErrDying] if it
// was killed. Work may return that error as it is: the owner records it once.
//
// If ctx ends while the watcher runs, Next returns the context's error and takes
// no event. If no catacomb has taken the watcher, it returns [ErrUnregistered].
func (w *Watcher[T]) Next(ctx context.Context) (T, error) {
	var none T
	if err := w.inert.Check(); err != nil {
		return none, err
	}
	if ctx.Err() == nil {
		w.noteReader()
		select {
		case event := <-w.queue.Events:
			return event, nil
		default:
		}
		select {
		case event := <-w.queue.Events:
			return event, nil
		case <-w.c.Dying():
		case <-ctx.Done():
		}
	}
	if !pause.Closed(w.c.Dying()) {
		return none, ctx.Err()
	}

	err := w.endError(ctx)
	if event, ok := w.queue.TryReceive(); ok {
		return event, nil
	}
	return none, err
}

// endError returns why a dying watcher has no more events. It does not wait for a
// source that is slow to stop, which may be waiting for the reader.
func (w *Watcher[T]) endError(ctx context.Context) error {
	dead := w.c.Dead()
	if w.owner == nil {
		<-dead // it has no source, so this cannot block for long
	} else if w.sourceDone.Load() {
		select {
		case <-dead:
		case <-ctx.Done():
			pause.Sleep(cancelGrace, dead) // a worker that the source left behind may be stuck
		}
	}
	if pause.Closed(dead) {
		return cmp.Or(w.Wait(), catacomb.ErrDying)
	}
	if failure := w.earlyFailure.Load(); failure != nil {
		return failure
	}
	if err := w.owner.Err(); errors.Is(err, context.DeadlineExceeded) {
		return err // as Wait will
	}
	return catacomb.ErrDying
}

// Kill stops the watcher, and does not wait. Its owner carries on without it.
func (w *Watcher[T]) Kill() { w.c.Kill() }

// Wait blocks until the watcher and its source have stopped, and returns the
// failure, if there was one.
func (w *Watcher[T]) Wait() error {
	err := w.inert.Wait(&w.c)
	// Return the same pointer as Next did, so that the owner records the failure once.
	if all, ok := err.(*errs.Failure); ok && len(all.Errs) == 1 { //nolint:errorlint // the catacomb's own
		if failure := w.earlyFailure.Load(); failure != nil {
			return failure
		}
	}
	return err
}
