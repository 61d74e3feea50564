package boltstore_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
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

func TestDamagedPageIsRefusedAndLeavesNoLock(t *testing.T) {
	path := newPath(t)
	s := open(t, path)
	fill(t, s, 300)
	require.NoError(t, s.Swap(t.Context(), "last", 0, []byte("v")))
	require.NoError(t, s.Close())
	good, err := os.ReadFile(path)
	require.NoError(t, err)
	pages, size, order := pagesInUse(t, path), os.Getpagesize(), binary.NativeEndian

	for name, spoil := range map[string]func(page []byte){
		"freelist zeroed":            func(page []byte) { clear(page) },
		"freelist of another type":   func(page []byte) { page[8], page[9] = 0, 0 },
		"freelist emptied":           func(page []byte) { order.PutUint16(page[10:], 0) },
		"freelist frees a live page": func(page []byte) { order.PutUint64(page[16:], uint64(pages["leaf"])) },
		"freelist frees a meta page": func(page []byte) { order.PutUint64(page[16:], 1) },
		"freelist past the file":     func(page []byte) { order.PutUint64(page[16:], 1<<40) },
		"freelist with too many":     func(page []byte) { order.PutUint16(page[10:], math.MaxUint16-1) },
		"freelist with far too many": func(page []byte) { order.PutUint16(page[10:], math.MaxUint16); order.PutUint64(page[16:], 1<<34) },
		"freelist too long":          func(page []byte) { order.PutUint32(page[12:], math.MaxUint32) },
		"branch with a far key":      func(page []byte) { order.PutUint32(page[16:], 1<<30) },
		"branch with a wrong key":    func(page []byte) { page[32+order.Uint32(page[32:])] = 0xff },
		"branch with an early key":   func(page []byte) { page[16+order.Uint32(page[16:])]-- },
		"branch with an empty key":   func(page []byte) { order.PutUint32(page[20:], 0) },
		"branch is its own child":    func(page []byte) { copy(page[24:32], page) },
		"branch with no child":       func(page []byte) { order.PutUint16(page[10:], 0) },
		"leaf with a far value":      func(page []byte) { order.PutUint32(page[28:], 1<<30) },
		"leaf with too many":         func(page []byte) { order.PutUint16(page[10:], math.MaxUint16) },
	} {
		bad := bytes.Clone(good)
		kind, _, _ := strings.Cut(name, " ")
		require.NotZero(t, pages[kind])
		spoil(bad[pages[kind]*size:][:size])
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

// bbolt reads such a file without complaint, and crashes at the first write.
func TestSmallBucketWithAPageNumberIsRefused(t *testing.T) {
	path := newPath(t)
	require.NoError(t, open(t, path).Close())
	file, err := os.ReadFile(path)
	require.NoError(t, err)
	root := file[pagesInUse(t, path)["leaf"]*os.Getpagesize():]
	_, bucket, found := bytes.Cut(root, []byte("entries"))
	require.True(t, found)
	binary.NativeEndian.PutUint64(bucket[16:], 1<<20) // its page follows its header
	require.NoError(t, os.WriteFile(path, file, 0o600))

	_, err = boltstore.Open(path)
	assert.ErrorContains(t, err, "the file is damaged")
}

func TestHealthyFileOpensWhateverItsShape(t *testing.T) {
	path := newPath(t)
	random := rand.New(rand.NewPCG(1, 2))
	for range 6 {
		s := open(t, path)
		for range 40 {
			key := fmt.Sprint("key", random.IntN(60))
			e, err := s.Get(t.Context(), key)
			require.NoError(t, err)
			var value []byte // which deletes
			if e.Rev == 0 || random.IntN(3) > 0 {
				value = make([]byte, 1<<random.IntN(16)) // up to several pages
			}
			require.NoError(t, s.Swap(t.Context(), key, e.Rev, value))
		}
		require.NoError(t, s.Close())

		// A backup has its meta pages in another order.
		db, err := bolt.Open(path, 0, &bolt.Options{ReadOnly: true})
		require.NoError(t, err)
		require.NoError(t, db.View(func(tx *bolt.Tx) error { return tx.CopyFile(path+".bak", 0o600) }))
		require.NoError(t, db.Close())
		require.NoError(t, open(t, path+".bak").Close())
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
