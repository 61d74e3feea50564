package retry

import (
	"context"
	"time"

	"github.com/sexton/sexton/internal/pause"
)

// A stallTimer cancels a context when one reason has lasted for [Wait.Stall]. A nil
// stallTimer does nothing.
type stallTimer struct {
	limit    time.Duration
	timer    *time.Timer
	cancel   context.CancelCauseFunc
	reason   string
	deadline time.Time     // while running
	left     time.Duration // while paused
}

func startStallTimer(ctx context.Context, limit time.Duration) (context.Context, *stallTimer) {
	if limit == 0 {
		return ctx, nil
	}
	s := &stallTimer{limit: limit, deadline: time.Now().Add(limit)}
	ctx, s.cancel = context.WithCancelCause(ctx)
	s.timer = pause.AfterFunc(limit, func() { s.cancel(ErrStalled) })
	return ctx, s
}

// observe resumes the timer for the same reason, and restarts it for a new one.
func (s *stallTimer) observe(reason string) {
	if s == nil {
		return
	}
	if s.pause(); reason != s.reason {
		s.reason, s.left = reason, s.limit
	}
	s.deadline = time.Now().Add(s.left)
	pause.Reset(s.timer, s.left)
}

// shorten returns the delay to use after observe, reduced if necessary so that there
// is one more probe before the timer fires.
func (s *stallTimer) shorten(delay time.Duration) time.Duration {
	if s == nil || delay < s.left {
		return delay
	}
	// The last probe gets a tenth of the limit to answer in.
	if margin := s.limit / 10; s.left > margin+margin/2 {
		return s.left - margin
	}
	return delay
}

func (s *stallTimer) pause() {
	if s == nil {
		return
	}
	s.timer.Stop()
	if !s.deadline.IsZero() {
		s.left, s.deadline = time.Until(s.deadline), time.Time{}
	}
}

// beginProbe bounds a probe made during a pause, which may hang like any other.
func (s *stallTimer) beginProbe() {
	if s != nil {
		pause.Reset(s.timer, s.limit)
	}
}

func (s *stallTimer) stop() {
	if s != nil {
		s.timer.Stop()
		s.cancel(nil)
	}
}
