package retry

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/pprof"
	"sync/atomic"
	"time"

	"github.com/sexton/sexton/internal/errs"
	"github.com/sexton/sexton/internal/keyqueue"
	"github.com/sexton/sexton/internal/lifecycle"
)

// handlerLabel is the pprof label that tells a queue's goroutines apart.
const handlerLabel = "handler"

// A handler is one of a queue's workers. Its goroutine lasts while keys are ready.
type handler[K comparable] struct {
	q       *Queue[K]
	id      string          // the value of its handlerLabel
	ctx     context.Context // the queue's, with that label
	run     func(context.Context) error
	onPanic func(error)

	key atomic.Pointer[lifecycle.KeyContext] // of the call; nil until the key has a name

	// These are guarded by q.mu.
	index   int               // in q.handlers
	item    *keyqueue.Item[K] // nil between calls
	began   keyqueue.Time
	checkAt keyqueue.Time // when to take its stack next
	stack   string
}

func newHandler[K comparable](q *Queue[K]) *handler[K] {
	h := &handler[K]{q: q}
	h.id = fmt.Sprintf("%p", h)
	h.ctx = pprof.WithLabels(q.scope, pprof.Labels(handlerLabel, h.id))
	h.run, h.onPanic = h.loop, h.recover // bound once, so that start allocates little
	return h
}

func (h *handler[K]) start() {
	if !h.q.scope.Node().Spawn(h.run, h.onPanic) {
		h.q.mu.Lock()
		defer h.q.mu.Unlock()
		h.retire()
	}
}

func (h *handler[K]) loop(context.Context) error {
	q := h.q
	now := q.now()
	q.mu.Lock()
	q.starting = false
	for {
		it := h.take(now)
		q.dispatchAndUnlock(now)
		if it == nil {
			return nil
		}
		again, err := h.call(it.Key)
		if err != nil {
			h.fail(err)
		}
		now = q.now()
		q.mu.Lock()
		h.finish(now, again, err)
	}
}

// recover fails the key whose Handle has ended the goroutine, and starts another if need be.
func (h *handler[K]) recover(panicked error) {
	h.fail(panicked)
	now := h.q.now()
	h.q.mu.Lock()
	h.finish(now, 0, panicked)
	h.retire()
	h.q.dispatchAndUnlock(now)
}

// take gives h the next key, or else retires it. It is called with q.mu held.
func (h *handler[K]) take(now keyqueue.Time) *keyqueue.Item[K] {
	q := h.q
	if !q.isStopping() {
		h.item = q.keys.Take()
	}
	if h.item == nil {
		h.retire()
		return nil
	}
	h.began, h.checkAt = now, now.Add(lifecycle.LongWait)
	if h.checkAt < q.slow.at {
		q.slow.set(now, h.checkAt)
	}
	return h.item
}

// finish ends h's call. It is called with q.mu held.
func (h *handler[K]) finish(now keyqueue.Time, again time.Duration, err error) {
	switch q := h.q; {
	case q.stopped:
	case err == nil:
		q.keys.Succeed(now, h.item, again)
	default:
		q.keys.Release(now, h.item)
	}
	h.item, h.stack = nil, ""
	h.key.Store(nil)
}

// retire gives up h's place among the active handlers. It is called with q.mu held.
func (h *handler[K]) retire() {
	q := h.q
	q.active--
	last := q.handlers[q.active]
	q.handlers[h.index], q.handlers[q.active] = last, h
	last.index = h.index
	if q.stopped {
		q.nameLastCalls()
	}
}

func (h *handler[K]) call(key K) (time.Duration, error) {
	pprof.SetGoroutineLabels(h.ctx) // for each key, since a Handle may change them
	named := &lifecycle.KeyContext{Context: h.ctx, Name: lifecycle.KeyName(key)}
	h.key.Store(named)
	ctx, cancel := withTimeout(named, h.q.cfg.Timeout)
	defer cancel()
	return h.q.cfg.Handle(ctx, key)
}

// keyContext returns the context of h's call, or a stand-in if the key has no name yet.
func (h *handler[K]) keyContext() *lifecycle.KeyContext {
	if key := h.key.Load(); key != nil {
		return key
	}
	return &lifecycle.KeyContext{Context: h.ctx, Name: "(a key whose String has not returned)"}
}

// fail records and announces the failure of h's key, which nobody else can take meanwhile.
func (h *handler[K]) fail(err error) {
	q, key := h.q, h.keyContext()
	if errs.HasAnywhere(errs.Fatal, err) {
		q.c.Fail(fmt.Errorf("%s: %w", key.Name, err))
		return
	}
	failure := keyqueue.Failure[K]{Name: key.Name, Reason: errs.Text(err), Permanent: IsPermanent(err), After: errs.LongestDelay(err)}
	q.scope.Stopping() // a Handle can notice a shutdown before it has reached the queue

	now := q.now()
	q.mu.Lock()
	if q.isStopping() {
		q.mu.Unlock()
		if !errs.IsClean(err) && isInformative(q.scope, failure.Reason) {
			lifecycle.LogRepeated(key, slog.LevelWarn, "key failed as its queue stopped", "error", failure.Reason)
		}
		return
	}
	next, retries := q.keys.Fail(now, h.item, failure)
	failures, took := h.item.Failures, time.Duration(now-h.began)
	q.mu.Unlock()

	if !retries {
		lifecycle.LogRepeated(key, slog.LevelError, "key failed, and rests until it is added again", "error", failure.Reason)
		return
	}
	lifecycle.LogRepeated(key, slog.LevelWarn, "key failed, and will be retried",
		"error", failure.Reason, "failures", failures, "delay", next.Round(time.Millisecond))
	lifecycle.Emit(key, lifecycle.Event{Kind: lifecycle.EventRetrying, Err: err, Took: took, Next: next})
}
