package ledger

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/sexton/sexton/internal/marker"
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
		c := creation{Ledger: l, kind: k, want: r}
		r.ID, err = c.run(ctx, create)
		return err
	})
	if err != nil {
		return Resource{}, fmt.Errorf("ledger %q: create %s %q for %q: %w", l.cfg.ID, kind, name, owner, err)
	}
	return r, nil
}

// A creation is one call of Create.
type creation struct {
	*Ledger
	kind Kind
	want Resource
}

// A claim is the result of one look at the record and the provider. Exactly one
// field is set.
type claim struct {
	id      string    // the resource exists
	attempt *attempt  // the intent is durable: make the call
	wait    time.Time // an earlier attempt is open until then
}

func (c creation) run(ctx context.Context, create func(context.Context, Resource) (string, error)) (string, error) {
	got, err := c.claim(ctx)
	if err == nil && !got.wait.IsZero() {
		got, err = c.awaitClaim(ctx, got.wait)
	}
	if err != nil || got.attempt == nil {
		return got.id, err
	}
	return c.attempt(ctx, *got.attempt, create)
}

// claim reads, lists, and swaps on the revision that it read, in that order: the
// listing then accounts for every attempt that could have been made.
func (c creation) claim(ctx context.Context) (claim, error) {
	var (
		f     = c.file(c.createGate, c.want.Owner)
		seen  *listing
		basis *record // as it was before seen
	)
	for {
		if err := ctx.Err(); err != nil {
			return claim{}, err
		}
		if c.condemned(c.want.Owner) {
			return claim{}, ErrReleased
		}
		rec, err := f.load(ctx)
		if err != nil {
			return claim{}, err
		}
		if rec.released() {
			return claim{}, ErrReleased
		}
		if id := rec.recordedID(c.want.Token); id != "" {
			return claim{id: id}, nil
		}
		// A conflict over another of the owner's resources does not spoil the
		// listing, or n parallel creates would list n² times.
		if seen == nil || !rec.find(c.want.Token).equal(basis.find(c.want.Token)) {
			basis = rec.clone()
			seen = new(c.list(ctx, c.kind, c.want.Owner).of(rec, c.want.Token))
		}
		if seen.err != nil {
			return claim{}, fmt.Errorf("listing: %w", seen.err)
		}

		var got claim
		switch step := rec.nextStep(c.kind, c.want.Token, *seen); {
		case !step.wait.IsZero():
			return claim{wait: step.wait}, nil
		case step.adopt == nil:
			got.attempt = c.newAttempt()
			rec.begin(c.want, *got.attempt, seen.start)
		case step.adopt.ID == "":
			return claim{}, errors.New("it is listed without an ID: Kind.List must fill that in")
		default:
			got.id = step.adopt.ID
			rec.findOrAdd(c.want).ID = text(got.id)
		}
		// A write that is cut short is uncertain, and the next ledger would
		// wait out an attempt that was never made.
		err = withGrace(ctx, func(ctx context.Context) error { return f.save(ctx, rec) })
		if errors.Is(err, ErrConflict) {
			continue
		}
		if err != nil && got.attempt != nil {
			// The intent may have landed. Withdraw it, so that nobody waits
			// for a call that was never made.
			c.recordLater(outcome{nonce: got.attempt.Nonce, notCreated: true})
		}
		return got, err
	}
}

// newAttempt goes by the kind's timeout even if the caller's deadline is sooner,
// since a create function may well finish what it has begun.
func (c creation) newAttempt() *attempt {
	return &attempt{Nonce: rand.Text()[:12], Deadline: now().Add(c.kind.timeout())}
}

// awaitClaim looks again and again while an earlier attempt is open.
func (c creation) awaitClaim(ctx context.Context, until time.Time) (got claim, err error) {
	wake := make(chan struct{}, 1)
	settled := time.AfterFunc(time.Until(until), func() { poke(wake) })
	defer settled.Stop()

	longest := min(max(c.kind.Settle/4, 250*time.Millisecond), 30*time.Second)
	wait := retry.Wait{Backoff: retry.Backoff{Initial: 50 * time.Millisecond, Max: longest, Jitter: c.cfg.Backoff.Jitter}, Wake: wake}
	what := fmt.Sprintf("%s of %q", describe(c.want), c.want.Owner)
	first := true
	waitErr := retry.Until(ctx, what, wait, func(context.Context) (bool, string, error) {
		if !first { // the caller has only just looked
			switch got, err = c.claim(ctx); {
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
	if waitErr != nil && (got.attempt == nil || err != nil) { // a durable intent must be seen through
		return claim{}, waitErr
	}
	return got, err
}

// attempt calls create and records how that ended, even if it panics.
func (c creation) attempt(ctx context.Context, a attempt, create func(context.Context, Resource) (string, error)) (id string, err error) {
	o := outcome{nonce: a.Nonce}
	defer func() {
		o.at = now()
		condemned := c.condemned(c.want.Owner)
		rec, recordErr := c.recordNow(ctx, o)
		switch {
		case recordErr != nil:
			err = errors.Join(err, recordErr)
		case rec.released() || condemned:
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
		// The mark says nothing about a create function that made this call.
		for marker.Has(marker.NotCreated, err) {
			err = marker.Spend(marker.NotCreated, err)
		}
	case id == "":
		err = errors.New("the create function returned neither an ID nor an error")
	default:
		o.id = id
	}
	return id, err
}

// writeGrace is how long a write may hold up a caller whose context has ended.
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

// recordNow records o, or else leaves that to the background.
func (c creation) recordNow(ctx context.Context, o outcome) (rec *record, err error) {
	err = withGrace(ctx, func(ctx context.Context) (err error) { // a cancelled caller must not lose the ID
		rec, err = c.record(ctx, o)
		return err
	})
	if err != nil && !isRecordError(err) {
		c.recordLater(o)
	}
	return rec, err
}

// recordLater keeps trying to record o for as long as the ledger lives.
func (c creation) recordLater(o outcome) {
	c.spawn(func(ctx context.Context) {
		for failures := 1; ; failures++ {
			_, err := c.record(ctx, o)
			if err == nil || isRecordError(err) || ctx.Err() != nil {
				return
			}
			c.warn(ctx, "cannot record the end of a create", "owner", c.want.Owner, "resource", describe(c.want), "error", err)
			if !pause.Sleep(c.backoff(failures, err), ctx.Done()) {
				return
			}
		}
	})
}

func (c creation) record(ctx context.Context, o outcome) (*record, error) {
	rec, err := c.file(c.createGate, c.want.Owner).update(ctx, func(rec *record) { rec.end(c.want, o) })
	if err == nil && rec.released() && !rec.finished() {
		c.pursue(c.want.Owner, func(r *release) { poke(r.wake) })
	}
	return rec, err
}
