package boltstore

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"sync"

	bolt "go.etcd.io/bbolt"

	"github.com/sexton/sexton/retry/ledger"
	"github.com/sexton/sexton/retry/ledger/internal/scanhint"
)

const (
	pageSize = 256  // entries that Scan reads in one transaction
	maxBatch = 2048 // writes in one transaction; bbolt slows down on much larger ones
)

var errClosed = errors.New("boltstore: the store is closed")

// A Store is a [ledger.Store] in one file. Use [Open] to get one.
type Store struct {
	db       *bolt.DB
	path     string      // absolute
	file     fs.FileInfo // of what db has open
	commitTx func(*bolt.Tx) error

	// commit is held while a transaction is being committed. bbolt shows
	// one to readers just before its last sync, and nobody may act on a
	// write that a power cut could still undo.
	commit sync.RWMutex
	broken error // guarded by commit: why what db shows may not be on disk

	mu      sync.Mutex
	queue   []*write // guarded by mu
	writing bool     // guarded by mu: a goroutine is draining queue
	closed  bool     // guarded by mu
	writer  sync.WaitGroup
}

// A write is a Swap waiting for its transaction.
type write struct {
	key    []byte
	rev    int64
	stored []byte // room for the revision, then the value; nil deletes
	done   chan error
}

// Close finishes the writes in progress and unlocks the file. Stop the ledgers
// that use the store first. Closing twice is harmless.
func (s *Store) Close() error {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.writer.Wait()
	return s.db.Close()
}

// Get implements [ledger.Store].
func (s *Store) Get(ctx context.Context, key string) (ledger.Entry, error) {
	e := ledger.Entry{Key: key}
	err := s.view(ctx, func(b *bolt.Bucket) {
		if stored := b.Get([]byte(key)); stored != nil {
			e = entry(key, stored)
		}
	})
	return e, err
}

// Scan implements [ledger.Store]. It holds no transaction while the loop's body
// runs.
func (s *Store) Scan(ctx context.Context, prefix string) iter.Seq2[ledger.Entry, error] {
	return func(yield func(ledger.Entry, error) bool) {
		for from := prefix; ; {
			page, next, err := s.page(ctx, []byte(prefix), from)
			if err != nil {
				yield(ledger.Entry{}, err)
				return
			}
			for _, e := range page {
				if !yield(e, nil) {
					return
				}
			}
			if from = next; next == "" {
				return
			}
		}
	}
}

// page returns some entries, and the key that follows them if there is one.
func (s *Store) page(ctx context.Context, prefix []byte, from string) (page []ledger.Entry, next string, err error) {
	skip := scanhint.Skip(ctx)
	err = s.view(ctx, func(b *bolt.Bucket) {
		c, n := b.Cursor(), 0
		for k, v := c.Seek([]byte(from)); k != nil && bytes.HasPrefix(k, prefix); k, v = c.Next() {
			if n++; n > pageSize {
				next = string(k)
				return
			}
			if !skip(v[revSize:]) {
				page = append(page, entry(string(k), v))
			}
		}
	})
	return page, next, err
}

func (s *Store) view(ctx context.Context, read func(*bolt.Bucket)) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	s.commit.RLock()
	defer s.commit.RUnlock()
	err := s.db.View(func(tx *bolt.Tx) error {
		if s.broken == nil {
			read(tx.Bucket(entriesBucket))
		}
		return s.broken
	})
	if err != nil {
		return fmt.Errorf("boltstore: read: %w", err)
	}
	return nil
}

func entry(key string, stored []byte) ledger.Entry {
	return ledger.Entry{Key: key, Value: bytes.Clone(stored[revSize:]), Rev: revision(stored)}
}

func revision(stored []byte) int64 {
	if stored == nil {
		return 0
	}
	return int64(binary.BigEndian.Uint64(stored))
}

// Swap implements [ledger.Store]. A lone write goes to disk at once; those that
// arrive meanwhile share the next transaction. (bbolt's own Batch would make
// the lone write wait for others.)
func (s *Store) Swap(ctx context.Context, key string, rev int64, value []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	// Checked here so that one bad write cannot fail the rest of its batch.
	if key == "" || len(key) > bolt.MaxKeySize {
		return fmt.Errorf("boltstore: a key must have 1 to %d bytes, not %d", bolt.MaxKeySize, len(key))
	}
	if len(value) > bolt.MaxValueSize-revSize {
		return fmt.Errorf("boltstore: a value of %d bytes is too large", len(value))
	}
	w := &write{key: []byte(key), rev: rev, done: make(chan error, 1)}
	if value != nil {
		w.stored = append(make([]byte, revSize, revSize+len(value)), value...)
	}
	if err := s.enqueue(w); err != nil {
		return err
	}
	select {
	case err := <-w.done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Store) enqueue(w *write) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errClosed
	}
	s.queue = append(s.queue, w)
	if !s.writing {
		s.writing = true
		s.writer.Go(s.drain)
	}
	return nil
}

// drain commits batches until the queue is empty, so an idle store has no
// goroutine.
func (s *Store) drain() {
	for batch := s.nextBatch(); batch != nil; batch = s.nextBatch() {
		conflicts, err := s.apply(batch)
		for i, w := range batch {
			switch {
			case err != nil:
				w.done <- fmt.Errorf("boltstore: write: %w", err)
			case conflicts[i]:
				w.done <- ledger.ErrConflict
			default:
				w.done <- nil
			}
		}
	}
}

func (s *Store) nextBatch() []*write {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := min(len(s.queue), maxBatch)
	if n == 0 {
		s.queue, s.writing = nil, false
		return nil
	}
	batch := s.queue[:n]
	s.queue = s.queue[n:]
	return batch
}

// apply runs batch in one transaction, and says which writes it left out.
func (s *Store) apply(batch []*write) (conflicts []bool, err error) {
	if s.broken != nil { // only this goroutine sets it
		return nil, s.broken
	}
	tx, err := s.db.Begin(true)
	if err != nil {
		return nil, err
	}
	defer tx.Rollback() //nolint:errcheck // fails only after Commit
	b := tx.Bucket(entriesBucket)
	conflicts = make([]bool, len(batch))
	changed := false
	for i, w := range batch {
		if conflicts[i] = revision(b.Get(w.key)) != w.rev; conflicts[i] {
			continue
		}
		if err := w.applyTo(b); err != nil {
			return nil, err
		}
		changed = true
	}
	if !changed {
		return conflicts, nil
	}
	return conflicts, s.commitDurably(tx)
}

// commitDurably commits tx. If that fails but the write shows all the same, as when the
// last sync fails or the file is gone, the store must not be used again.
func (s *Store) commitDurably(tx *bolt.Tx) error {
	s.commit.Lock()
	defer s.commit.Unlock()
	id := tx.ID()
	err := s.commitTx(tx)
	if err == nil {
		err = s.checkPath()
	}
	if err == nil {
		return nil
	}
	shows := true
	_ = s.db.View(func(tx *bolt.Tx) error { shows = tx.ID() >= id; return nil })
	if shows {
		s.broken = fmt.Errorf("the store must be closed and opened again: %w", err)
		return s.broken
	}
	return err
}

// checkPath fails unless the next Open would find the file that is being written.
func (s *Store) checkPath() error {
	switch info, err := os.Stat(s.path); {
	case errors.Is(err, fs.ErrNotExist), err == nil && !os.SameFile(info, s.file):
		return fmt.Errorf("%s has been deleted, moved or replaced", s.path)
	case errors.Is(err, fs.ErrPermission):
		return nil // the program has dropped its privileges, and the open file still works
	default:
		return err
	}
}

func (w *write) applyTo(b *bolt.Bucket) error {
	if w.stored == nil {
		return b.Delete(w.key)
	}
	rev, err := b.NextSequence()
	if err != nil {
		return err
	}
	binary.BigEndian.PutUint64(w.stored, rev)
	return b.Put(w.key, w.stored)
}
