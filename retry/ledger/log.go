package ledger

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/sexton/sexton/internal/backoff"
	"github.com/sexton/sexton/internal/lifecycle"
	"github.com/sexton/sexton/internal/pause"
)

func newLogLimiter() *backoff.LogLimiter {
	return &backoff.LogLimiter{First: 30 * time.Second, Max: 5 * time.Minute}
}

// logQuiet is how long there must be no release for the log's limits to start afresh.
// Without it, releases that come one after another would each be logged.
const logQuiet = time.Minute

// progressLimits has a limit for each line, so that routine ones cannot hide a warning.
type progressLimits struct{ waiting, warning, released *backoff.LogLimiter }

func newProgressLimits() progressLimits {
	return progressLimits{newLogLimiter(), newLogLimiter(), newLogLimiter()}
}

// logProgress logs the releases in one line for all of them: for the first few changes
// of their state, and then at growing intervals.
func (l *Ledger) logProgress(ctx context.Context) {
	defer l.logReleased(ctx)
	limits := newProgressLimits()
	var reminder, idleAt time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-pause.Until(reminder):
		case <-l.changed:
			pause.Sleep(200*time.Millisecond, ctx.Done()) // a new release has no reason yet
		}
		p := l.progress()
		if ctx.Err() != nil {
			return
		}
		if !idleAt.IsZero() && p.at.Sub(idleAt) >= logQuiet {
			limits = newProgressLimits()
		}
		if p.releases.count == 0 {
			reminder, idleAt = l.logIdle(ctx, limits.released), p.at
		} else {
			reminder, idleAt = logWait(ctx, limits, p), time.Time{}
		}
		pause.Sleep(800*time.Millisecond, ctx.Done())
	}
}

// logIdle logs how many releases have finished, or returns when it may.
func (l *Ledger) logIdle(ctx context.Context, limiter *backoff.LogLimiter) (reminder time.Time) {
	l.mu.Lock()
	n := l.released
	l.mu.Unlock()
	if n == 0 {
		return time.Time{}
	}
	at := time.Now()
	if ok, _ := limiter.Allow(at, at.String()); !ok { // each count is news, even an equal one
		return limiter.Next()
	}
	l.logReleased(ctx)
	return time.Time{}
}

// logWait logs what the releases wait for, if it may, and returns when to do so again.
func logWait(ctx context.Context, limits progressLimits, p progress) (reminder time.Time) {
	first := p.releases.top[0]
	level, limiter := slog.LevelInfo, limits.waiting
	if first.failure != "" || p.overdue {
		level, limiter = slog.LevelWarn, limits.warning
	}
	if ok, _ := limiter.Allow(time.Now(), fmt.Sprint(p.releases.count, first.owner, first.text(p.at), p.overdue)); !ok {
		return limiter.Next()
	}
	msg := "releasing"
	if p.retiring == p.releases.count {
		msg = "retiring"
	}
	args := []any{"owners", p.releases.count, "owner", first.owner, "reason", first.reason(p.at), "elapsed", p.at.Sub(first.since).Round(time.Millisecond)}
	if first.failure != "" {
		args = append(args, "failing", p.releases.failing, "error", first.failure)
	}
	lifecycle.Log(ctx, level, msg, args...)
	return limiter.Next()
}

func (l *Ledger) logReleased(ctx context.Context) {
	l.mu.Lock()
	n := l.released
	l.released = 0
	l.mu.Unlock()
	if n > 0 {
		lifecycle.Log(ctx, slog.LevelInfo, "released", "owners", n)
	}
}

// warn logs a problem, at a bounded rate for each message.
func (l *Ledger) warn(ctx context.Context, msg string, args ...any) {
	reason := fmt.Sprint(args...)
	l.mu.Lock()
	if l.logLimiters[msg] == nil {
		l.logLimiters[msg] = newLogLimiter()
	}
	ok, skipped := l.logLimiters[msg].Allow(time.Now(), reason)
	l.mu.Unlock()
	if ok {
		lifecycle.LogAfterSkipping(ctx, skipped, slog.LevelWarn, msg, args...)
	}
}
