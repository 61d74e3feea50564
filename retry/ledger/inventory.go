package ledger

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// Owners returns, in order, the owners that may have resources: those that are
// not released, those whose release is unfinished, and those whose record cannot
// be read. [Ledger.ReleaseUnwanted] releases those that are no longer wanted.
func (l *Ledger) Owners(ctx context.Context) ([]string, error) {
	var owners []string
	err := l.call(ctx, func(ctx context.Context) error {
		defer l.showCall(ctx).End()
		return l.scanUnfinished(ctx, func(owner string, e Entry) {
			// Only a record that has this word can be finished.
			if bytes.Contains(e.Value, []byte(`"finished"`)) {
				if rec, err := decode(l.cfg.ID, owner, e); err == nil && rec.finished() {
					return
				}
			}
			owners = append(owners, owner)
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
		defer l.showCall(ctx).End()
		inv, err = l.takeInventory(ctx, l.listEverything(ctx))
		return errors.Join(inv.listErr, err)
	})
	if err != nil {
		return nil, fmt.Errorf("ledger %q: strays: %w", l.cfg.ID, err)
	}
	l.reportInventory(inv)
	return inv.strays, nil
}

// listEverything lists every kind, and returns the results in the order of the kinds.
func (l *Ledger) listEverything(ctx context.Context) []*listResult {
	results := make([]*listResult, len(l.kinds))
	for i, k := range slices.Backward(l.kinds) {
		res := l.list(ctx, k, "")
		res.err = withDelay(res.err)
		results[i] = res
	}
	return results
}

// An inventory is the result of comparing a listing of everything with the records.
type inventory struct {
	cfg     Config
	results []*listResult // nil if nothing was listed
	listErr error

	recorded map[string]bool // the listed tokens that some record has
	known    map[string]bool // the owners that have a record, and that a resource only names

	strays     []Resource
	absent     []absence
	pending    map[string][]Resource // unfinished deletions, with their newly listed resources
	expired    []scanned
	unusable   map[string]string // by owner: what is wrong with its record
	tombstones int               // of finished releases and retirements
}

// A scanned is an entry with its record.
type scanned struct {
	entry Entry
	rec   *record
}

// takeInventory scans the records after the listing, so that each listed resource's
// intent is among them. With no results it only finds the unfinished deletions.
func (l *Ledger) takeInventory(ctx context.Context, results []*listResult) (*inventory, error) {
	inv := &inventory{
		cfg: l.cfg, results: results,
		recorded: make(map[string]bool), known: make(map[string]bool),
		pending: make(map[string][]Resource), unusable: make(map[string]string),
	}
	for i, res := range results {
		if res.err != nil {
			inv.listErr = errors.Join(inv.listErr, fmt.Errorf("listing %s: %w", l.cfg.Kinds[i].Name, res.err))
		}
	}
	// A resource that only names an owner is that owner's if no record has its token,
	// which is known once all have been read.
	var named []scanned
	err := l.scan(ctx, func(owner string, e Entry) {
		if results == nil && looksFinished(e.Value) {
			inv.tombstones++
			return
		}
		rec, err := decode(l.cfg.ID, owner, e)
		switch isNamed := inv.noteTokens(owner, tokensOf(rec, e)); {
		case err != nil:
			inv.unusable[owner] = err.Error()
		case isNamed:
			named = append(named, scanned{e, rec})
		default:
			inv.add(scanned{e, rec})
		}
	})
	if err != nil {
		return inv, err
	}
	for _, s := range named {
		inv.add(s)
	}
	for _, res := range results {
		for _, r := range res.all {
			if !inv.recorded[r.Token] && !inv.known[r.Owner] {
				inv.strays = append(inv.strays, r)
			}
		}
	}
	slices.SortFunc(inv.strays, compareResources)
	return inv, nil
}

func compareResources(a, b Resource) int {
	return cmp.Or(cmp.Compare(a.Owner, b.Owner), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.ID, b.ID))
}

// noteTokens notes which of an owner's tokens are listed, and reports whether any other
// resource names the owner.
func (inv *inventory) noteTokens(owner string, tokens []string) (named bool) {
	for _, res := range inv.results {
		for _, r := range res.withTokens(owner, tokens...).found {
			inv.recorded[r.Token] = true
		}
		named = named || len(res.onlyNamed(owner, tokens)) > 0
	}
	if named {
		inv.known[owner] = true
	}
	return named
}

func (inv *inventory) add(s scanned) {
	rec, owner, tokens := s.rec, string(s.rec.Owner), s.rec.tokens()
	var appeared []Resource
	gone := inv.results != nil && inv.listErr == nil
	for i, res := range inv.results {
		l := res.withTokens(owner, tokens...)
		for _, r := range res.onlyNamed(owner, tokens) {
			if !inv.recorded[r.Token] {
				l.found = append(l.found, r)
			}
		}
		toDelete, strays := rec.classify(l, now())
		appeared, inv.strays = append(appeared, toDelete...), append(inv.strays, strays...)
		inv.absent = append(inv.absent, rec.absences(inv.cfg.Kinds[i], l)...)
		gone = gone && len(l.found) == 0 && rec.expired(inv.cfg.Retain, l.start)
	}

	switch err := rec.checkKinds(inv.cfg.Kinds); {
	case gone:
		inv.expired = append(inv.expired, s)
	case rec.finished() && len(appeared) == 0:
		inv.tombstones++
	case err != nil:
		inv.unusable[owner] = err.Error()
	case rec.deleting() || len(appeared) > 0:
		inv.pending[owner] = appeared
	case len(rec.Generations) > 0:
		inv.tombstones++
	}
}

// expired reports whether a tombstone's time is up, given listings of every kind that
// started at start and showed nothing of its owner's.
func (rec *record) expired(retain time.Duration, start time.Time) bool {
	return rec.finished() && !start.Before(rec.Finished.Add(retain))
}

// classify returns those of an owner's listed resources that are to be deleted, and
// those that rec does not account for. The record must have been read after the listing
// ended, or a create in progress would look like a stray.
func (rec *record) classify(l listing, at time.Time) (toDelete, strays []Resource) {
	for _, r := range l.found {
		g := &rec.group
		if !rec.released() {
			if _, retired := rec.retiredAs(r); !retired {
				if !rec.accountsFor(&r, l.found) {
					strays = append(strays, r)
				}
				continue
			}
			g = cmp.Or(rec.groupToDelete(r.Token), new(group))
		}
		// A listing that ended before its kind was found to be gone is only stale,
		// unless the clock has stepped back since.
		if since, running := g.Unlisted[r.Kind]; !running || !l.end.Before(since) || since.After(at) {
			toDelete = append(toDelete, r)
		}
	}
	return toDelete, strays
}

// accountsFor reports whether r, one of listed, is what Create returns or would adopt.
// It fills in the name of a duplicate.
func (rec *record) accountsFor(r *Resource, listed []Resource) bool {
	it := rec.find(r.Token)
	if it == nil {
		return false
	}
	r.Name = string(it.Name)
	return r.ID == cmp.Or(string(it.ID), adoptable(listed, r.Token).ID)
}
