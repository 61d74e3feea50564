//go:build linux || darwin

package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/examples/provisioner/internal/cloud"
	"github.com/sexton/sexton/examples/provisioner/internal/fleet"
	"github.com/sexton/sexton/retry/ledger"
)

// startMachine brings one machine up and monitors it; if it goes down, the set calls
// this again after a delay. Calls for one name never overlap. Stopping the member
// only stops the monitoring: the ledger owns the machine, which keeps running.
func (p *provisioner) startMachine(ctx context.Context, c *catacomb.Catacomb, name string, argv fleet.Command) (m cloud.Machine, err error) {
	owner, stale := p.inventory.split(name, argv)
	if err := p.release(ctx, name, stale...); err != nil {
		return m, err
	}
	if argv == nil {
		return m, dependency.ErrUninstall
	}
	if m, err = p.adoptOrReplace(ctx, name, owner, argv); err != nil {
		return m, err
	}
	// A command that exits at once has not come up.
	check := func() error { return p.provider.Check(m) }
	if err := checkAfterDelay(ctx, check); err != nil {
		return m, err
	}
	catacomb.Logger(ctx).Info("machine is up", "pid", m.PID())
	catacomb.SetStatus(ctx, fmt.Sprint("pid ", m.PID()))
	return m, c.Keep("health", func(ctx context.Context) error { return pollUntilError(ctx, check) })
}

// adoptOrReplace keeps the machine that owner has, unless it is down or being removed.
func (p *provisioner) adoptOrReplace(ctx context.Context, name, owner string, argv fleet.Command) (cloud.Machine, error) {
	if owner != "" {
		m, err := p.create(ctx, owner, argv)
		if !errors.Is(err, cloud.ErrDown) && !errors.Is(err, ledger.ErrReleased) {
			return m, err
		}
		if err := p.release(ctx, name, owner); err != nil {
			return cloud.Machine{}, err
		}
	}
	return p.create(ctx, p.inventory.add(name, argv), argv)
}

// create makes what an owner lacks. The ledger skips what exists, so these same
// calls adopt a running machine and finish one that a crash left half made.
func (p *provisioner) create(ctx context.Context, owner string, argv fleet.Command) (m cloud.Machine, err error) {
	// Queue before calling Create, so that the wait does not count against its timeout.
	if err := p.creating.Acquire(ctx, 1); err != nil {
		return m, err
	}
	defer p.creating.Release(1)
	if m.Disk, err = p.ledger.Create(ctx, owner, cloud.DiskKind, "root", p.provider.CreateDisk); err != nil {
		return m, err
	}
	m.Process, err = p.ledger.Create(ctx, owner, cloud.ProcessKind, "main", func(_ context.Context, r ledger.Resource) (string, error) {
		return p.provider.CreateProcess(r, m.Disk, argv)
	})
	if err != nil {
		return m, err
	}
	return m, p.provider.Check(m)
}

// release returns once the owners' resources are confirmed deleted.
func (p *provisioner) release(ctx context.Context, name string, owners ...string) error {
	for _, owner := range owners {
		if err := p.ledger.Release(ctx, owner); err != nil {
			return err
		}
		p.inventory.remove(name, owner)
		catacomb.Logger(ctx).Info("machine removed", "owner", owner)
	}
	return nil
}
