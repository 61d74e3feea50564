package ledger_test

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/pause"
	"github.com/sexton/sexton/retry"
	"github.com/sexton/sexton/retry/ledger"
)

// A simProcess is a replica's process, from its start to its crash.
type simProcess struct {
	*ledger.Ledger
	w       *simulation
	replica int
	ctx     context.Context
	die     context.CancelFunc
	root    catacomb.Catacomb
}

func (w *simulation) boot(ctx context.Context, replica int) *simProcess {
	p := &simProcess{w: w, replica: replica}
	p.ctx, p.die = context.WithCancel(ctx)
	cfg := ledger.Config{ID: "sim", Store: simStore{w.store, p}, Backoff: retry.Backoff{Initial: 5 * time.Second, Jitter: retry.NoJitter}}
	for _, k := range w.cloud.Kinds(settle, w.timeout) {
		if slices.Contains(w.kinds, k.Name) {
			cfg.Kinds = append(cfg.Kinds, p.watch(k))
		}
	}
	p.Ledger = ledger.New(cfg)
	w.with(func() { w.lives[replica] = p })
	_ = catacomb.Invoke(p.ctx, catacomb.Plan{Site: &p.root, Init: []catacomb.Worker{p.Ledger}}) // it may have crashed already
	return p
}

func (p *simProcess) stop() {
	p.die()
	if err := p.root.Wait(); err != nil && !errors.Is(err, context.DeadlineExceeded) {
		p.w.t.Error(err)
	}
}

// crashed may crash the process here, and reports whether it is dead.
func (p *simProcess) crashed() bool {
	if p.ctx.Err() == nil && p.w.chance(p.w.crashes) {
		p.w.with(func() { p.w.note("%d: crash", p.replica) })
		p.die()
	}
	return p.ctx.Err() != nil
}

// reconcile drives o to the state that this replica wants for it.
func (p *simProcess) reconcile(o *ownerState) {
	w, doom := p.w, o.doomedAt[p.replica]
	wanted := func() (yes bool) {
		// Without its tombstone, nothing can refuse a Create for a released owner.
		w.with(func() { yes = (doom.IsZero() || time.Now().Before(doom)) && (!w.lost || !o.released) })
		return yes
	}
	for i := 0; i < len(w.kinds) && wanted() && p.ctx.Err() == nil; {
		if err := p.create(o, w.kinds[i]); err == nil {
			i++
		} else if errors.Is(err, ledger.ErrReleased) {
			break
		} else {
			sleep(p.ctx, w.upTo(20*time.Second))
		}
	}
	for wait := time.Until(doom); !doom.IsZero() && sleep(p.ctx, wait) && p.release(o) != nil; {
		wait = w.upTo(10 * time.Second)
	}
}

// retireSome retires what either replica has made for o, or is making, and replaces it.
func (p *simProcess) retireSome(o *ownerState) {
	w := p.w
	for n := 0; n < w.retires && sleep(p.ctx, w.upTo(3*settle)); n++ {
		var r ledger.Resource
		w.with(func() {
			if len(o.seen) > 0 {
				r = pick(w.rand, o.seen[max(len(o.seen)-3, 0):]...)
			}
			// What a later kind of a kept owner uses can never be deleted.
			if o == w.owners[0] && r.Kind != w.kinds[len(w.kinds)-1] || w.lost && o.released {
				r = ledger.Resource{}
			}
			w.retiring[r.Token] = true
		})
		if r.Token == "" {
			continue
		}
		ctx, cancel := p.callContext()
		err := p.Retire(ctx, r)
		cancel()
		var wanted bool
		w.with(func() {
			w.note("%d: Retire %v = %v", p.replica, r, err)
			w.retired[r.Token], wanted = w.retired[r.Token] || err == nil, !w.lost || !o.released
		})
		if wanted {
			_ = p.create(o, r.Kind)
		}
	}
}

// callContext returns a context that often ends early.
func (p *simProcess) callContext() (context.Context, context.CancelFunc) {
	if p.w.chance(0.3) {
		return context.WithTimeout(p.ctx, p.w.upTo(2*settle))
	}
	return context.WithCancel(p.ctx)
}

func (p *simProcess) create(o *ownerState, kind string) error {
	w := p.w
	ctx, cancel := p.callContext()
	defer cancel()
	var tooLate bool
	var retired map[string]bool
	w.with(func() { o.creating, tooLate, retired = o.creating+1, o.gone, maps.Clone(w.retired) })
	create := p.Create
	if w.chance(0.3) {
		create = p.TryCreate
	}
	r, err := create(ctx, o.name, kind, "main", p.callCreate)
	w.with(func() {
		o.creating--
		w.note("%d: Create %s %s = %q, %v", p.replica, o.name, kind, r.ID, err)
		if err != nil || p.ctx.Err() != nil {
			return
		}
		if tooLate && !w.lost {
			w.violate("Create returned %v after its owner's release", r)
		}
		if retired[r.Token] && !w.lost {
			w.violate("Create returned %v after it was retired", r)
		}
		if old := w.ids[r.Token]; old != "" && old != r.ID && !w.lost {
			w.violate("the %s of %s changed from %s to %s", kind, o.name, old, r.ID)
		}
		w.ids[r.Token], o.latest[kind], o.seen = r.ID, r, append(o.seen, r)
	})
	return err
}

func (p *simProcess) release(o *ownerState) error {
	w := p.w
	ctx, cancel := p.callContext()
	defer cancel()
	w.with(func() { o.released = true })
	release := p.Release
	if w.chance(0.3) {
		release = p.TryRelease
	}
	err := release(ctx, o.name)
	w.with(func() {
		w.note("%d: Release %s = %v", p.replica, o.name, err)
		o.gone = o.gone || err == nil
		w.checkGone(o)
	})
	return err
}

func (w *simulation) checkGone(o *ownerState) {
	if left := w.cloud.Resources(o.name); o.gone && len(left) > 0 && w.settlesInTime() && !o.excused {
		w.violate("%v exists after Release returned nil", left)
	}
}

func sleep(ctx context.Context, d time.Duration) bool { return pause.Sleep(d, ctx.Done()) }

// The rest are the calls that a process makes to the provider and the store. Each
// can be its last, and each is checked against the model.

func (p *simProcess) callCreate(ctx context.Context, r ledger.Resource) (string, error) {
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
	w.with(func() {
		w.note("%d: create %v starts", p.replica, r)
		o := w.owner(r.Owner)
		o.seen = append(o.seen, r)
	})
	if deadline, _ := ctx.Deadline(); w.chance(w.slowCreates) {
		sleep(ctx, w.upTo(time.Until(deadline)+1))
	}
	id, err := w.cloud.Create(ctx, r)
	w.with(func() {
		o := w.owner(r.Owner)
		same := slices.DeleteFunc(w.cloud.Resources(r.Owner), func(other ledger.Resource) bool { return other.Token != r.Token })
		w.note("%d: create %s %s = %q, %v; now %v", p.replica, r.Owner, r.Kind, id, err, same)
		// An idempotent create does make a second while the first is being deleted.
		if len(same) > 1 && w.settlesInTime() && !w.lost && (r.Kind != subnet || !o.released && !w.retiring[r.Token]) {
			w.violate("duplicated %v", same)
		}
		w.checkGone(o)
	})
	if p.crashed() {
		return "", errCrashed
	}
	return id, err
}

func (p *simProcess) watch(k ledger.Kind) ledger.Kind {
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
		w.with(func() {
			found = slices.DeleteFunc(found, func(r ledger.Resource) bool { return w.blindList && w.ids[r.Token] == r.ID })
			w.note("%d: list %q %s = %v, %v", p.replica, owner, k.Name, found, err)
		})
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
					if !o.released && !w.retiring[owned.Token] && (owned.Token == r.Token || owned.ID == r.ID) {
						w.violate("deleted %v, which is neither retired nor released", owned)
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

type simStore struct {
	ledger.Store
	p *simProcess
}

// skew is how far this replica's clock is ahead. A bubble has one clock, but the
// replicas compare theirs only through records, so shifting the times in those
// has the same effect.
func (s simStore) skew() time.Duration { return time.Duration(s.p.replica) * s.p.w.skew }

func shiftTimes(record []byte, by time.Duration) []byte {
	if by == 0 || record == nil {
		return record
	}
	parts := bytes.Split(record, []byte(`"`))
	for i, part := range parts {
		if !bytes.HasSuffix(part, []byte("Z")) {
			continue
		}
		if t, err := time.Parse(time.RFC3339Nano, string(part)); err == nil {
			parts[i] = t.Add(by).AppendFormat(nil, time.RFC3339Nano)
		}
	}
	return bytes.Join(parts, []byte(`"`))
}

// networkDelay simulates the latency to the store, or back.
func (s simStore) networkDelay(ctx context.Context) error {
	w := s.p.w
	switch {
	case !sleep(ctx, w.upTo(w.storeLatency)/2):
		return ctx.Err()
	case s.p.crashed():
		return errCrashed
	case w.chance(w.storeFails / 2):
		return errDown
	}
	return nil
}

func (s simStore) call(ctx context.Context, op func() error) error {
	err := s.networkDelay(ctx)
	if err != nil {
		return err
	}
	s.p.w.with(func() {
		if err = s.p.ctx.Err(); err == nil {
			err = op()
		}
	})
	if lost := s.networkDelay(ctx); lost != nil {
		return lost
	}
	return err
}

func (s simStore) Get(ctx context.Context, key string) (e ledger.Entry, err error) {
	err = s.call(ctx, func() error {
		e, err = s.Store.Get(ctx, key)
		return err
	})
	e.Value = shiftTimes(e.Value, -s.skew())
	return e, err
}

func (s simStore) Swap(ctx context.Context, key string, rev int64, value []byte) error {
	value = shiftTimes(value, s.skew())
	return s.call(ctx, func() error {
		err := s.Store.Swap(ctx, key, rev, value)
		if !errors.Is(err, ledger.ErrConflict) {
			s.p.w.note("%d: write %s", s.p.replica, value)
		}
		return err
	})
}

func (s simStore) Scan(ctx context.Context, prefix string) iter.Seq2[ledger.Entry, error] {
	return func(yield func(ledger.Entry, error) bool) {
		for e, err := range s.Store.Scan(ctx, prefix) {
			if err == nil {
				err = s.networkDelay(ctx)
			}
			e.Value = shiftTimes(e.Value, -s.skew())
			if !yield(e, err) || err != nil {
				return
			}
		}
	}
}
