package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
)

// Owners returns, in order, the owners that may have resources: those that are
// not released, those whose release is unfinished, and those whose record cannot
// be read. A reconcile loop releases the ones that it no longer wants.
func (l *Ledger) Owners(ctx context.Context) ([]string, error) {
	var owners []string
	err := l.call(ctx, func(ctx context.Context) error {
		return l.scan(ctx, func(e scanEntry) {
			if e.err != nil || !e.rec.finished() {
				owners = append(owners, e.owner)
			}
		})
	})
	if err != nil {
		return nil, fmt.Errorf("ledger %q: owners: %w", l.cfg.ID, err)
	}
	slices.Sort(owners)
	return owners, nil
}

// Strays lists every kind, and returns the resources that no record accounts
// for: those of unknown owners, and the unrecorded or duplicate ones of live
// owners. The ledger never deletes them by itself, because a lost or restored
// store makes resources that are in use look just the same. [Ledger.Create]
// adopts one, and [Ledger.Release] deletes all of an owner's.
func (l *Ledger) Strays(ctx context.Context) ([]Resource, error) {
	var inv *inventory
	err := l.call(ctx, func(ctx context.Context) (err error) {
		inv, err = l.takeInventory(ctx, l.listKinds(ctx, ""))
		return errors.Join(inv.listErr, err)
	})
	if err != nil {
		return nil, fmt.Errorf("ledger %q: strays: %w", l.cfg.ID, err)
	}
	l.reportInventory(inv)
	return inv.strays, nil
}

// An inventory is the result of comparing a listing of everything with the records.
type inventory struct {
	listed     bool
	listErr    error
	strays     []Resource
	pending    map[string][]Resource // unfinished releases, with their newly listed resources
	expired    []Entry
	unusable   map[string]string // by owner: what is wrong with its record
	tombstones int               // of finished releases
}

// takeInventory scans the records after the listing, so that each listed resource's
// intent is among them. With no results it only finds the unfinished releases.
func (l *Ledger) takeInventory(ctx context.Context, results []listResult) (*inventory, error) {
	inv := &inventory{listed: results != nil, pending: make(map[string][]Resource), unusable: make(map[string]string)}
	for i, res := range results {
		if res.err != nil {
			inv.listErr = errors.Join(inv.listErr, fmt.Errorf("listing %s: %w", l.cfg.Kinds[i].Name, res.err))
		}
	}
	recorded := make(map[string]bool)
	err := l.scan(ctx, func(e scanEntry) {
		recorded[e.owner] = true
		inv.add(l.cfg, e, results)
	})
	if err != nil {
		return inv, err
	}
	for _, res := range results {
		for owner, listed := range res.byOwner {
			if !recorded[owner] {
				inv.strays = append(inv.strays, listed...)
			}
		}
	}
	slices.SortFunc(inv.strays, func(a, b Resource) int {
		return cmp.Or(cmp.Compare(a.Owner, b.Owner), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.ID, b.ID))
	})
	return inv, nil
}

func (inv *inventory) add(cfg Config, e scanEntry, results []listResult) {
	if e.err != nil {
		inv.unusable[e.owner] = e.err.Error()
		return
	}
	rec := e.rec
	listings, found := listingsOf(rec, results)
	var appeared []Resource
	gone := inv.listed && inv.listErr == nil && len(found) == 0
	for _, l := range listings {
		appeared = append(appeared, rec.newlyListed(l.found, l.end)...)
		gone = gone && rec.expired(cfg.Retain, l.start)
	}
	inv.strays = append(inv.strays, rec.strays(found)...)

	switch err := rec.checkKinds(cfg.Kinds); {
	case gone:
		inv.expired = append(inv.expired, e.entry)
	case rec.finished() && len(appeared) == 0:
		inv.tombstones++
	case err != nil:
		inv.unusable[e.owner] = err.Error()
	case rec.released():
		inv.pending[e.owner] = appeared
	}
}
