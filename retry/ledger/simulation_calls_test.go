package ledger_test

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/sexton/sexton/retry/ledger"
)

// This file has the calls that a simulated process makes to the provider and the
// store. Each can be its last, and each is checked against the model.

func (p *life) callCreate(ctx context.Context, r ledger.Resource) (string, error) {
	w := p.w
	if p.crashed() {
		return "", errCrashed
	}
	if w.chance(0.5) { // the request goes on even if the process dies
		deadline, _ := ctx.Deadline()
		w.with(func() { ctx = w.calls })
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline)
		defer cancel()
	}
	w.with(func() { w.note("%d: create %s %s starts", p.replica, r.Owner, r.Kind) })
	id, err := w.cloud.Create(ctx, r)
	w.with(func() {
		o := w.owner(r.Owner)
		same := slices.DeleteFunc(w.cloud.Resources(r.Owner), func(other ledger.Resource) bool { return other.Token != r.Token })
		w.note("%d: create %s %s = %q, %v; now %v", p.replica, r.Owner, r.Kind, id, err, same)
		// An idempotent create does make a second while the first is being deleted.
		if len(same) > 1 && w.truthful() && !w.lost && (r.Kind != subnet || !o.released) {
			w.violate("duplicated %v", same)
		}
		w.checkGone(o)
	})
	if p.crashed() {
		return "", errCrashed
	}
	return id, err
}

func (p *life) watch(k ledger.Kind) ledger.Kind {
	w, list, remove := p.w, k.List, k.Delete
	k.List = func(ctx context.Context, owner string) ([]ledger.Resource, error) {
		if p.crashed() {
			return nil, errCrashed
		}
		asked := owner
		if w.sloppyList {
			asked = ""
		}
		found, err := list(ctx, asked)
		w.with(func() { w.note("%d: list %q %s = %v, %v", p.replica, owner, k.Name, found, err) })
		if p.crashed() {
			return nil, errCrashed
		}
		return found, err
	}
	k.Delete = func(ctx context.Context, r ledger.Resource) error {
		if p.crashed() {
			return errCrashed
		}
		w.with(func() {
			for _, o := range w.owners {
				for _, owned := range w.cloud.Resources(o.name) {
					if !o.released && (owned.Token == r.Token || owned.ID == r.ID) {
						w.violate("deleted %v, whose owner is not released", owned)
					}
				}
			}
		})
		err := ledger.ErrNotFound
		if r.ID != "" || !w.needsID {
			err = remove(ctx, r)
		}
		w.with(func() { w.note("%d: delete %s %s %q = %v", p.replica, r.Owner, r.Kind, r.ID, err) })
		if p.crashed() {
			return errCrashed
		}
		return err
	}
	return k
}

type lifeStore struct {
	ledger.Store
	p *life
}

// hop is the way to the store, or back.
func (s lifeStore) hop(ctx context.Context) error {
	w := s.p.w
	switch {
	case !nap(ctx, w.upTo(w.storeLatency)/2):
		return ctx.Err()
	case s.p.crashed():
		return errCrashed
	case w.chance(w.storeFails / 2):
		return errDown
	}
	return nil
}

func (s lifeStore) call(ctx context.Context, op func() error) error {
	err := s.hop(ctx)
	if err != nil {
		return err
	}
	s.p.w.with(func() {
		if err = s.p.ctx.Err(); err == nil {
			err = op()
		}
	})
	if lost := s.hop(ctx); lost != nil {
		return lost
	}
	return err
}

func (s lifeStore) Get(ctx context.Context, key string) (e ledger.Entry, err error) {
	err = s.call(ctx, func() error {
		e, err = s.Store.Get(ctx, key)
		return err
	})
	return e, err
}

func (s lifeStore) Swap(ctx context.Context, key string, rev int64, value []byte) error {
	return s.call(ctx, func() error {
		err := s.Store.Swap(ctx, key, rev, value)
		if !errors.Is(err, ledger.ErrConflict) {
			s.p.w.note("%d: write %s", s.p.replica, value)
		}
		return err
	})
}

func (s lifeStore) Scan(ctx context.Context, prefix string) iter.Seq2[ledger.Entry, error] {
	return func(yield func(ledger.Entry, error) bool) {
		for e, err := range s.Store.Scan(ctx, prefix) {
			if err == nil {
				err = s.hop(ctx)
			}
			if !yield(e, err) || err != nil {
				return
			}
		}
	}
}
