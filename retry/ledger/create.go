package ledger

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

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
// happened while create was running; the ledger then deletes what it made. It also
// fails if the token is retired while create runs, and can then be called again at once.
func (l *Ledger) Create(ctx context.Context, owner, kind, name string,
	create func(ctx context.Context, r Resource) (id string, err error),
) (Resource, error) {
	return l.create(ctx, &createCall{owner: owner, name: name, create: create, mayWait: true}, kind)
}

// TryCreate is [Ledger.Create] for a reconciler that has other work to do. It makes
// the same calls, but returns [ErrPending] where Create would wait: for an earlier
// attempt to settle, or for the provider to stop throttling.
//
// If the create function fails, TryCreate returns the Resource that it was given, with
// no ID, beside the error. To try other parameters, pass that to [Ledger.Retire].
func (l *Ledger) TryCreate(ctx context.Context, owner, kind, name string,
	create func(ctx context.Context, r Resource) (id string, err error),
) (Resource, error) {
	c := &createCall{owner: owner, name: name, create: create}
	r, err := l.create(ctx, c, kind)
	if err != nil {
		return c.failed, err
	}
	return r, nil
}

func (l *Ledger) create(ctx context.Context, c *createCall, kind string) (r Resource, err error) {
	err = l.call(ctx, func(ctx context.Context) (err error) {
		i := kindIndex(l.cfg.Kinds, kind)
		switch {
		case c.owner == "":
			return errEmptyOwner
		case i < 0:
			return errUnknownKind
		case c.create == nil:
			return errors.New("the create function is nil")
		}
		c.Ledger, c.kind = l, l.kinds[i]
		c.status = l.beginCreate(c.owner, describe(Resource{Kind: kind, Name: c.name}))
		defer l.endCreate(c.status)
		r, err = c.run(ctx)
		return err
	})
	if err != nil {
		return Resource{}, fmt.Errorf("ledger %q: create %s %q for %q: %w", l.cfg.ID, kind, c.name, c.owner, err)
	}
	return r, nil
}

// A createCall is one call of Create or TryCreate.
type createCall struct {
	*Ledger
	kind        *kindState
	owner, name string
	create      func(context.Context, Resource) (string, error)
	mayWait     bool
	status      *status
	failed      Resource // as given to create, if that failed
}

// A claimResult is the outcome of trying to claim the right to make one create call.
// With neither attempt nor why set, the resource exists.
type claimResult struct {
	resource   Resource
	generation int

	attempt *attempt // the intent is durable, and the kind's throttle entered: make the call

	why   string // the reason to wait
	until time.Time
	floor time.Duration // how long the wait is sure to last
}

func (c *createCall) run(ctx context.Context) (Resource, error) {
	got, err := c.tryClaim(ctx)
	if err == nil && got.why != "" {
		if !c.mayWait { // the resource may be listed long before a lost attempt's deadline
			return Resource{}, pending(min(time.Until(got.until), max(c.kind.Settle, got.floor)), got.why, nil)
		}
		got, err = c.awaitClaim(ctx, got)
	}
	if err != nil || got.attempt == nil {
		return got.resource, err
	}
	return c.attempt(ctx, got)
}

// tryClaim is claim, where a throttled provider is a reason to wait.
func (c *createCall) tryClaim(ctx context.Context) (claimResult, error) {
	defer c.showCall(ctx).End()
	got, err := c.claim(ctx)
	if t, ok := errs.As[*throttledError](err); ok {
		return claimResult{why: t.Error(), until: now().Add(t.after), floor: t.after}, nil
	}
	return got, err
}

// claim reads the record, lists, and then swaps on the revision that it read. In
// that order, the listing accounts for every attempt that could have been made.
func (c *createCall) claim(ctx context.Context) (got claimResult, err error) {
	var (
		access  = c.newAccessor(c.createQueue, c.owner)
		listed  *listing
		before  *record // as it was before the listing
		entered bool
	)
	defer func() {
		if entered && got.attempt == nil {
			c.kind.creates.withdraw()
		}
	}()
	for {
		rec, err := c.loadLive(ctx, access)
		if err != nil {
			return claimResult{}, err
		}
		want, gen := rec.current(c.kind.Name, c.name), rec.generation(c.kind.Name, c.name)
		if want.ID = rec.recordedID(want.Token); want.ID != "" {
			return claimResult{resource: want}, nil
		}
		if !entered { // before the listing, which would be wasted on a create that must wait
			if err := c.kind.creates.enter(ctx); err != nil {
				return claimResult{}, err
			}
			entered = true
		}
		// A conflict over another of the owner's resources does not invalidate the
		// listing, or n parallel creates would list n² times.
		if listed == nil || gen != before.generation(c.kind.Name, c.name) || !rec.find(want.Token).equal(before.find(want.Token)) {
			c.setActivity(c.status, "listing")
			before = rec.clone()
			listed = new(c.list(ctx, c.kind, c.owner).withTokens(c.owner, want.Token))
		}
		if listed.err != nil {
			return claimResult{}, fmt.Errorf("listing: %w", listed.err)
		}

		claim := claimResult{resource: want, generation: gen}
		switch step := rec.nextStep(c.kind.Kind, want.Token, *listed); {
		case !step.wait.IsZero():
			return claimResult{why: "an earlier create may take effect until " + step.wait.Format(time.RFC3339), until: step.wait}, nil
		case step.adopt == nil:
			claim.attempt = c.newAttempt()
			rec.beginAttempt(want, *claim.attempt, listed.start)
		case step.adopt.ID == "":
			return claimResult{}, errors.New("it is listed without an ID: Kind.List must fill that in")
		default:
			claim.resource.ID = step.adopt.ID
			rec.findOrAdd(want).ID = text(step.adopt.ID)
		}
		// An interrupted write may still take effect, and the next ledger would then
		// wait for an attempt that was never made.
		c.setActivity(c.status, "writing the record")
		switch err := withGrace(ctx, func(ctx context.Context) error { return access.save(ctx, rec) }); {
		case err == nil:
			return claim, nil
		case errs.Is(err, ErrConflict):
		case claim.attempt != nil:
			// The intent may have been written. Withdraw it, so that nobody waits for a
			// call that was never made.
			c.recordLater(outcome{resource: want, nonce: claim.attempt.Nonce, notCreated: true}, err)
			fallthrough
		default:
			return claimResult{}, err
		}
	}
}

// loadLive reads the record, and fails if its owner is released.
func (c *createCall) loadLive(ctx context.Context, access *recordAccessor) (*record, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if c.tombstonePending(c.owner) {
		return nil, ErrReleased
	}
	c.setActivity(c.status, "reading the record")
	rec, err := access.load(ctx)
	if err == nil && rec.released() {
		return nil, ErrReleased
	}
	return rec, err
}

// newAttempt uses the kind's timeout even if the caller's deadline is sooner, since
// a create function may keep running after its context ends.
func (c *createCall) newAttempt() *attempt {
	return &attempt{Nonce: rand.Text()[:12], Deadline: now().Add(c.kind.timeout())}
}

// awaitClaim polls tryClaim until there is no more reason to wait.
func (c *createCall) awaitClaim(ctx context.Context, got claimResult) (_ claimResult, err error) {
	wake := make(chan struct{}, 1)
	over := pause.AfterFunc(time.Until(got.until), func() { notify(wake) })
	defer over.Stop()

	longest := min(max(c.kind.Settle/4, 250*time.Millisecond), 30*time.Second)
	wait := retry.Wait{Backoff: retry.Backoff{Initial: 50 * time.Millisecond, Max: longest, Jitter: c.cfg.Backoff.Jitter}, Wake: wake}
	what := fmt.Sprintf("%s of %q", c.status.what, c.owner)
	first := true
	waitErr := retry.Until(ctx, what, wait, func(context.Context) (bool, string, error) {
		if !first { // the caller has just tried
			var next claimResult
			switch next, err = c.tryClaim(ctx); {
			case err != nil && ctx.Err() != nil: // Until will say what was awaited
			case err != nil || next.why == "":
				got = next
				return true, "", nil
			default:
				got = next
				pause.Reset(over, time.Until(got.until))
			}
		}
		first = false
		c.setWaiting(c.status, got.why, "", got.until)
		return false, got.why, nil
	})
	if waitErr != nil && got.attempt == nil { // a recorded intent must get its outcome recorded
		return claimResult{}, waitErr
	}
	return got, err
}
