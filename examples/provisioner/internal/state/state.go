//go:build linux || darwin

// Package state opens, locks and erases a state folder.
package state

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/sexton/sexton/retry/ledger/boltstore"
)

// What a state folder holds. Every later release must open it, so README.md
// spells the layout out.
const (
	LedgerFile     = "provisioner.db"
	MachinesFolder = "machines.v1"
	OutageFile     = "outage" // made by the user, to take the provider down
)

// A Folder is an open state folder, which no other provisioner can open.
type Folder struct {
	Dir   string // absolute, with no symbolic link
	Store *boltstore.Store
	lock  *os.File
}

// ErrNone says that a folder is missing or empty.
var ErrNone = errors.New("no state")

// Open opens a state folder. Unless create is set, it must be one already.
func Open(dir string, create bool) (_ *Folder, err error) {
	if create {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
	}
	if dir, err = realPath(dir); errors.Is(err, os.ErrNotExist) {
		return nil, ErrNone
	} else if err != nil {
		return nil, err
	}
	// The lock is on the folder, so that it works even if the ledger file is lost.
	lock, err := lockFolder(dir)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			lock.Close()
		}
	}()
	if err := checkLayout(dir, create); err != nil {
		return nil, err
	}
	machines := filepath.Join(dir, MachinesFolder)
	store, err := boltstore.Open(filepath.Join(dir, LedgerFile))
	if err != nil {
		return nil, fmt.Errorf("%w (without that file, machines are still found in %s)", err, machines)
	}
	if err := os.MkdirAll(machines, 0o700); err != nil {
		return nil, errors.Join(err, store.Close())
	}
	return &Folder{dir, store, lock}, nil
}

// realPath resolves links before "..", as the system does and filepath.Abs does not.
func realPath(path string) (string, error) {
	if !filepath.IsAbs(path) {
		wd, err := os.Getwd()
		if err != nil {
			return "", err
		}
		path = wd + "/" + path
	}
	return filepath.EvalSymlinks(path)
}

func lockFolder(dir string) (*os.File, error) {
	folder, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	// A provisioner that was just killed takes a moment to release the lock.
	for range 20 {
		if err = syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
			return folder, nil
		}
		time.Sleep(50 * time.Millisecond)
	}
	folder.Close()
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, fmt.Errorf("%s is in use by another provisioner: stop that one first", dir)
	}
	return nil, fmt.Errorf("lock %s: %w", dir, err)
}

func checkLayout(dir string, create bool) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	isStateFolder := create
	for _, entry := range entries {
		name := entry.Name()
		if version, ok := strings.CutPrefix(name, "machines.v"); ok && entry.IsDir() &&
			name != MachinesFolder && strings.Trim(version, "0123456789") == "" {
			return fmt.Errorf("%s holds %s, which a later release wrote: upgrade", dir, name)
		}
		// The prefix matches the temporary file that a crash in the first start can leave.
		isStateFolder = isStateFolder || name == MachinesFolder || strings.HasPrefix(name, LedgerFile)
	}
	switch {
	case isStateFolder:
		return nil
	case len(entries) == 0:
		return ErrNone
	}
	return fmt.Errorf("%s is not a state folder: it has neither %s nor %s", dir, LedgerFile, MachinesFolder)
}

// Erase removes the provisioner's files, and leaves whatever else the folder holds.
func (s *Folder) Erase() error {
	if err := os.RemoveAll(filepath.Join(s.Dir, MachinesFolder)); err != nil {
		return err
	}
	return os.RemoveAll(filepath.Join(s.Dir, LedgerFile))
}

// Close lets another provisioner open the folder.
func (s *Folder) Close() error { return errors.Join(s.Store.Close(), s.lock.Close()) }
