package ledger

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"
)

// storeTimeout ends each Get and Swap, so that an unreachable store shows up as
// an error and not as a silent wait. A scan has that long for each entry.
const storeTimeout = 30 * time.Second

// load reads an owner's record, and the entry to give to save.
func (l *Ledger) load(ctx context.Context, owner string) (*record, Entry, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	key := recordKey(l.cfg.ID, owner)
	e, err := l.cfg.Store.Get(ctx, key)
	if err != nil {
		return nil, e, fmt.Errorf("reading the record: %w", err)
	}
	e.Key = key
	rec, err := decode(l.cfg.ID, owner, e)
	if err != nil {
		return nil, e, err
	}
	return rec, e, rec.checkKinds(l.cfg.Kinds)
}

// save writes rec in place of old, unless they are the same.
func (l *Ledger) save(ctx context.Context, rec *record, old Entry) error {
	value := rec.encode()
	if bytes.Equal(value, old.Value) {
		return nil
	}
	return l.swap(ctx, old, value)
}

func (l *Ledger) swap(ctx context.Context, old Entry, value []byte) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	if err := l.cfg.Store.Swap(ctx, old.Key, old.Rev, value); err != nil {
		return fmt.Errorf("writing the record: %w", err)
	}
	return nil
}

// update applies change to an owner's record, again if it loses a race, and
// returns the result.
func (l *Ledger) update(ctx context.Context, owner string, change func(*record)) (*record, error) {
	for {
		rec, old, err := l.load(ctx, owner)
		if err != nil {
			return nil, err
		}
		change(rec)
		if err := l.save(ctx, rec, old); !errors.Is(err, ErrConflict) {
			return rec, err
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}
}

// A scanned is an owner's entry, with its record or the reason it has none.
type scanned struct {
	owner string
	entry Entry
	rec   *record
	err   error
}

// scan calls visit for each of the ledger's records. Visit must not block.
func (l *Ledger) scan(ctx context.Context, visit func(scanned)) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	errSilent := fmt.Errorf("the store has not answered for %v: %w", storeTimeout, context.DeadlineExceeded)
	watchdog := time.AfterFunc(storeTimeout, func() { cancel(errSilent) })
	defer watchdog.Stop()

	for e, err := range l.cfg.Store.Scan(ctx, keyPrefix(l.cfg.ID)) {
		if err != nil {
			if errors.Is(context.Cause(ctx), errSilent) {
				err = errSilent
			}
			return fmt.Errorf("scanning the records: %w", err)
		}
		watchdog.Reset(storeTimeout)
		if owner, ok := keyOwner(l.cfg.ID, e.Key); ok {
			rec, err := decode(l.cfg.ID, owner, e)
			visit(scanned{owner, e, rec, err})
		}
	}
	return nil
}
