//go:build linux || darwin

// Package cloud stands in for a cloud: its disks are folders, and its VMs are processes.
package cloud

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

	"github.com/sexton/sexton/examples/provisioner/internal/process"
	"github.com/sexton/sexton/examples/provisioner/internal/state"
	"github.com/sexton/sexton/retry/ledger"
)

// The kinds of resource.
const (
	DiskKind    = "disk"
	ProcessKind = "process"
)

const consoleFile = "console.log" // on a disk: the output of its process

var (
	// ErrDown says that a machine has failed and must be replaced.
	ErrDown = errors.New("machine is down")

	// ErrOutage is what every call returns while [state.OutageFile] exists.
	ErrOutage = errors.New("provider outage")
)

// A Provider keeps a folder for each owner, with an entry named KIND.TOKEN or
// KIND.TOKEN.ID for each resource, so that making a resource and tagging it are one step.
type Provider struct {
	StateDir string

	stopping sync.Map // *process.Tree by record path, so that a retried delete resumes
}

// Ping fails while the provider is unavailable.
func (p *Provider) Ping() error {
	outage := filepath.Join(p.StateDir, state.OutageFile)
	if _, err := os.Lstat(outage); err == nil {
		return fmt.Errorf("%w, for as long as %s exists", ErrOutage, outage)
	}
	_, err := os.Stat(p.path())
	return err
}

func (p *Provider) path(parts ...string) string {
	return filepath.Join(p.StateDir, state.MachinesFolder, filepath.Join(parts...))
}

// list returns the resources of one kind that an owner has, or that all have.
func (p *Provider) list(kind, owner string) ([]ledger.Resource, error) {
	if err := p.Ping(); err != nil {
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

// ListDisks returns the disks that an owner has or, for "", that all have.
func (p *Provider) ListDisks(_ context.Context, owner string) ([]ledger.Resource, error) {
	return p.list(DiskKind, owner)
}

// ListProcesses is like ListDisks. A process is listed until it is deleted, even if it has ended.
func (p *Provider) ListProcesses(_ context.Context, owner string) ([]ledger.Resource, error) {
	return p.list(ProcessKind, owner)
}

func (p *Provider) diskPath(disk ledger.Resource) string {
	return p.path(disk.Owner, DiskKind+"."+disk.Token)
}

// CreateDisk makes an empty disk, unless it exists.
func (p *Provider) CreateDisk(_ context.Context, r ledger.Resource) (id string, err error) {
	if err := p.Ping(); err != nil {
		return "", ledger.NotCreated(err)
	}
	return r.Token, os.MkdirAll(p.diskPath(r), 0o700)
}

// CreateProcess starts argv on a disk, unless its owner has a process already.
func (p *Provider) CreateProcess(r, disk ledger.Resource, argv []string) (id string, err error) {
	if found, err := p.list(ProcessKind, r.Owner); err != nil {
		return "", ledger.NotCreated(err)
	} else if len(found) > 0 {
		return found[0].ID, nil
	}
	dir := p.diskPath(disk)
	console, err := os.OpenFile(filepath.Join(dir, consoleFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w: its disk is gone", ErrDown)
	}
	if err != nil {
		return "", ledger.NotCreated(err)
	}
	defer console.Close()
	started, err := process.Spawn(argv, r.Owner, dir, console, "../"+ProcessKind+"."+r.Token+".")
	if err != nil {
		return "", ledger.NotCreated(err)
	}
	return started.String(), nil
}

// DeleteProcess stops a process and all that it started, and then drops its record.
func (p *Provider) DeleteProcess(ctx context.Context, r ledger.Resource) error {
	if err := p.Ping(); err != nil {
		return err
	}
	if r.ID == "" {
		return ledger.ErrNotFound // a command runs only once it is listed, with its ID
	}
	record := p.path(r.Owner, ProcessKind+"."+r.Token+"."+r.ID)
	tree, _ := p.stopping.LoadOrStore(record, &process.Tree{Leader: process.ParseID(r.ID), Tag: r.Owner, Disk: p.path(r.Owner)})
	if err := tree.(*process.Tree).Stop(ctx); err != nil {
		return err
	}
	p.stopping.Delete(record)
	return os.RemoveAll(record)
}

// DeleteDisk removes a disk, and with it the folder of its owner.
func (p *Provider) DeleteDisk(_ context.Context, r ledger.Resource) error {
	if attached, err := p.list(ProcessKind, r.Owner); err != nil {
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

// A Machine is a disk and a process that runs on it.
type Machine struct{ Disk, Process ledger.Resource }

// PID returns the process ID of the machine's command.
func (m Machine) PID() int { return process.ParseID(m.Process.ID).PID }

// Check returns nil while a machine runs, and ErrDown once it does not.
func (p *Provider) Check(m Machine) error {
	if err := p.Ping(); err != nil {
		return err
	}
	dir := p.diskPath(m.Disk)
	if how, err := process.ParseID(m.Process.ID).Ended(); err != nil {
		return err
	} else if how != "" {
		return fmt.Errorf("%w: its process %s%s", ErrDown, how, lastConsoleLine(filepath.Join(dir, consoleFile)))
	}
	_, err := os.Stat(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: its disk is gone", ErrDown)
	}
	return err
}

// lastConsoleLine quotes the last line of a console, if it has one.
func lastConsoleLine(console string) string {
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
