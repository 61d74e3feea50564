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
		return l.scan(ctx, func(s scanned) {
			if s.err != nil || !s.rec.finished() {
				owners = append(owners, s.owner)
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
	var s *survey
	err := l.call(ctx, func(ctx context.Context) (err error) {
		s, err = l.survey(ctx, l.listKinds(ctx, ""))
		return errors.Join(s.listErr, err)
	})
	if err != nil {
		return nil, fmt.Errorf("ledger %q: strays: %w", l.cfg.ID, err)
	}
	l.publish(s)
	return s.strays, nil
}

// A survey compares a listing of everything with the records.
type survey struct {
	listed     bool
	listErr    error
	strays     []Resource
	pending    map[string][]Resource // releases to pursue, with what has turned up for them
	expired    []Entry
	unusable   map[string]string // by owner: what is wrong with its record
	tombstones int               // of finished releases
}

// survey scans the records, after the listing, so that each resource's intent is
// among them. With no answers it only finds the unfinished releases.
func (l *Ledger) survey(ctx context.Context, answers []answer) (*survey, error) {
	s := &survey{listed: answers != nil, pending: make(map[string][]Resource), unusable: make(map[string]string)}
	for i, a := range answers {
		if a.err != nil {
			s.listErr = errors.Join(s.listErr, fmt.Errorf("listing %s: %w", l.cfg.Kinds[i].Name, a.err))
		}
	}
	recorded := make(map[string]bool)
	err := l.scan(ctx, func(e scanned) {
		recorded[e.owner] = true
		s.add(l.cfg, e, answers)
	})
	if err != nil {
		return s, err
	}
	for _, a := range answers {
		for owner, listed := range a.byOwner {
			if !recorded[owner] {
				s.strays = append(s.strays, listed...)
			}
		}
	}
	slices.SortFunc(s.strays, func(a, b Resource) int {
		return cmp.Or(cmp.Compare(a.Owner, b.Owner), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.ID, b.ID))
	})
	return s, nil
}

func (s *survey) add(cfg Config, e scanned, answers []answer) {
	if e.err != nil {
		s.unusable[e.owner] = e.err.Error()
		return
	}
	rec := e.rec
	listings, found := listingsOf(rec, answers)
	var news []Resource
	gone := s.listed && s.listErr == nil && len(found) == 0
	for _, l := range listings {
		news = append(news, rec.turnedUp(l.found, l.end)...)
		gone = gone && rec.expired(cfg.Retain, l.start)
	}
	s.strays = append(s.strays, rec.strays(found)...)

	switch err := rec.checkKinds(cfg.Kinds); {
	case gone:
		s.expired = append(s.expired, e.entry)
	case rec.finished() && len(news) == 0:
		s.tombstones++
	case err != nil:
		s.unusable[e.owner] = err.Error()
	case rec.released():
		s.pending[e.owner] = news
	}
}
