package lifecycle

import (
	"bytes"
	"context"
	"hash/maphash"
	"log/slog"
	"strings"
	"time"

	"github.com/sexton/sexton/internal/errs"
	"github.com/sexton/sexton/internal/lockcheck/hook"
)

// Log logs through [Logger], for a caller that limits its own rate. The line goes
// through a [logLimiter] and a [logQueue], so the handler cannot hold the caller up
// for long. It runs the Error method of an "error" argument: hold no lock.
func Log(ctx context.Context, level slog.Level, msg string, args ...any) {
	LogAfterSkipping(ctx, 0, level, msg, args...)
}

// LogAfterSkipping is [Log] for a caller whose limit has held back that many lines since its last.
func LogAfterSkipping(ctx context.Context, skipped int, level slog.Level, msg string, args ...any) {
	logLine(ctx, slog.NewRecord(time.Now(), level, msg, 0), args, ownLimit{set: true, skipped: skipped}, nil)
}

// LogRepeated is [Log] for a caller that has no rate limit of its own.
func LogRepeated(ctx context.Context, level slog.Level, msg string, args ...any) {
	logLine(ctx, slog.NewRecord(time.Now(), level, msg, 0), args, ownLimit{}, nil)
}

// LogPanic logs a panic that has been recovered, with the checked locks that it left
// the calling goroutine holding. Panics from one place count as repeats, whatever
// their values.
func LogPanic(ctx context.Context, err *errs.PanicError) {
	var where []byte
	for line := range bytes.Lines(err.Stack) {
		if line[0] == '\t' { // the other lines have addresses and goroutine numbers
			where = append(where, line...)
		}
	}
	record := slog.NewRecord(time.Now(), slog.LevelError, "worker panicked", 0)
	args := []any{"error", err, "stack", string(err.Stack)}
	if hook.Locks != nil {
		if held := hook.Locks.Held(); len(held) > 0 {
			args = append(args, "locksHeld", held)
		}
	}
	logLine(ctx, record, args, ownLimit{}, where)
}

// logLine logs record with args. Lines repeat each other if they have the same reason,
// which by default comes from args.
func logLine(ctx context.Context, record slog.Record, args []any, own ownLimit, reason []byte) {
	record.Add(args...)
	var s *Scope
	if key, ok := ctx.(*KeyContext); ok && !own.set {
		s = key.namesOnly() // in an outage, nearly every key's line is held back
	} else {
		s = ScopeOf(ctx)
	}
	if s == nil {
		queue, ok := ctx.Value(logQueueKey{}).(*logQueue)
		if !ok {
			queue = new(logQueue)
		}
		queue.write(ctx, withSkipped(record, own.skipped))
		return
	}
	if reason == nil {
		record.Attrs(func(a slog.Attr) bool {
			if a.Key == "error" || a.Key == "reason" {
				reason = append(reason, strings.ReplaceAll(a.Value.String(), s.path, s.group)...)
			}
			return true
		})
	}
	t := s.node.tree()
	if ok, skipped := t.limiter.allow(s, &record, maphash.Bytes(hashSeed, reason), own); ok {
		t.log.write(ctx, withSkipped(record, skipped))
	}
}

func withSkipped(record slog.Record, skipped int) slog.Record {
	if skipped > 0 {
		record.Add("notLogged", skipped)
	}
	return record
}

type logQueueKey struct{}

// WithLogQueue gives the lines logged under ctx one queue, if ctx is outside any
// node. Each would otherwise leave a goroutine in a handler that is blocked.
func WithLogQueue(ctx context.Context) context.Context {
	if ScopeOf(ctx) != nil || ctx.Value(logQueueKey{}) != nil {
		return ctx
	}
	return context.WithValue(ctx, logQueueKey{}, new(logQueue))
}
