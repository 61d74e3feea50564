package lifecycle

import (
	"context"
	"log/slog"
)

type loggerKey struct{}

// WithLogger is catacomb.WithLogger.
func WithLogger(ctx context.Context, l *slog.Logger) context.Context {
	if l != nil {
		if h, ok := l.Handler().(*pathHandler); ok {
			l = slog.New(h.bare)
		}
	}
	return context.WithValue(ctx, loggerKey{}, l)
}

// Logger is catacomb.Logger.
func Logger(ctx context.Context) *slog.Logger {
	l, _ := ctx.Value(loggerKey{}).(*slog.Logger)
	if l == nil {
		l = slog.Default()
	}
	s := ScopeOf(ctx)
	if s == nil {
		return l
	}
	return slog.New(&pathHandler{l.With(Label, s.Path()).Handler(), l.Handler()})
}

// A pathHandler logs with a worker's path, and remembers how to log without
// it, so that WithLogger(ctx, Logger(ctx).With(...)) does not log two.
type pathHandler struct {
	slog.Handler
	bare slog.Handler
}

func (h *pathHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	own := append([]slog.Attr(nil), attrs...) // a handler owns the slice it is given
	return &pathHandler{h.Handler.WithAttrs(attrs), h.bare.WithAttrs(own)}
}

func (h *pathHandler) WithGroup(name string) slog.Handler {
	return &pathHandler{h.Handler.WithGroup(name), h.bare.WithGroup(name)}
}
