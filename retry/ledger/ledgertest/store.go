package ledgertest

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/sexton/sexton/retry/ledger"
	"github.com/sexton/sexton/retry/ledger/internal/scanhint"
)

// A Store is a [ledger.Store] in memory. Give one Store to a second ledger to
// simulate a restart or a replica. The zero value is an empty store.
type Store struct {
	mu      sync.RWMutex
	rev     int64
	entries map[string]ledger.Entry
}

// Get implements [ledger.Store].
func (s *Store) Get(ctx context.Context, key string) (ledger.Entry, error) {
	if err := ctx.Err(); err != nil {
		return ledger.Entry{}, err
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	e := s.entries[key]
	return ledger.Entry{Key: key, Value: bytes.Clone(e.Value), Rev: e.Rev}, nil
}

// Swap implements [ledger.Store].
func (s *Store) Swap(ctx context.Context, key string, rev int64, value []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if key == "" {
		return errors.New("ledgertest: empty key")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.entries[key].Rev != rev {
		return ledger.ErrConflict
	}
	if value == nil {
		delete(s.entries, key)
		return nil
	}
	if s.entries == nil {
		s.entries = make(map[string]ledger.Entry)
	}
	s.rev++
	s.entries[key] = ledger.Entry{Key: key, Value: bytes.Clone(value), Rev: s.rev}
	return nil
}

// Scan implements [ledger.Store].
func (s *Store) Scan(ctx context.Context, prefix string) iter.Seq2[ledger.Entry, error] {
	return func(yield func(ledger.Entry, error) bool) {
		if err := ctx.Err(); err != nil {
			yield(ledger.Entry{}, err)
			return
		}
		for _, e := range s.snapshot(prefix, scanhint.Skip(ctx)) {
			e.Value = bytes.Clone(e.Value)
			if !yield(e, nil) {
				return
			}
		}
	}
}

func (s *Store) snapshot(prefix string, skip func([]byte) bool) []ledger.Entry {
	s.mu.RLock()
	defer s.mu.RUnlock()
	var found []ledger.Entry
	for key, e := range s.entries {
		if strings.HasPrefix(key, prefix) && !skip(e.Value) {
			found = append(found, e)
		}
	}
	slices.SortFunc(found, func(a, b ledger.Entry) int { return strings.Compare(a.Key, b.Key) })
	return found
}
