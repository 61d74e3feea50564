package watcher

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/core"
	"github.com/sexton/sexton/internal/pause"
)

var (
	// ErrUnregistered says that a watcher was read before a catacomb took it.
	ErrUnregistered = catacomb.ErrUnregistered

	// ErrEnded says that a source ended, without an error, while it was wanted.
	ErrEnded = catacomb.ErrEnded

	// ErrSilent says that a source gave no sign of life for [Config.MaxSilence].
	ErrSilent = errors.New("source is silent")

	// ErrOverflow says that a [Hub]'s subscriber fell more than its buffer behind.
	ErrOverflow = errors.New("subscriber's buffer overflowed")
)

// kind is what errors call a watcher, and the name of one that has none.
const kind = "watcher"

type handle = core.Handle

// A Watcher is a worker that yields events. It is made by [New], [Value.Watch] or
// [Hub.Subscribe], and does nothing until a catacomb takes it.
//
// Its methods are safe for concurrent use.
type Watcher[T any] struct {
	handle
	inert    core.Inert
	c        catacomb.Catacomb
	describe func(*catacomb.Report) // adds what the events' origin knows

	// These are set as a catacomb takes the watcher.
	owner  core.Scope // nil for the watcher of a Value or a Hub
	events chan T     // holds the pending events, so no goroutine has to offer them

	merging sync.Mutex                   // held while a merge has the pending event out
	brief   atomic.Bool                  // its source has returned, so its death is near
	early   atomic.Pointer[core.Failure] // its failure, if the source delays its death
}

func newWatcher[T any]() *Watcher[T] {
	w := new(Watcher[T])
	w.handle = core.NewHandle(w, &w.c, &w.inert)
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
	return w.events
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
		select {
		case event := <-w.events:
			return event, nil
		default:
		}
		select {
		case event := <-w.events:
			return event, nil
		case <-w.c.Dying():
		case <-ctx.Done():
		}
	}
	if !pause.Closed(w.c.Dying()) {
		return none, ctx.Err()
	}

	err := w.ending(ctx)
	w.merging.Lock()
	defer w.merging.Unlock()
	select {
	case event := <-w.events:
		return event, nil
	default:
		return none, err
	}
}

// ending returns why a dying watcher has no more events. It does not wait for a
// source that is slow to stop, which may be waiting for the reader.
func (w *Watcher[T]) ending(ctx context.Context) error {
	dead := w.c.Dead()
	if w.owner == nil {
		<-dead // it has no source, so nothing can hold it up
	} else if w.brief.Load() {
		select {
		case <-dead:
		case <-ctx.Done():
			pause.Sleep(grace, dead) // a worker that the source left behind may be stuck
		}
	}
	if pause.Closed(dead) {
		return cmp.Or(w.Wait(), catacomb.ErrDying)
	}
	if failure := w.early.Load(); failure != nil {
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
	// An owner knows a failure that it has from Next already by its address.
	if all, ok := err.(*core.Failure); ok && len(all.Errs) == 1 { //nolint:errorlint // the catacomb's own
		if early := w.early.Load(); early != nil {
			return early
		}
	}
	return err
}

// Report describes the watcher, with the age of its last event and the last
// error of its source.
func (w *Watcher[T]) Report() catacomb.Report {
	r := w.c.Report()
	if r.Name == "" {
		r.Name = w.inert.Name()
	}
	if w.describe != nil {
		w.describe(&r)
	}
	return r
}

// Keys of Report.Details.
const (
	detailEventAge  = "lastEventAge"
	detailLastError = "lastError"
	detailUnread    = "unread"
)

func setEventAge(r *catacomb.Report, last time.Time) {
	if !last.IsZero() {
		core.SetDetail(&r.Details, detailEventAge, time.Since(last).Round(time.Millisecond).String())
	}
}
