package ledger

import (
	"context"
	"iter"
)

// An Entry is a key of a [Store] with its value.
type Entry struct {
	Key   string
	Value []byte
	Rev   int64 // changes with every write of the key; 0 if the key is absent
}

// A Store keeps a ledger's records. It must be safe for concurrent use and
// linearizable, a write must be durable when it returns, and a key must never
// have the same revision twice, even if it is deleted in between. Keys are
// never empty. Values are copied in both directions.
//
// Package ledgertest has a test suite for implementations.
type Store interface {
	// Get returns the entry for key. An absent key is not an error: its
	// entry has revision 0.
	Get(ctx context.Context, key string) (Entry, error)

	// Swap sets key to value, or deletes it if value is nil, provided that
	// its revision is rev. Otherwise it changes nothing and returns
	// [ErrConflict]. After any other error the write may or may not have
	// happened.
	Swap(ctx context.Context, key string, rev int64, value []byte) error

	// Scan yields the entries whose keys start with prefix, in byte order,
	// and stops after yielding an error. It need not be a snapshot, but each
	// entry is at least as new as the start of the scan. The loop's body may
	// use the store.
	Scan(ctx context.Context, prefix string) iter.Seq2[Entry, error]
}
