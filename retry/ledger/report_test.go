package ledger_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/retry/ledger"
)

func TestWaitingCreateShowsInTheReport(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p, start := r.start(), time.Now()
		p.failedCreate("m", fails(errDown))
		created := inBackground(func() error {
			_, err := p.try("m", vm, func(ctx context.Context, res ledger.Resource) (string, error) {
				time.Sleep(settle)
				return r.cloud.Create(ctx, res)
			})
			return err
		})
		report := p.Report()
		assert.Equal(r, `creating vm "main" for "m": an earlier create may take effect until 2000-01-01T00:01:00Z`, report.Status)
		assert.Equal(r, 1, report.Details["creating"])
		assert.WithinDuration(r, start, report.Details["waitingSince"].(time.Time), 0)
		assert.WithinDuration(r, start.Add(settle), report.Details["nextTry"].(time.Time), 0)

		advance(settle + time.Second)
		assert.Equal(r, `creating vm "main" for "m": in the create function`, p.Report().Status)
		require.NoError(r, created())
		assert.Empty(r, p.Report().Details)
	})
}

func TestLongBlockedReleaseIsOverdueWithItsAgeAcrossRestarts(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p, start := r.start(), time.Now()
		p.create("m", nic)
		r.failDeletes(ledger.ErrInUse)
		p.tryRelease("m")
		advance(timeout)
		assert.NotContains(r, p.Report().Details, "overdue")
		assert.NotContains(r, r.logged(), "WARN")
		advance(time.Hour - timeout)
		p.crash()

		p = r.start()
		advance(time.Second)
		report := p.Report()
		assert.Equal(r, true, report.Details["overdue"])
		assert.Contains(r, report.Status, `"m" began 1h0m1s ago`)
		assert.WithinDuration(r, start, report.Details["releasingSince"].(time.Time), slack)
		assert.True(r, report.Details["nextTry"].(time.Time).After(time.Now()))
		assert.Contains(r, r.logged(), "level=WARN msg=releasing")
	})
}

func TestCallersStatusSaysWhyAndWhenNext(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		p.create("m", vm)
		r.failDeletes(errDown)
		require.NoError(r, p.root.Go("release", func(ctx context.Context) error { return p.Release(ctx, "m") }))
		advance(time.Minute)
		r.hookSwap(func(ctx context.Context, _ func() error) error { <-ctx.Done(); return ctx.Err() })
		require.NoError(r, p.root.Go("create", func(ctx context.Context) error {
			_, _ = p.Create(ctx, "other", vm, "main", r.neverCalled)
			return nil
		}))
		advance(15 * time.Second)
		tree := p.root.Report().String()
		assert.Regexp(r, `to release "m": .*deleting vm "main": it is down.*nextTry`, tree)
		assert.Regexp(r, `create .*waiting for ledger test`, tree)
	})
}

func TestHungSweepShowsInTheReport(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		r.hookList(func(ctx context.Context, _, _ string, _ listFunc) ([]ledger.Resource, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		})
		advance(sweepEvery + 2*time.Minute)
		assert.Equal(r, "sweeping: still listing", p.Report().Status)
		assert.Contains(r, p.Report().Details, "waitingSince")
	})
}

// A blockedError's text waits for its channel. A nil one has no methods that work.
type blockedError struct{ until chan struct{} }

func (e *blockedError) Error() string { <-e.until; return "at last" }
func (e *blockedError) Unwrap() error { _ = e.until; return nil }

func TestErrorThatBlocksOrIsNilHoldsUpOnlyItsOwner(t *testing.T) {
	blocked := new(blockedError)
	for _, err := range []*blockedError{blocked, nil} {
		withFixture(t, func(r *fixture) {
			blocked.until = make(chan struct{})
			defer close(blocked.until)
			p := r.start()
			p.create("bad", vm)
			r.hookDelete(func(ctx context.Context, res ledger.Resource, remove deleteFunc) error {
				if res.Owner == "bad" {
					return err
				}
				return remove(ctx, res)
			})
			_ = p.stillReleasing("bad", time.Minute).Error()
			p.tryRelease("bad")
			assert.Contains(r, p.Report().Status, `"bad"`)
			p.create("good", vm)
			p.release("good")
			if err == nil {
				p.failedCreate("other", fails(err))
			}
		})
	}
}

func TestEachFailureThatIsTriedAgainIsAnEvent(t *testing.T) {
	withFixture(t, func(r *fixture) {
		var retries []catacomb.Event
		r.ctx = catacomb.WithObserver(r.ctx, func(e catacomb.Event) {
			if e.Kind == catacomb.EventRetrying {
				r.with(func() { retries = append(retries, e) })
			}
		})
		take := func() (events []catacomb.Event) {
			r.with(func() { events, retries = retries, nil })
			for _, e := range events {
				assert.ErrorIs(r, e.Err, errDown)
				assert.Equal(r, "root/test", e.Path)
			}
			return events
		}
		p := r.start()
		p.create("m", vm)
		r.failDeletes(errDown)
		p.tryRelease("m")
		advance(time.Minute)
		events := take()
		assert.Len(r, events, len(r.deleted()))
		assert.Equal(r, 200*time.Millisecond, events[1].Next)
		assert.Contains(r, p.Report().Details, "failingSince")
		r.hookDelete(nil)
		p.release("m")
		assert.Empty(r, take(), "waiting is no failure")

		p.failedCreate("other", func(context.Context, ledger.Resource) (string, error) {
			r.hookSwap(func(context.Context, func() error) error { return errDown })
			return "id", nil
		})
		advance(time.Second)
		assert.Contains(r, p.Report().Error, "recording the end of the create: writing the record: it is down")
		r.hookSwap(nil)
		advance(time.Second)
		assert.Len(r, take(), 5)

		r.hookList(func(context.Context, string, string, listFunc) ([]ledger.Resource, error) { return nil, errDown })
		advance(sweepEvery)
		assert.NotEmpty(r, take())
		assert.Less(r, strings.Count(r.logged(), "sweep failed"), 5)
	})
}
