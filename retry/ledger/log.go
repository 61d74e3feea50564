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

// logProgress logs the releases in one line for all of them: when their state
// changes, at most once a second, and at growing intervals while it does not.
func (l *Ledger) logProgress(ctx context.Context) {
	defer l.logReleased(ctx)
	limiter := newLogLimiter()
	var reminder time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-pause.Until(reminder):
		case <-l.changed:
			pause.Sleep(200*time.Millisecond, ctx.Done()) // a new release has no reason yet
		}
		if p := l.progress(); ctx.Err() != nil {
			return
		} else if p.releases.count == 0 {
			l.logReleased(ctx)
			limiter.Reset()
			reminder = time.Time{}
		} else {
			logWait(ctx, limiter, p)
			reminder = limiter.Next()
		}
		pause.Sleep(800*time.Millisecond, ctx.Done())
	}
}

func logWait(ctx context.Context, limiter *backoff.LogLimiter, p progress) {
	first := p.releases.top[0]
	if ok, _ := limiter.Allow(time.Now(), fmt.Sprint(p.releases.count, first.owner, first.text(p.at), p.overdue)); !ok {
		return
	}
	level, msg := slog.LevelInfo, "releasing"
	if p.retiring == p.releases.count {
		msg = "retiring"
	}
	args := []any{"owners", p.releases.count, "owner", first.owner, "reason", first.reason(p.at), "elapsed", p.at.Sub(first.since).Round(time.Millisecond)}
	if first.failure != "" {
		args = append(args, "failing", p.releases.failing, "error", first.failure)
	}
	if first.failure != "" || p.overdue {
		level = slog.LevelWarn
	}
	lifecycle.Log(ctx, level, msg, args...)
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
	if skipped > 0 {
		args = append(args, "notLogged", skipped)
	}
	if ok {
		lifecycle.Log(ctx, slog.LevelWarn, msg, args...)
	}
}
