package backoff

import (
	"cmp"
	"errors"
	"time"

	"github.com/sexton/sexton/internal/pause"
)

// Schedule is retry.Schedule, which converts to it.
type Schedule struct {
	Every, Timeout time.Duration
	Jitter         float64
	Wake           <-chan struct{}
}

// Check returns an error that names the first bad field.
func (s Schedule) Check() error {
	if s.Every == 0 && s.Wake == nil {
		return errors.New("Schedule.Every is 0: it must be positive, unless there is a Wake")
	}
	return cmp.Or(Negative("Schedule.Every", s.Every), Negative("Schedule.Timeout", s.Timeout), Fields{Jitter: s.Jitter}.Check("Schedule"))
}

// A Ticker gives the turns of a schedule. As with a [time.Ticker], they do not drift
// with the length of a run, and those that were missed count as one.
type Ticker struct {
	s         Schedule
	turn      time.Time // the last one taken, or the next if it has been chosen
	chosen    bool
	notBefore time.Time
}

// NewTicker returns a ticker whose first turn is now, and has been taken.
func NewTicker(s Schedule) *Ticker { return &Ticker{s: s, turn: time.Now()} }

// Next returns when the next run is due, which is at least retryAfter from now. It is zero if
// only Wake can start one.
func (t *Ticker) Next(retryAfter time.Duration) time.Time {
	now, jitter := time.Now(), Fields{Jitter: t.s.Jitter}
	t.notBefore = now.Add(jitter.Floor(retryAfter))
	if t.s.Every == 0 {
		return time.Time{}
	}
	if !t.chosen {
		t.turn, t.chosen = t.turn.Add(max(t.s.Every-jitter.jitter(t.s.Every), now.Sub(t.turn).Truncate(t.s.Every))), true
	}
	if retryAfter > 0 && t.turn.Before(t.notBefore) {
		t.turn = t.notBefore
	}
	if t.turn.Before(now) {
		return now
	}
	return t.turn
}

// Wait blocks until the time that Next gave, a Wake once retryAfter has passed, or stop.
func (t *Ticker) Wait(stop <-chan struct{}) {
	var due time.Time
	if t.chosen {
		due = t.turn
	}
	for wake := t.s.Wake; ; wake, due = nil, t.notBefore {
		select {
		case <-stop:
			return
		case <-pause.Until(due):
			if late := time.Since(t.turn); t.chosen && late >= 0 {
				t.turn, t.chosen = t.turn.Add(late.Truncate(t.s.Every)), false // this run is for all that are due
			}
			return
		case _, open := <-wake:
			if !open {
				t.s.Wake = nil // or it would wake for ever
			}
		}
	}
}
