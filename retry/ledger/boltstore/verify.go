package boltstore

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// verify reads the whole file without writing to it. Opened for writing, bbolt
// would initialise an empty file, and crash the process on a truncated one.
func verify(path string) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return errors.New("not a regular file")
	case info.Size() == 0:
		return errors.New("the file is empty, so it was truncated or is not a ledger store: restore it, or remove it to start afresh")
	}

	db, err := bolt.Open(path, 0, &bolt.Options{ReadOnly: true, Timeout: lockWait})
	if errors.Is(err, bolterrors.ErrTimeout) || errors.Is(err, fs.ErrPermission) {
		return err
	}
	if err != nil {
		return fmt.Errorf("the file is truncated, damaged or not a ledger store: %w", err)
	}
	defer db.Close()

	return db.View(func(tx *bolt.Tx) error {
		// The size is only stable now that the file is locked.
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		if info.Size() < tx.Size() || info.Size()%int64(db.Info().PageSize) != 0 {
			return fmt.Errorf("the file is truncated, at %d bytes: restore it from a backup", info.Size())
		}
		if err := verifyContents(tx); err != nil {
			return err
		}
		if err := verifyPages(path, tx); err != nil {
			return fmt.Errorf("the file is damaged: %w: restore it from a backup", err)
		}
		return nil
	})
}

func verifyContents(tx *bolt.Tx) error {
	meta := tx.Bucket(metaBucket)
	if meta == nil {
		return errors.New("the file is a bbolt database, but not a ledger store")
	}
	if got := string(meta.Get(formatKey)); got != format {
		return fmt.Errorf("the file has format %q, and this release reads only format %s: upgrade", got, format)
	}
	entries := tx.Bucket(entriesBucket)
	if entries == nil {
		return errors.New("the file is damaged: it has no bucket of entries")
	}
	return entries.ForEach(func(key, stored []byte) error {
		if len(stored) < revSize {
			return fmt.Errorf("the file is damaged: entry %q has no revision", key)
		}
		return nil
	})
}

// verifyPages checks the tree against the freelist, which bbolt otherwise reads only
// when it opens a file for writing. A wrong one makes it overwrite pages in use.
func verifyPages(path string, tx *bolt.Tx) error {
	err := verifyFreelistSize(path, tx)
	if err != nil {
		return err
	}
	for problem := range tx.Check() { // to the end, since its goroutine uses tx
		err = cmp.Or(err, problem)
	}
	return err
}

// Where bbolt's file format has what verifyFreelistSize needs.
const (
	metaFreelist = 48 // in a meta page: the freelist's page
	pageCount    = 10 // in a page: its number of elements, or MaxUint16 if the first holds that
	pageOverflow = 12 // how many more pages it takes
	pageHeader   = 16
)

// verifyFreelistSize makes sure that the freelist lies within the file. Check reads it
// on a goroutine of its own, where a fault would end the process.
func verifyFreelistSize(path string, tx *bolt.Tx) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	order, size := binary.NativeEndian, int64(tx.DB().Info().PageSize)
	pages := uint64(tx.Size() / size)

	var buf [pageHeader + 8]byte
	if _, err := f.ReadAt(buf[:8], int64(tx.ID()%2)*size+metaFreelist); err != nil {
		return err
	}
	page := order.Uint64(buf[:])
	if page >= pages { // it has none, or the other meta page is the current one
		return nil
	}
	if _, err := f.ReadAt(buf[:], int64(page)*size); err != nil {
		return err
	}
	count, span := uint64(order.Uint16(buf[pageCount:])), uint64(order.Uint32(buf[pageOverflow:]))+1
	if count == math.MaxUint16 {
		count = order.Uint64(buf[pageHeader:])
	}
	if page+span > pages || count > (span*uint64(size)-pageHeader)/8 {
		return errors.New("its freelist has a wrong size")
	}
	return nil
}
