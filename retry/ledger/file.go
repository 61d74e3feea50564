package ledger

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"
)

// A file is one goroutine's access to an owner's record. It reads the store every
// time, but decodes and encodes only what has changed, since most passes of a
// release change nothing.
type file struct {
	l     *Ledger
	gate  *gate
	owner string
	entry Entry   // as last read
	value []byte  // as last read or written,
	rec   *record // and decoded; never modified
}

func (l *Ledger) file(g *gate, owner string) *file {
	return &file{l: l, gate: g, owner: owner, entry: Entry{Key: recordKey(l.cfg.ID, owner)}}
}

// load reads the record. The result is the caller's to change.
func (f *file) load(ctx context.Context) (*record, error) {
	var e Entry
	err := f.gate.do(ctx, func(ctx context.Context) (err error) {
		e, err = f.l.cfg.Store.Get(ctx, f.entry.Key)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("reading the record: %w", err)
	}
	e.Key = f.entry.Key
	if len(e.Value) == 0 || !bytes.Equal(e.Value, f.value) {
		rec, err := decode(f.l.cfg.ID, f.owner, e)
		if err == nil {
			err = rec.checkKinds(f.l.cfg.Kinds)
		}
		f.l.noteRecord(f.owner, err)
		if err != nil {
			return nil, err
		}
		f.value, f.rec = e.Value, rec
	}
	f.entry.Rev = e.Rev
	return f.rec.clone(), nil
}

// save writes rec in place of what load last returned, unless they are the same.
func (f *file) save(ctx context.Context, rec *record) error {
	if rec.equal(f.rec) {
		return nil
	}
	value := rec.encode()
	if err := f.l.swap(ctx, f.gate, f.entry, value); err != nil {
		return err
	}
	f.value, f.rec = value, rec.clone()
	return nil
}

// update applies change to the record, again if it loses a race, and returns the
// result.
func (f *file) update(ctx context.Context, change func(*record)) (*record, error) {
	for {
		rec, err := f.load(ctx)
		if err != nil {
			return nil, err
		}
		change(rec)
		if err := f.save(ctx, rec); !errors.Is(err, ErrConflict) {
			return rec, err
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}
}

func (l *Ledger) swap(ctx context.Context, g *gate, old Entry, value []byte) error {
	err := g.do(ctx, func(ctx context.Context) error { return l.cfg.Store.Swap(ctx, old.Key, old.Rev, value) })
	if err != nil {
		return fmt.Errorf("writing the record: %w", err)
	}
	return nil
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
	if err := ctx.Err(); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(storeTimeout, func() { cancel(errSilentStore) })
	defer watchdog.Stop()

	for e, err := range l.cfg.Store.Scan(ctx, keyPrefix(l.cfg.ID)) {
		if err != nil {
			if errors.Is(context.Cause(ctx), errSilentStore) {
				err = errSilentStore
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
