package ledger

import (
	"context"
	"time"

	"github.com/sexton/sexton/internal/lifecycle"
)

// A kindState is a Kind, with what the ledger has learnt of its provider.
type kindState struct {
	Kind
	lists, deletes, creates throttle
	partial                 partialList // guarded by Ledger.mu
}

func newKindState(k Kind, concurrency int) *kindState {
	return &kindState{
		Kind:    k,
		lists:   throttle{what: "lists of " + k.Name, limit: concurrency},
		deletes: throttle{what: "deletes of " + k.Name, limit: concurrency},
		creates: throttle{what: "creates of " + k.Name, limit: concurrency, onlyWhenRefused: true},
	}
}

// invoke calls one of k's functions, within its throttle and its timeout. A panic
// becomes the error.
func (k *kindState) invoke(ctx context.Context, t *throttle, f func(context.Context) error) error {
	if err := t.enter(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, k.timeout())
	defer cancel()
	err := lifecycle.Guard(ctx, f)
	t.leave(err)
	return err
}

// list calls k.List, within Config.Concurrency. Resources returned with an error are
// ignored.
func (l *Ledger) list(ctx context.Context, k *kindState, owner string) *listResult {
	res := &listResult{start: time.Now()}
	var found []Resource
	if res.err = l.listSem.Acquire(ctx, 1); res.err == nil {
		res.err = k.invoke(ctx, &k.lists, func(ctx context.Context) (err error) {
			res.start = time.Now()
			found, err = k.List(ctx, owner)
			return err
		})
		l.listSem.Release(1)
	}
	res.end, res.order = time.Now(), l.order.Add(1)
	if res.err == nil {
		res.err = res.index(k.Name, found)
	}
	return res
}
