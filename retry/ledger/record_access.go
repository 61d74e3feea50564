package ledger

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/sexton/sexton/internal/errs"
	"github.com/sexton/sexton/internal/pause"
	"github.com/sexton/sexton/retry/ledger/internal/scanhint"
)

// A recordAccessor reads and writes an owner's record for one goroutine. It reads
// the store every time, but decodes and encodes only on a change.
type recordAccessor struct {
	l     *Ledger
	queue *storeQueue
	owner string
	entry Entry   // as last read
	value []byte  // as last read or written,
	rec   *record // and decoded; never modified
}

func (l *Ledger) newAccessor(q *storeQueue, owner string) *recordAccessor {
	return &recordAccessor{l: l, queue: q, owner: owner, entry: Entry{Key: recordKey(l.cfg.ID, owner)}}
}

// load reads the record. The result is the caller's to change. If it has times from
// before a step back of the clock, load first corrects those in the store, so that
// the next read does not start their waits again.
func (a *recordAccessor) load(ctx context.Context) (*record, error) {
	for {
		rec, err := a.read(ctx)
		if err != nil || !rec.clampTimes(a.l.cfg.Kinds, now()) {
			return rec, err
		}
		if err := a.save(ctx, rec); err != nil && !errs.Is(err, ErrConflict) {
			return nil, err
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}
}

func (a *recordAccessor) read(ctx context.Context) (*record, error) {
	var e Entry
	err := a.queue.do(ctx, func(ctx context.Context) (err error) {
		e, err = a.l.cfg.Store.Get(ctx, a.entry.Key)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("reading the record: %w", err)
	}
	e.Key = a.entry.Key
	if len(e.Value) == 0 || !bytes.Equal(e.Value, a.value) {
		rec, err := decode(a.l.cfg.ID, a.owner, e)
		if err == nil {
			err = rec.checkKinds(a.l.cfg.Kinds)
		}
		a.l.setRecordError(a.owner, err)
		if err != nil {
			return nil, err
		}
		a.value, a.rec = e.Value, rec
	}
	a.entry.Rev = e.Rev
	return a.rec.clone(), nil
}

// save writes rec in place of what load last returned, unless they are the same.
func (a *recordAccessor) save(ctx context.Context, rec *record) error {
	if rec.equal(a.rec) {
		return nil
	}
	value := rec.encode()
	if err := a.l.swap(ctx, a.queue, a.entry, value); err != nil {
		return err
	}
	a.value, a.rec = value, rec.clone()
	return nil
}

// update applies change to the record, again if it loses a race, and returns the
// result.
func (a *recordAccessor) update(ctx context.Context, change func(*record)) (*record, error) {
	for {
		rec, err := a.load(ctx)
		if err != nil {
			return nil, err
		}
		change(rec)
		if err := a.save(ctx, rec); !errs.Is(err, ErrConflict) {
			return rec, err
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}
}

func (l *Ledger) swap(ctx context.Context, q *storeQueue, old Entry, value []byte) error {
	err := q.do(ctx, func(ctx context.Context) error { return l.cfg.Store.Swap(ctx, old.Key, old.Rev, value) })
	if err != nil {
		return fmt.Errorf("writing the record: %w", err)
	}
	return nil
}

// scan calls visit for each of the ledger's records. Visit must not block.
func (l *Ledger) scan(ctx context.Context, visit func(owner string, e Entry)) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := pause.AfterFunc(storeTimeout, func() { cancel(errStoreTimeout) })
	defer watchdog.Stop()

	for e, err := range l.cfg.Store.Scan(ctx, keyPrefix(l.cfg.ID)) {
		if err != nil {
			if errors.Is(context.Cause(ctx), errStoreTimeout) {
				err = errStoreTimeout
			}
			return fmt.Errorf("scanning the records: %w", err)
		}
		pause.Reset(watchdog, storeTimeout)
		if owner, ok := keyOwner(l.cfg.ID, e.Key); ok {
			visit(owner, e)
		}
	}
	return nil
}

// scanUnfinished is scan without the finished releases, which it does not decode.
// One that only looks finished is visited once the sweep has found it to be corrupt.
func (l *Ledger) scanUnfinished(ctx context.Context, visit func(owner string, e Entry)) error {
	l.mu.Lock()
	unusable := maps.Clone(l.unusable)
	l.mu.Unlock()
	if len(unusable) == 0 {
		ctx = scanhint.WithSkip(ctx, looksFinished)
	}
	return l.scan(ctx, func(owner string, e Entry) {
		if unusable[owner] != "" || !looksFinished(e.Value) {
			visit(owner, e)
		}
	})
}
