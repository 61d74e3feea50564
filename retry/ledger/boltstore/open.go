package boltstore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// The file has two buckets. The first holds its format. The second holds the
// entries, each a big-endian revision followed by the value; that bucket's
// sequence is the last revision given out.
var (
	metaBucket    = []byte("sexton.ledger")
	formatKey     = []byte("format")
	entriesBucket = []byte("entries")
)

const (
	format  = "1"
	revSize = 8

	// lockWait is long enough for a process that was just killed to unlock.
	lockWait = 500 * time.Millisecond

	tempInfix = ".draft-"
)

// Open opens the store in the file at path, creating the file if there is none.
// Its directory must exist. In a test, use a path in t.TempDir, since a file
// from os.CreateTemp is empty.
//
// Open fails within about a second if the store is open elsewhere. It also
// fails, and leaves the file as it is, if that is empty, truncated, damaged or
// not a ledger's store: to start afresh on it would forget live resources.
func Open(path string) (*Store, error) {
	s, err := open(path)
	if errors.Is(err, bolterrors.ErrTimeout) {
		err = errors.New("the file is locked: it is in use by another process, or already open in this one")
	}
	if err != nil {
		return nil, fmt.Errorf("boltstore: open %s: %w", path, err)
	}
	return s, nil
}

func open(path string) (_ *Store, err error) {
	// bbolt panics, or faults, on a damaged page.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("the file is damaged: %v", p)
		}
	}()

	if path == "" {
		return nil, errors.New("the path is empty")
	}
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		if err := create(path); err != nil {
			// Losing a race to create the file is not a failure.
			if _, statErr := os.Lstat(path); statErr != nil {
				return nil, err
			}
		}
	}
	if err := verify(path); err != nil {
		return nil, err
	}
	s := &Store{commitTx: (*bolt.Tx).Commit}
	if s.path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	var file *os.File
	s.db, err = bolt.Open(path, 0, &bolt.Options{
		Timeout:      lockWait,
		FreelistType: bolt.FreelistMapType,
		OpenFile: func(name string, flag int, perm os.FileMode) (_ *os.File, err error) {
			file, err = openExisting(name, flag, perm)
			return file, err
		},
	})
	if err != nil {
		return nil, err
	}
	removeTempFiles(path)
	s.file, err = file.Stat()
	// On every open, since the last process may have crashed before either sync, and
	// what it wrote would show all the same.
	if err := errors.Join(err, file.Sync(), syncDir(filepath.Dir(path))); err != nil {
		return nil, errors.Join(err, s.db.Close())
	}
	return s, nil
}

func openExisting(name string, flag int, perm os.FileMode) (*os.File, error) {
	return os.OpenFile(name, flag&^os.O_CREATE, perm)
}

// create builds the file under another name and then links it into place, so
// that a crash leaves either no store or a whole one. A rename could replace a
// store that another process has just created and is using.
func create(path string) error {
	temp, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+tempInfix)
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	if err := temp.Close(); err != nil {
		return err
	}
	db, err := bolt.Open(temp.Name(), 0, &bolt.Options{Timeout: lockWait, OpenFile: openExisting})
	if err != nil {
		return err
	}
	err = db.Update(func(tx *bolt.Tx) error {
		if _, err := tx.CreateBucket(entriesBucket); err != nil {
			return err
		}
		meta, err := tx.CreateBucket(metaBucket)
		if err != nil {
			return err
		}
		return meta.Put(formatKey, []byte(format))
	})
	if err := errors.Join(err, db.Close()); err != nil {
		return err
	}
	return os.Link(temp.Name(), path)
}

// removeTempFiles cleans up after crashes in create. It is best effort.
func removeTempFiles(path string) {
	dir := filepath.Dir(path)
	files, _ := os.ReadDir(dir)
	for _, f := range files {
		suffix, ok := strings.CutPrefix(f.Name(), filepath.Base(path)+tempInfix)
		if ok && suffix != "" && strings.Trim(suffix, "0123456789") == "" {
			_ = os.Remove(filepath.Join(dir, f.Name()))
		}
	}
}

func syncDir(dir string) error {
	if runtime.GOOS == "windows" {
		return nil // directories cannot be synced there
	}
	d, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(d.Sync(), d.Close())
}
