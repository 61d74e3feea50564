package lifecycle

import (
	"context"
	"log/slog"
	"runtime/pprof"
	"sync"
	"time"

	"github.com/sexton/sexton/internal/pause"
)

const (
	maxQueuedLines = 4096
	lineTimeout    = 100 * time.Millisecond // how long a caller waits for its line
	handlerTimeout = time.Second            // a call that lasts longer is not waited for
	flushTimeout   = 2 * time.Second        // how long the Wait of a tree's root waits for all lines
)

// A logQueue hands lines to their handlers in order, on a goroutine that lasts as long
// as there are any. A caller waits for its line, so a healthy log is as if written in
// place. Once one has waited in vain, none waits until the queue has drained.
type logQueue struct {
	root *Scope // shows a handler that is blocked; nil outside a tree

	mu           sync.Mutex
	lines        []queuedLine
	drained      chan struct{} // closed as the goroutine exits; nil if there is none
	handlerSince time.Time     // of the call in progress
	behindSince  time.Time     // when a caller waited in vain; zero if none has
	unreported   int           // lines dropped since the log said so
	dropped      int           // lines dropped in all
}

type queuedLine struct {
	ctx     context.Context
	record  slog.Record
	written chan struct{}
}

func (q *logQueue) write(ctx context.Context, record slog.Record) {
	q.mu.Lock()
	behind := !q.behindSince.IsZero()
	if behind && len(q.lines) >= maxQueuedLines { // until then, each line has a caller waiting
		q.unreported++
		q.dropped++
		q.mu.Unlock()
		return
	}
	written := make(chan struct{})
	q.lines = append(q.lines, queuedLine{ctx, record, written})
	if q.drained == nil {
		q.drained, q.handlerSince = make(chan struct{}), record.Time
		go q.drain(ctx)
	}
	q.mu.Unlock()

	if !behind && pause.Sleep(lineTimeout, written) {
		q.mu.Lock()
		defer q.mu.Unlock()
		if q.drained != nil && q.behindSince.IsZero() {
			q.behindSince = time.Now()
		}
	}
}

// drain writes lines until there are none. Last is the context of the latest.
func (q *logQueue) drain(last context.Context) {
	pprof.SetGoroutineLabels(context.Background()) // it is no one worker's
	finished := false
	defer func() {
		if !finished {
			go q.drain(last) // a handler called runtime.Goexit
		}
	}()
	for {
		line, ok := q.next(last)
		if finished = !ok; finished {
			return
		}
		last = line.ctx
		q.handle(line)
	}
}

// next takes the oldest line, or else a line about those that were dropped. With
// neither, it marks the queue as drained.
func (q *logQueue) next(last context.Context) (line queuedLine, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.handlerSince = time.Now()
	switch {
	case q.unreported > 0 && (len(q.lines) == 0 || q.unreported >= maxQueuedLines):
		line = queuedLine{last, slog.NewRecord(q.handlerSince, slog.LevelWarn, "dropped log lines, because the handler was too slow", 0), make(chan struct{})}
		line.record.Add("dropped", q.unreported)
		q.unreported = 0
	case len(q.lines) > 0:
		line, q.lines[0] = q.lines[0], queuedLine{}
		q.lines = q.lines[1:]
	default:
		close(q.drained)
		q.lines, q.drained, q.behindSince = nil, nil, time.Time{}
		return line, false
	}
	return line, true
}

// handle calls the handler. It has no worker to fail, so a panic is dropped, unless
// the line's context asks for a crash.
func (q *logQueue) handle(line queuedLine) {
	if q.root != nil {
		defer BeginCall(q.root, time.Now(), "waiting for", "the log handler").End()
	}
	defer func() {
		if value := recover(); value != nil && CrashOnPanic(line.ctx) {
			panic(value)
		}
		close(line.written)
	}()
	if h := Logger(line.ctx).Handler(); h.Enabled(line.ctx, line.record.Level) {
		_ = h.Handle(line.ctx, line.record)
	}
}

// flush waits for a queue that is behind, as long as its handler is making progress.
// Only the root waits afresh, so that a slow log cannot delay each restart.
func (q *logQueue) flush(root bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	drained, limit := q.drained, q.behindSince.Add(handlerTimeout)
	if root {
		limit = time.Now().Add(flushTimeout)
	}
	for drained != nil && q.drained == drained {
		left := min(time.Until(limit), time.Until(q.handlerSince.Add(handlerTimeout)))
		if left <= 0 {
			return
		}
		q.mu.Unlock()
		pause.Sleep(left, drained)
		q.mu.Lock()
	}
}

func (q *logQueue) droppedLines() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.dropped
}
