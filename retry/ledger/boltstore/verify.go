package boltstore

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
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
		if err := verifyPages(path, tx); err != nil {
			return fmt.Errorf("the file is damaged: %w: restore it from a backup", err)
		}
		return verifyContents(tx)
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
	var last []byte
	return entries.ForEach(func(key, stored []byte) error {
		if len(stored) < revSize {
			return fmt.Errorf("the file is damaged: entry %q has no revision", key)
		}
		if bytes.Compare(last, key) >= 0 || entries.Get(key) == nil {
			return fmt.Errorf("the file is damaged: entry %q is out of order", key)
		}
		last = key
		return nil
	})
}
