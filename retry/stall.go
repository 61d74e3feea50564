package retry

import (
	"context"
	"time"
)

// A stallClock ends a context when one reason has lasted too long.
// A nil one never does.
type stallClock struct {
	limit  time.Duration
	timer  *time.Timer
	cancel context.CancelCauseFunc
	reason string
	due    time.Time     // while running
	left   time.Duration // while paused
}

func startStallClock(ctx context.Context, limit time.Duration) (context.Context, *stallClock) {
	if limit == 0 {
		return ctx, nil
	}
	s := &stallClock{limit: limit, due: time.Now().Add(limit)}
	ctx, s.cancel = context.WithCancelCause(ctx)
	s.timer = time.AfterFunc(limit, func() { s.cancel(ErrStalled) })
	return ctx, s
}

// see counts on for the same reason, and from nothing for a new one.
func (s *stallClock) see(reason string) {
	if s == nil {
		return
	}
	if s.pause(); reason != s.reason {
		s.reason, s.left = reason, s.limit
	}
	s.due = time.Now().Add(s.left)
	s.timer.Reset(s.left)
}

// shorten returns the delay to use after see, so that the wait does not give up
// on a reason for want of looking at it again.
func (s *stallClock) shorten(delay time.Duration) time.Duration {
	if s == nil || delay < s.left {
		return delay
	}
	// The last probe gets a tenth of the limit to answer in.
	if lead := s.limit / 10; s.left > lead+lead/2 {
		return s.left - lead
	}
	return delay
}

func (s *stallClock) pause() {
	if s == nil {
		return
	}
	s.timer.Stop()
	if !s.due.IsZero() {
		s.left, s.due = time.Until(s.due), time.Time{}
	}
}

// beginProbe bounds a probe made during a pause, which may hang like any other.
func (s *stallClock) beginProbe() {
	if s != nil {
		s.timer.Reset(s.limit)
	}
}

func (s *stallClock) stop() {
	if s != nil {
		s.timer.Stop()
		s.cancel(nil)
	}
}
