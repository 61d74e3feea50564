package ledger

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sexton/sexton/internal/backoff"
	"github.com/sexton/sexton/internal/errs"
	"github.com/sexton/sexton/internal/lifecycle"
	"github.com/sexton/sexton/internal/pause"
	"github.com/sexton/sexton/retry/ledger/internal/errtree"
)

var errTokenReplaced = errors.New("its token was retired or lost while it was being created: call again")

// attempt calls the create function and records how that ended, even if it panics.
func (c *createCall) attempt(ctx context.Context, claim claimResult) (r Resource, err error) {
	defer lifecycle.BeginCall(ctx, time.Now(), "creating", c.status.what).End()
	o := outcome{resource: claim.resource, generation: claim.generation, nonce: claim.attempt.Nonce}
	defer func() {
		o.at = now()
		c.kind.creates.leave(err)
		pending := c.tombstonePending(c.owner)
		c.setActivity(c.status, "writing the record")
		rec, recordErr := c.recordNow(ctx, o)
		switch {
		case recordErr != nil:
			err = errors.Join(err, recordErr)
		case rec.released() || pending:
			err = errors.Join(ErrReleased, err)
		case err != nil:
		case rec.generation(c.kind.Name, c.name) != o.generation:
			err = errTokenReplaced
		default:
			r = claim.resource
			r.ID = rec.recordedID(r.Token)
		}
	}()

	callCtx, cancel := context.WithDeadline(ctx, claim.attempt.Deadline)
	defer cancel()
	if err := callCtx.Err(); err != nil { // writing the intent used up the time
		o.notCreated = true
		return r, err
	}
	c.setWaiting(c.status, "", "", time.Time{})
	c.setActivity(c.status, "in the create function")
	id, err := c.create(callCtx, claim.resource)
	switch {
	case err != nil:
		c.failed, o.notCreated = claim.resource, errtree.NotCreated(err)
		// Consume the mark: it does not apply to an enclosing create function.
		for errs.Has(errs.NotCreated, err) {
			err = errs.Consume(errs.NotCreated, err)
		}
	case id == "":
		err = errors.New("the create function returned neither an ID nor an error")
	default:
		o.resource.ID = id
	}
	return r, err
}

// writeGrace is how long a write may block a caller whose context has ended.
const writeGrace = 2 * time.Second

// withGrace calls write with a context that ends writeGrace after ctx does.
func withGrace(ctx context.Context, write func(context.Context) error) error {
	detached, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		pause.Sleep(writeGrace, detached.Done())
		cancel()
	})()
	err := write(detached)
	if detached.Err() != nil && errs.Is(err, context.Canceled) {
		return fmt.Errorf("the store did not answer in time: %w", ctx.Err()) // which may be a deadline
	}
	return err
}

// recordNow records o, or on failure retries in the background.
func (l *Ledger) recordNow(ctx context.Context, o outcome) (rec *record, err error) {
	err = withGrace(ctx, func(ctx context.Context) (err error) { // a cancelled caller must not lose the ID
		rec, err = l.recordOutcome(ctx, o)
		return err
	})
	if err != nil && !isRecordError(err) {
		l.recordLater(o, err)
	}
	return rec, err
}

// recordLater keeps trying to record o, after a write that failed with err, for as
// long as the ledger lives.
func (l *Ledger) recordLater(o outcome, err error) {
	l.spawn(func(ctx context.Context) {
		a := l.beginCreate(o.resource.Owner, describe(o.resource))
		defer l.endCreate(a)
		lifecycle.Emit(ctx, lifecycle.Event{Kind: lifecycle.EventRetrying, Err: err})
		var failures backoff.Tracker
		for {
			l.setActivity(a, "writing the record")
			_, err := l.recordOutcome(ctx, o)
			if err == nil || isRecordError(err) || ctx.Err() != nil {
				return
			}
			delay := l.retryDelay(ctx, &failures, err, errs.LongestDelay(err))
			l.setWaiting(a, "recording the end of the create", errs.Text(err), time.Now().Add(delay))
			l.warn(ctx, "cannot record the end of a create", "owner", a.owner, "resource", a.what, "error", err)
			if !pause.Sleep(delay, ctx.Done()) {
				return
			}
		}
	})
}

func (l *Ledger) recordOutcome(ctx context.Context, o outcome) (*record, error) {
	owner := o.resource.Owner
	rec, err := l.newAccessor(l.createQueue, owner).update(ctx, func(rec *record) { rec.endAttempt(o) })
	if err == nil && rec.deleting() && (rec.released() || rec.groupToDelete(o.resource.Token) != nil) {
		l.startRelease(owner, rec, l.hurry)
	}
	return rec, err
}
