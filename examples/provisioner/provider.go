//go:build linux || darwin

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/sexton/sexton/retry/ledger"
)

const (
	diskKind    = "disk"
	processKind = "process"

	consoleFile = "console.log" // on a disk: the output of its process
	outageFile  = "outage"      // in the state folder: while it exists, every call fails
)

// errDown says that a machine is beyond repair.
var errDown = errors.New("machine is down")

// A provider stands in for a cloud. It keeps a folder for each owner, with an
// entry named KIND.TOKEN or KIND.TOKEN.ID for each resource, so that making a
// resource and tagging it are one step.
type provider struct {
	state    string
	scanner  scanner
	stopping sync.Map // of *family by record, so that a delete that is repeated carries on
}

// ping fails while the provider is unavailable.
func (p *provider) ping() error {
	outage := filepath.Join(p.state, outageFile)
	if _, err := os.Lstat(outage); err == nil {
		return fmt.Errorf("provider outage, for as long as %s exists", outage)
	}
	_, err := os.Stat(p.path())
	return err
}

func (p *provider) path(parts ...string) string {
	return filepath.Join(p.state, machinesFolder, filepath.Join(parts...))
}

// list returns the resources of one kind that an owner has, or that all have.
func (p *provider) list(kind, owner string) ([]ledger.Resource, error) {
	if err := p.ping(); err != nil {
		return nil, err
	}
	owners := []string{owner}
	if owner == "" {
		entries, err := os.ReadDir(p.path())
		if err != nil {
			return nil, err
		}
		owners = nil
		for _, entry := range entries {
			if entry.IsDir() {
				owners = append(owners, entry.Name())
			}
		}
	}
	var found []ledger.Resource
	for _, owner := range owners {
		entries, err := os.ReadDir(p.path(owner))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, entry := range entries {
			if rest, ok := strings.CutPrefix(entry.Name(), kind+"."); ok {
				token, id, _ := strings.Cut(rest, ".")
				found = append(found, ledger.Resource{Owner: owner, Token: token, ID: cmp.Or(id, token)})
			}
		}
	}
	return found, nil
}

func (p *provider) listDisks(_ context.Context, owner string) ([]ledger.Resource, error) {
	return p.list(diskKind, owner)
}

func (p *provider) listProcesses(_ context.Context, owner string) ([]ledger.Resource, error) {
	return p.list(processKind, owner)
}

func (p *provider) diskPath(disk ledger.Resource) string {
	return p.path(disk.Owner, diskKind+"."+disk.Token)
}

func (p *provider) createDisk(_ context.Context, r ledger.Resource) (id string, err error) {
	if err := p.ping(); err != nil {
		return "", ledger.NotCreated(err)
	}
	return r.Token, os.MkdirAll(p.diskPath(r), 0o700)
}

// createProcess starts argv on a disk, unless its owner has a process already.
func (p *provider) createProcess(r, disk ledger.Resource, argv command) (id string, err error) {
	if found, err := p.list(processKind, r.Owner); err != nil {
		return "", ledger.NotCreated(err)
	} else if len(found) > 0 {
		return found[0].ID, nil
	}
	dir := p.diskPath(disk)
	console, err := os.OpenFile(filepath.Join(dir, consoleFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w: its disk is gone", errDown)
	}
	if err != nil {
		return "", ledger.NotCreated(err)
	}
	defer console.Close()
	started, err := spawn(argv, r.Owner, dir, console, "../"+processKind+"."+r.Token+".")
	if err != nil {
		return "", ledger.NotCreated(err)
	}
	return started.String(), nil
}

// deleteProcess stops a process and all that it started, and then drops its record.
func (p *provider) deleteProcess(ctx context.Context, r ledger.Resource) error {
	if err := p.ping(); err != nil {
		return err
	}
	if r.ID == "" {
		return ledger.ErrNotFound // a command runs only once it is listed, with its ID
	}
	record := p.path(r.Owner, processKind+"."+r.Token+"."+r.ID)
	f, _ := p.stopping.LoadOrStore(record, &family{leader: parseProcessID(r.ID), tag: r.Owner, disk: p.path(r.Owner)})
	if err := f.(*family).stop(ctx, &p.scanner); err != nil {
		return err
	}
	p.stopping.Delete(record)
	return os.RemoveAll(record)
}

// deleteDisk removes a disk, and with it the folder of its owner.
func (p *provider) deleteDisk(_ context.Context, r ledger.Resource) error {
	if attached, err := p.list(processKind, r.Owner); err != nil {
		return err
	} else if len(attached) > 0 {
		return ledger.ErrInUse
	}
	err := os.RemoveAll(p.path(r.Owner))
	if errors.Is(err, fs.ErrPermission) { // the command left read-only folders
		_ = filepath.WalkDir(p.path(r.Owner), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				_ = os.Chmod(path, 0o700)
			}
			return nil
		})
		err = os.RemoveAll(p.path(r.Owner))
	}
	return err
}

// A machine is a disk and a process that runs on it.
type machine struct{ disk, process ledger.Resource }

func (m machine) pid() int { return parseProcessID(m.process.ID).pid }

// check returns nil while a machine runs, and errDown once it does not.
func (p *provider) check(m machine) error {
	if err := p.ping(); err != nil {
		return err
	}
	dir := p.diskPath(m.disk)
	if how, err := parseProcessID(m.process.ID).ended(); err != nil {
		return err
	} else if how != "" {
		return fmt.Errorf("%w: its process %s%s", errDown, how, lastWords(filepath.Join(dir, consoleFile)))
	}
	_, err := os.Stat(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: its disk is gone", errDown)
	}
	return err
}

// lastWords quotes the last line of a console, if it has one.
func lastWords(console string) string {
	info, err := os.Stat(console)
	if err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(console)
	if err != nil {
		return ""
	}
	defer file.Close()
	buf := make([]byte, 200)
	n, _ := file.ReadAt(buf, max(0, info.Size()-int64(len(buf))))
	text := strings.TrimSpace(string(buf[:n]))
	if text == "" {
		return ""
	}
	return fmt.Sprintf(", after printing %q", text[strings.LastIndexByte(text, '\n')+1:])
}
