package ledger

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/sexton/sexton/internal/backoff"
	"github.com/sexton/sexton/internal/errs"
	"github.com/sexton/sexton/internal/pause"
	"github.com/sexton/sexton/retry"
)

// Create returns the resource that owner has under kind and name, calling create
// to make it only if it does not exist. So a reconcile loop can call it as often
// as it likes, from any replica, across any crash.
//
// If the resource's ID is recorded, Create returns it and asks the provider
// nothing. Otherwise it adopts a listed resource that carries the token. Failing
// that it records its intent and calls create, at most once, on the caller's
// goroutine. But unless the kind is idempotent, it first waits until earlier
// attempts have settled, as one of them may yet take effect.
//
// The create function must tag the resource, in the call that makes it, with the
// ledger's ID, r.Owner and r.Token, and return its ID. An error from it means
// that the resource may or may not exist, unless it is marked [NotCreated].
// Either way nothing is rolled back: call Create again, or [Ledger.Release].
//
// Create returns [ErrReleased] if the owner has been released, even if that
// happened while create was running; the ledger then deletes what it made.
func (l *Ledger) Create(ctx context.Context, owner, kind, name string,
	create func(ctx context.Context, r Resource) (id string, err error),
) (Resource, error) {
	r := Resource{Owner: owner, Kind: kind, Name: name, Token: token(l.cfg.ID, owner, kind, name)}
	err := l.call(ctx, func(ctx context.Context) (err error) {
		k, known := findKind(l.cfg.Kinds, kind)
		switch {
		case owner == "":
			return errEmptyOwner
		case !known:
			return errors.New("the kind is missing from Config.Kinds")
		case create == nil:
			return errors.New("the create function is nil")
		}
		c := createCall{Ledger: l, kind: k, want: r}
		r.ID, err = c.run(ctx, create)
		return err
	})
	if err != nil {
		return Resource{}, fmt.Errorf("ledger %q: create %s %q for %q: %w", l.cfg.ID, kind, name, owner, err)
	}
	return r, nil
}

// A createCall is one call of Create.
type createCall struct {
	*Ledger
	kind Kind
	want Resource
}

// A claimResult is the outcome of trying to claim the right to make one create call.
// Exactly one field is set.
type claimResult struct {
	id      string    // the resource exists
	attempt *attempt  // the intent is durable: make the call
	wait    time.Time // an earlier attempt may take effect until then
}

func (c createCall) run(ctx context.Context, create func(context.Context, Resource) (string, error)) (string, error) {
	got, err := c.tryClaim(ctx)
	if err == nil && !got.wait.IsZero() {
		got, err = c.awaitClaim(ctx, got.wait)
	}
	if err != nil || got.attempt == nil {
		return got.id, err
	}
	return c.attempt(ctx, *got.attempt, create)
}

// tryClaim reads the record, lists, and then swaps on the revision that it read. In
// that order, the listing accounts for every attempt that could have been made.
func (c createCall) tryClaim(ctx context.Context) (claimResult, error) {
	var (
		access = c.newAccessor(c.createQueue, c.want.Owner)
		listed *listing
		before *record // as it was before the listing
	)
	for {
		if err := ctx.Err(); err != nil {
			return claimResult{}, err
		}
		if c.tombstonePending(c.want.Owner) {
			return claimResult{}, ErrReleased
		}
		rec, err := access.load(ctx)
		if err != nil {
			return claimResult{}, err
		}
		if rec.released() {
			return claimResult{}, ErrReleased
		}
		if id := rec.recordedID(c.want.Token); id != "" {
			return claimResult{id: id}, nil
		}
		// A conflict over another of the owner's resources does not invalidate the
		// listing, or n parallel creates would list n² times.
		if listed == nil || !rec.find(c.want.Token).equal(before.find(c.want.Token)) {
			before = rec.clone()
			listed = new(c.list(ctx, c.kind, c.want.Owner).forOwner(rec, c.want.Token))
		}
		if listed.err != nil {
			return claimResult{}, fmt.Errorf("listing: %w", listed.err)
		}

		var got claimResult
		switch step := rec.nextStep(c.kind, c.want.Token, *listed); {
		case !step.wait.IsZero():
			return claimResult{wait: step.wait}, nil
		case step.adopt == nil:
			got.attempt = c.newAttempt()
			rec.beginAttempt(c.want, *got.attempt, listed.start)
		case step.adopt.ID == "":
			return claimResult{}, errors.New("it is listed without an ID: Kind.List must fill that in")
		default:
			got.id = step.adopt.ID
			rec.findOrAdd(c.want).ID = text(got.id)
		}
		// An interrupted write may still take effect, and the next ledger would then
		// wait for an attempt that was never made.
		err = withGrace(ctx, func(ctx context.Context) error { return access.save(ctx, rec) })
		if errors.Is(err, ErrConflict) {
			continue
		}
		if err != nil && got.attempt != nil {
			// The intent may have been written. Withdraw it, so that nobody waits for a
			// call that was never made.
			c.recordLater(outcome{nonce: got.attempt.Nonce, notCreated: true})
		}
		return got, err
	}
}

// newAttempt uses the kind's timeout even if the caller's deadline is sooner, since
// a create function may keep running after its context ends.
func (c createCall) newAttempt() *attempt {
	return &attempt{Nonce: rand.Text()[:12], Deadline: now().Add(c.kind.timeout())}
}

// awaitClaim polls tryClaim until the earlier attempts have settled.
func (c createCall) awaitClaim(ctx context.Context, until time.Time) (got claimResult, err error) {
	wake := make(chan struct{}, 1)
	settled := time.AfterFunc(time.Until(until), func() { notify(wake) })
	defer settled.Stop()

	longest := min(max(c.kind.Settle/4, 250*time.Millisecond), 30*time.Second)
	wait := retry.Wait{Backoff: retry.Backoff{Initial: 50 * time.Millisecond, Max: longest, Jitter: c.cfg.Backoff.Jitter}, Wake: wake}
	what := fmt.Sprintf("%s of %q", describe(c.want), c.want.Owner)
	first := true
	waitErr := retry.Until(ctx, what, wait, func(context.Context) (bool, string, error) {
		if !first { // the caller has just tried
			switch got, err = c.tryClaim(ctx); {
			case err != nil && ctx.Err() != nil: // Until will say what was awaited
			case err != nil || got.wait.IsZero():
				return true, "", nil
			default:
				until = got.wait
				settled.Reset(time.Until(until))
			}
		}
		first = false
		return false, "an earlier create may take effect until " + until.Format(time.RFC3339), nil
	})
	if waitErr != nil && (got.attempt == nil || err != nil) { // a recorded intent must get its outcome recorded
		return claimResult{}, waitErr
	}
	return got, err
}

// attempt calls create and records how that ended, even if it panics.
func (c createCall) attempt(ctx context.Context, a attempt, create func(context.Context, Resource) (string, error)) (id string, err error) {
	o := outcome{nonce: a.Nonce}
	defer func() {
		o.at = now()
		pending := c.tombstonePending(c.want.Owner)
		rec, recordErr := c.recordNow(ctx, o)
		switch {
		case recordErr != nil:
			err = errors.Join(err, recordErr)
		case rec.released() || pending:
			err = errors.Join(ErrReleased, err)
		case err == nil:
			id = rec.recordedID(c.want.Token)
		}
	}()

	callCtx, cancel := context.WithDeadline(ctx, a.Deadline)
	defer cancel()
	if err := callCtx.Err(); err != nil { // writing the intent used up the time
		o.notCreated = true
		return "", err
	}
	switch id, err = create(callCtx, c.want); {
	case err != nil:
		o.notCreated = isNotCreated(err)
		// Consume the mark: it does not apply to an enclosing create function.
		for errs.Has(errs.NotCreated, err) {
			err = errs.Consume(errs.NotCreated, err)
		}
	case id == "":
		err = errors.New("the create function returned neither an ID nor an error")
	default:
		o.id = id
	}
	return id, err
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
	if detached.Err() != nil && errors.Is(err, context.Canceled) {
		return fmt.Errorf("the store did not answer in time: %w", ctx.Err()) // which may be a deadline
	}
	return err
}

// recordNow records o, or on failure retries in the background.
func (c createCall) recordNow(ctx context.Context, o outcome) (rec *record, err error) {
	err = withGrace(ctx, func(ctx context.Context) (err error) { // a cancelled caller must not lose the ID
		rec, err = c.recordOutcome(ctx, o)
		return err
	})
	if err != nil && !isRecordError(err) {
		c.recordLater(o)
	}
	return rec, err
}

// recordLater keeps trying to record o for as long as the ledger lives.
func (c createCall) recordLater(o outcome) {
	c.spawn(func(ctx context.Context) {
		var failures backoff.Tracker
		for {
			_, err := c.recordOutcome(ctx, o)
			if err == nil || isRecordError(err) || ctx.Err() != nil {
				return
			}
			c.warn(ctx, "cannot record the end of a create", "owner", c.want.Owner, "resource", describe(c.want), "error", err)
			if !pause.Sleep(c.retryDelay(&failures, err), ctx.Done()) {
				return
			}
		}
	})
}

func (c createCall) recordOutcome(ctx context.Context, o outcome) (*record, error) {
	rec, err := c.newAccessor(c.createQueue, c.want.Owner).update(ctx, func(rec *record) { rec.endAttempt(c.want, o) })
	if err == nil && rec.released() && !rec.finished() {
		c.startRelease(c.want.Owner, func(r *release) { notify(r.wake) })
	}
	return rec, err
}
