package ledger

import (
	"context"
	"errors"
	"fmt"
)

// Retire gives up one resource of a live owner: a VM that the provider has reclaimed,
// or a create that must be tried with other parameters. It returns once that is
// stored. The ledger then deletes whatever carries r.Token, as in a release and across
// restarts, and the next [Ledger.Create] of that name has a new token and does not wait.
//
// The resource r is one that Create or [Ledger.Missing] returned, or that a create
// function was given. If its token is no longer the current one, or its owner is
// released, Retire does nothing, so replicas can race to retire the same resource. It
// refuses a duplicate from [Ledger.Strays], which shares its token with the resource in
// use. After any other error the resource may or may not be retired: call Retire again.
//
// Retire changes the owner's record to format version 2.
func (l *Ledger) Retire(ctx context.Context, r Resource) error {
	err := l.call(ctx, func(ctx context.Context) error {
		switch {
		case r.Owner == "":
			return errEmptyOwner
		case kindIndex(l.cfg.Kinds, r.Kind) < 0:
			return errUnknownKind
		case r.Token == "":
			return errors.New("the token is empty")
		}
		defer l.showCall(ctx).End()
		return l.retire(ctx, r)
	})
	if err != nil {
		return fmt.Errorf("ledger %q: retire %s for %q: %w", l.cfg.ID, describe(r), r.Owner, err)
	}
	return nil
}

func (l *Ledger) retire(ctx context.Context, r Resource) error {
	var changed bool
	var refusal error
	rec, err := l.newAccessor(l.createQueue, r.Owner).update(ctx, func(rec *record) { changed, refusal = rec.retire(r, now()) })
	switch {
	case err != nil:
		if changed { // the write may have happened
			l.startRelease(r.Owner, nil, l.hurry)
		}
		return err
	case changed:
		l.startRelease(r.Owner, rec, func(rel *release) {
			delete(l.missing, r.Token)
			l.hurry(rel)
		})
	case rec.deleting(): // perhaps by a replica that has since crashed
		l.startRelease(r.Owner, rec, func(*release) {})
	}
	return refusal
}
