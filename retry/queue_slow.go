package retry

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/sexton/sexton/internal/keyqueue"
	"github.com/sexton/sexton/internal/lifecycle"
	"github.com/sexton/sexton/internal/stacks"
)

const (
	// profileGap is the least time between a queue's goroutine profiles.
	profileGap = 5 * time.Second

	// A call older than lastSlowCheck keeps the stack that it has. A timer that never
	// stopped would keep a synctest bubble from reporting its deadlock.
	lastSlowCheck = 30 * 24 * time.Hour
)

// A slowCall is a call of Handle whose stack is due to be taken.
type slowCall[K comparable] struct {
	h     *handler[K]
	key   *lifecycle.KeyContext
	began keyqueue.Time
}

// checkSlowCalls takes and logs the stack of each Handle that has run for
// lifecycle.LongWait, and again each time its age has doubled. Report cannot do that:
// in a large program, a profile takes longer than a report may.
func (q *Queue[K]) checkSlowCalls(context.Context) {
	var slow []slowCall[K]
	q.mu.Lock()
	now := q.now()
	for _, h := range q.handlers[:q.active] {
		if h.item != nil && h.checkAt <= now {
			slow = append(slow, slowCall[K]{h, h.keyContext(), h.began})
			if h.checkAt = keyqueue.Never; now-h.began < keyqueue.Time(lastSlowCheck) {
				h.checkAt = now + (now - h.began)
			}
		}
	}
	q.mu.Unlock()

	gap := time.Duration(0)
	if len(slow) > 0 {
		gap = profileGap
		profile := stacks.Take()
		for _, call := range slow {
			q.recordStack(call, profile)
		}
	}

	q.mu.Lock()
	defer q.mu.Unlock()
	next := keyqueue.Never
	for _, h := range q.handlers[:q.active] {
		if h.item != nil && !q.stopped {
			next = min(next, h.checkAt)
		}
	}
	now = q.now()
	q.slow.at = keyqueue.Never // it has rung
	q.slow.set(now, max(next, now.Add(gap)))
}

func (q *Queue[K]) recordStack(call slowCall[K], profile *stacks.Profile) {
	var stack string
	for _, g := range profile.With(handlerLabel, call.h.id) {
		// The goroutines and workers that Handle starts inherit the label.
		if g.Labels[lifecycle.Label] == q.scope.Path() && lifecycle.RunsEntry(g) {
			stack = g.String()
		}
	}
	q.mu.Lock()
	same := call.h.item != nil && call.h.began == call.began
	if same {
		call.h.stack = stack
	}
	q.mu.Unlock()
	if same {
		lifecycle.LogRepeated(call.key, slog.LevelInfo, "key is still being handled",
			"for", time.Duration(q.now()-call.began).Round(time.Millisecond), "status", call.key.Scope().Status(), "stack", stack)
	}
}

// maxLastCalls is how many keys the status of a stopping queue names.
const maxLastCalls = 10

// nameLastCalls says which keys a stopping queue is waiting for, in its status and so in
// the log of a slow shutdown. It is called with mu held.
func (q *Queue[K]) nameLastCalls() {
	var names []string
	for _, h := range q.handlers[:min(q.active, maxLastCalls)] {
		if h.item != nil {
			names = append(names, h.keyContext().Name)
		}
	}
	if more := q.active - maxLastCalls; more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	status := ""
	if len(names) > 0 {
		status = "waiting for the Handle of " + strings.Join(names, ", ")
	}
	q.scope.SetStatus(status)
}
