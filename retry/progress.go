package retry

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/sexton/sexton/internal/core"
	"github.com/sexton/sexton/internal/pace"
)

// Progress describes an attempt that is about to be followed by another.
type Progress struct {
	What     string
	Attempts int // so far
	Elapsed  time.Duration
	Reason   string        // why it is not done
	Err      error         // the attempt's error, if any
	Next     time.Duration // the delay before the next attempt
}

// A reason that lasts is logged again at intervals that grow between these.
const (
	firstReminder = 30 * time.Second
	maxReminder   = 5 * time.Minute
)

// A narrator keeps a loop from being silent. It shows the reason as the worker's
// status, and logs it, from a timer while the loop is asleep or its attempt hangs.
type narrator struct {
	ctx   context.Context
	verb  string // the log's message
	scope core.Scope
	wait  core.Wait

	mu       sync.Mutex // guards the rest
	progress Progress
	pacer    pace.Pacer
	logged   bool
	reminder *time.Timer // nil once the loop has ended
}

func narrate(ctx context.Context, verb, what, reason string, start time.Time) *narrator {
	n := &narrator{
		ctx:      ctx,
		verb:     verb,
		scope:    core.ScopeOf(ctx),
		progress: Progress{What: what, Reason: reason},
		pacer:    pace.Pacer{First: firstReminder, Max: maxReminder},
	}
	n.wait.Since = start
	n.wait.Set(verb + " " + what + ": " + reason)
	if n.scope != nil {
		n.scope.BeginWait(&n.wait)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.reminder = time.AfterFunc(firstReminder, n.log)
	return n
}

// update records the outcome of an attempt.
func (n *narrator) update(p Progress) {
	n.wait.Set(n.verb + " " + p.What + ": " + p.Reason)
	n.mu.Lock()
	n.progress = p
	n.mu.Unlock()
	n.log()
}

func (n *narrator) log() {
	now := time.Now()
	n.mu.Lock()
	if n.reminder == nil {
		n.mu.Unlock()
		return
	}
	p := n.progress
	due, _ := n.pacer.Due(now, p.Reason)
	n.reminder.Reset(n.pacer.Next().Sub(now))
	n.logged = n.logged || due
	n.mu.Unlock()

	if due {
		level := slog.LevelInfo
		if p.Err != nil {
			level = slog.LevelWarn
		}
		core.Log(n.ctx, level, n.verb+" "+p.What,
			"reason", p.Reason, "attempts", p.Attempts, "elapsed", now.Sub(n.wait.Since).Round(time.Millisecond))
	}
}

// end stops the narration. A loop that gave up says so in its error.
func (n *narrator) end(succeeded bool) {
	if n.scope != nil {
		n.scope.EndWait(&n.wait)
	}
	n.mu.Lock()
	n.reminder.Stop()
	n.reminder = nil
	logged, what := n.logged, n.progress.What
	n.mu.Unlock()
	if succeeded && logged {
		core.Log(n.ctx, slog.LevelInfo, "done "+n.verb+" "+what, "elapsed", time.Since(n.wait.Since).Round(time.Millisecond))
	}
}
