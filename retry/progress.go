package retry

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/sexton/sexton/internal/backoff"
	"github.com/sexton/sexton/internal/lifecycle"
	"github.com/sexton/sexton/internal/pause"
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

// A progressLogger shows a loop's reason as the worker's status, and logs it. A
// timer repeats the message while the loop sleeps or an attempt hangs.
type progressLogger struct {
	ctx   context.Context
	verb  string // the log's message
	start time.Time
	wait  *lifecycle.Wait

	mu       sync.Mutex // guards the rest
	progress Progress
	limiter  backoff.LogLimiter
	logged   bool
	reminder *time.Timer // nil once the loop has ended
}

func startProgressLogger(ctx context.Context, verb, what, reason string, start time.Time) *progressLogger {
	p := &progressLogger{
		ctx:      lifecycle.WithLogQueue(ctx),
		verb:     verb,
		start:    start,
		wait:     lifecycle.BeginWait(ctx, start, verb+" "+what+": "+reason),
		progress: Progress{What: what, Reason: reason},
		limiter:  backoff.LogLimiter{First: 30 * time.Second, Max: 5 * time.Minute},
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reminder = pause.AfterFunc(p.limiter.First, p.log)
	return p
}

// update records the outcome of an attempt.
func (p *progressLogger) update(progress Progress) {
	p.wait.Set(p.verb + " " + progress.What + ": " + progress.Reason)
	p.wait.SetNext(time.Now().Add(progress.Next))
	p.mu.Lock()
	p.progress = progress
	p.mu.Unlock()
	p.log()
}

// resume records that the delay is over.
func (p *progressLogger) resume() { p.wait.SetNext(time.Time{}) }

func (p *progressLogger) log() {
	now := time.Now()
	p.mu.Lock()
	if p.reminder == nil {
		p.mu.Unlock()
		return
	}
	progress := p.progress
	allowed, _ := p.limiter.Allow(now, progress.Reason)
	pause.Reset(p.reminder, p.limiter.Next().Sub(now))
	log := lifecycle.Log
	if !p.logged {
		log = lifecycle.LogRepeated // the limiter knows nothing of the loops before this one
	}
	p.logged = p.logged || allowed
	p.mu.Unlock()

	if allowed {
		level := slog.LevelInfo
		if progress.Err != nil {
			level = slog.LevelWarn
		}
		log(p.ctx, level, p.verb+" "+progress.What,
			"reason", progress.Reason, "attempts", progress.Attempts, "elapsed", now.Sub(p.start).Round(time.Millisecond))
	}
}

// end stops the logging. It logs no failure, since the loop returns that.
func (p *progressLogger) end(succeeded bool) {
	p.wait.End()
	p.mu.Lock()
	p.reminder.Stop()
	p.reminder = nil
	logged, what := p.logged, p.progress.What
	p.mu.Unlock()
	if succeeded && logged {
		lifecycle.LogRepeated(p.ctx, slog.LevelInfo, "done "+p.verb+" "+what, "elapsed", time.Since(p.start).Round(time.Millisecond))
	}
}
