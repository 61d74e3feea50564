package ledger

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/sexton/sexton/internal/pause"
)

// sweepLoop resumes the unfinished releases, and then sweeps until ctx ends.
func (l *Ledger) sweepLoop(ctx context.Context) {
	// The first round only scans, so a slow List cannot delay the releases.
	list, failures := false, 0
	for {
		s, err := l.sweep(ctx, list)
		if ctx.Err() != nil {
			return
		}
		l.mu.Lock()
		l.sweepErr = err
		l.mu.Unlock()

		delay := l.cfg.SweepEvery
		if err != nil {
			failures++
			delay = min(delay, l.backoff(failures, err))
			l.warn(ctx, "sweep failed", "error", err)
		} else {
			if !list && s.tombstones > 0 {
				delay = 0 // or a process that never lives for SweepEvery would never sweep
			}
			list, failures = true, 0
		}
		if !pause.Sleep(delay, ctx.Done()) {
			return
		}
	}
}

func (l *Ledger) sweep(ctx context.Context, list bool) (*survey, error) {
	var answers []answer
	if list {
		answers = l.listKinds(ctx, "")
	}
	s, err := l.survey(ctx, answers)
	for owner, news := range s.pending { // these hold however incomplete the survey is
		l.pursue(owner, func(r *release) { r.sighted = append(r.sighted, news...) })
	}
	if err := errors.Join(s.listErr, err); err != nil {
		return s, err
	}
	l.publish(s)
	if len(s.strays) > 0 {
		first := s.strays[0]
		l.warn(ctx, "found strays, which will not be deleted", "count", len(s.strays), "owner", first.Owner, "resource", describe(first))
	}
	for owner, problem := range s.unusable {
		l.warn(ctx, "found records that cannot be used", "count", len(s.unusable), "owner", owner, "error", problem)
		break
	}
	return s, l.forget(ctx, s.expired)
}

// forget deletes expired tombstones, a few at once so that they share commits.
func (l *Ledger) forget(ctx context.Context, expired []Entry) error {
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(64)
	for _, e := range expired {
		g.Go(func() (err error) {
			l.guard(ctx, func(ctx context.Context) { err = l.swap(ctx, l.releaseGate, e, nil) })
			if errors.Is(err, ErrConflict) {
				return nil // something has turned up, or another replica was first
			}
			return err
		})
	}
	return g.Wait()
}
