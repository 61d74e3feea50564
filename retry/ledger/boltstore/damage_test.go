package boltstore_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"

	"github.com/sexton/sexton/retry/ledger/boltstore"
)

// pagesInUse returns the first page of each type in the file at path.
func pagesInUse(t *testing.T, path string) map[string]int {
	db, err := bolt.Open(path, 0, &bolt.Options{ReadOnly: true, PreLoadFreelist: true})
	require.NoError(t, err)
	defer db.Close()
	pages := make(map[string]int)
	require.NoError(t, db.View(func(tx *bolt.Tx) error {
		for id := 2; ; id++ {
			info, err := tx.Page(id)
			if info == nil {
				return err
			}
			if pages[info.Type] == 0 {
				pages[info.Type] = id
			}
		}
	}))
	return pages
}

func TestDamagedFreelistIsRefusedAndLeavesNoLock(t *testing.T) {
	path := newPath(t)
	s := open(t, path)
	fill(t, s, 300)
	require.NoError(t, s.Swap(t.Context(), "last", 0, []byte("v")))
	require.NoError(t, s.Close())
	good, err := os.ReadFile(path)
	require.NoError(t, err)
	pages, size, order := pagesInUse(t, path), os.Getpagesize(), binary.NativeEndian

	for name, spoil := range map[string]func(page []byte){
		"zeroed":            func(page []byte) { clear(page) },
		"frees a live page": func(page []byte) { order.PutUint64(page[16:], uint64(pages["leaf"])) },
		"frees a meta page": func(page []byte) { order.PutUint64(page[16:], 1) },
		"past the file":     func(page []byte) { order.PutUint64(page[16:], 1<<40) },
		"too many":          func(page []byte) { order.PutUint16(page[10:], math.MaxUint16-1) },
		"far too many":      func(page []byte) { order.PutUint16(page[10:], math.MaxUint16); order.PutUint64(page[16:], 1<<34) },
		"too long":          func(page []byte) { order.PutUint32(page[12:], math.MaxUint32) },
	} {
		bad := bytes.Clone(good)
		spoil(bad[pages["freelist"]*size:][:size])
		require.NoError(t, os.WriteFile(path, bad, 0o600))
		_, err := boltstore.Open(path)
		require.ErrorContains(t, err, "the file is damaged", name)
		after, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.True(t, bytes.Equal(bad, after), "%s: the file changed", name)

		require.NoError(t, os.WriteFile(path, good, 0o600))
		require.NoError(t, open(t, path).Close())
	}
}

func TestWriteToAFileThatIsNoLongerAtItsPathFails(t *testing.T) {
	for name, lose := range map[string]func(path string) error{
		"deleted": os.Remove,
		"moved":   func(path string) error { return os.Rename(path, path+".old") },
		"replaced": func(path string) error {
			return errors.Join(os.WriteFile(path+".new", nil, 0o600), os.Rename(path+".new", path))
		},
	} {
		t.Run(name, func(t *testing.T) {
			path := newPath(t)
			s := open(t, path)
			require.NoError(t, lose(path))
			require.ErrorContains(t, s.Swap(t.Context(), "k", 0, []byte("v")), "deleted, moved or replaced")
			_, err := s.Get(t.Context(), "k")
			assert.ErrorContains(t, err, "opened again")
		})
	}
}

func TestChangingDirectoryDoesNotLoseTheFile(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	s := open(t, "ledger.db")
	t.Chdir(filepath.Dir(dir))
	assert.NoError(t, s.Swap(t.Context(), "k", 0, []byte("v")))
}

func TestFailedCommitIsNeverRead(t *testing.T) {
	errDisk := errors.New("input/output error")
	path := newPath(t)
	s := open(t, path)

	s.SetCommit(func(tx *bolt.Tx) error { return errors.Join(tx.Rollback(), errDisk) }) // as when the disk is full
	require.ErrorIs(t, s.Swap(t.Context(), "k", 0, []byte("v")), errDisk)
	e, err := s.Get(t.Context(), "k")
	require.NoError(t, err, "the store can go on")
	assert.Zero(t, e.Rev)

	s.SetCommit(func(tx *bolt.Tx) error { return errors.Join(tx.Commit(), errDisk) }) // as when the last sync fails
	require.ErrorIs(t, s.Swap(t.Context(), "k", 0, []byte("v")), errDisk)
	s.SetCommit((*bolt.Tx).Commit)
	_, err = s.Get(t.Context(), "k")
	assert.ErrorIs(t, err, errDisk)
	for _, err := range s.Scan(t.Context(), "") {
		assert.ErrorIs(t, err, errDisk)
	}
	assert.ErrorIs(t, s.Swap(t.Context(), "k", 0, []byte("v")), errDisk, "not even as a conflict")

	require.NoError(t, s.Close())
	assert.NoError(t, open(t, path).Swap(t.Context(), "other", 0, []byte("v")))
}
