package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sexton/sexton/internal/errs"
)

// Missing lists every kind, and returns the recorded resources of live owners that have
// stayed unlisted for their kind's Settle, such as a VM that someone has terminated.
// It does not wait: that time counts from the first call or sweep, in this process,
// that found one absent. Each is also absent from its owner's own List.
//
// [Ledger.Create] goes on returning a missing resource, because a List can be wrong for
// hours. To have it replaced, make sure that it is gone and call [Ledger.Retire].
//
// If the Lists of some owners fail, Missing returns the other owners' beside the error.
func (l *Ledger) Missing(ctx context.Context) ([]Resource, error) {
	var missing []Resource
	err := l.call(ctx, func(ctx context.Context) error {
		defer l.showCall(ctx).End()
		inv, err := l.takeInventory(ctx, l.listEverything(ctx))
		if err := errors.Join(inv.listErr, err); err != nil {
			return err
		}
		l.reportInventory(inv)
		missing, err = l.findMissing(ctx, inv, true)
		return err
	})
	if err != nil {
		return missing, fmt.Errorf("ledger %q: missing: %w", l.cfg.ID, err)
	}
	return missing, nil
}

// An absence is a live owner's recorded resource that a listing of everything lacks.
type absence struct {
	Resource
	settled bool // the listing should have had it

	confirmed, refuted bool // by its owner's own List
}

// absences returns those of rec's resources of kind k that l lacks.
func (rec *record) absences(k Kind, l listing) (absent []absence) {
	if rec.released() || l.err != nil {
		return nil
	}
	for _, it := range rec.Items {
		if it.Kind == k.Name && !it.Extra && it.ID != "" && !l.has(string(it.Token)) {
			absent = append(absent, absence{Resource: it.resource(string(rec.Owner)), settled: !l.start.Before(it.settledAt(k.Settle))})
		}
	}
	return absent
}

// findMissing returns the absences of a complete inventory that have lasted, and puts
// them in the report. With an error, it leaves out those that it could not confirm.
func (l *Ledger) findMissing(ctx context.Context, inv *inventory, thorough bool) ([]Resource, error) {
	err := l.confirmAbsences(ctx, inv, thorough)
	if ctx.Err() != nil {
		return nil, cmp.Or(err, ctx.Err())
	}
	if err == nil {
		for i, k := range l.kinds {
			l.clearPartial(k, inv.results[i])
		}
	}

	var missing []Resource
	absent, reported := make(map[string]time.Time), make(map[string]Resource)
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, a := range inv.absent {
		if a.refuted {
			continue
		}
		i := kindIndex(l.cfg.Kinds, a.Kind)
		since, known := l.absent[a.Token]
		if !known {
			since = inv.results[i].end
		}
		if absent[a.Token] = since; a.confirmed && inv.results[i].start.Sub(since) >= l.kinds[i].Settle {
			missing, reported[a.Token] = append(missing, a.Resource), a.Resource
		}
	}
	l.absent, l.missing = absent, reported
	slices.SortFunc(missing, compareResources)
	return missing, err
}

// confirmAbsences asks each owner's own List about its absent resources. Unless it is
// thorough, it leaves a kind once that has shown the listing to be incomplete, since
// most of the fleet may then be absent. Of several failures it returns the one that asks
// for the longest delay.
func (l *Ledger) confirmAbsences(ctx context.Context, inv *inventory, thorough bool) error {
	var calls errgroup.Group
	calls.SetLimit(max(l.cfg.Concurrency/2, 1)) // leaving some for Create
	incomplete := make([]atomic.Bool, len(l.kinds))
	failures := make([]error, len(inv.absent))
	for n := range inv.absent {
		a := &inv.absent[n]
		i := kindIndex(l.cfg.Kinds, a.Kind)
		if !a.settled || ctx.Err() != nil || !thorough && incomplete[i].Load() {
			continue
		}
		calls.Go(func() error {
			own := l.list(ctx, l.kinds[i], a.Owner).withTokens(a.Owner, a.Token)
			if own.err != nil {
				failures[n] = fmt.Errorf("listing %s for %q: %w", a.Kind, a.Owner, withDelay(own.err))
				return nil
			}
			if a.confirmed, a.refuted = len(own.found) == 0, len(own.found) > 0; a.refuted {
				incomplete[i].Store(true)
				l.reportPartial(ctx, l.kinds[i], inv.results[i], a.Resource)
			}
			return nil
		})
	}
	_ = calls.Wait()
	if failures = slices.DeleteFunc(failures, func(err error) bool { return err == nil }); len(failures) == 0 {
		return nil
	}
	return slices.MaxFunc(failures, func(a, b error) int { return cmp.Compare(errs.LongestDelay(a), errs.LongestDelay(b)) })
}
