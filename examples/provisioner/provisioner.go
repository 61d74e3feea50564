//go:build linux || darwin

package main

import (
	"context"
	"errors"
	"maps"
	"net"
	"reflect"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/retry"
	"github.com/sexton/sexton/retry/ledger"
	"github.com/sexton/sexton/watcher"
)

// The program is four manifolds. The engine starts each when its inputs run,
// stops it before they stop, and restarts it with backoff when it fails.
//
//	fleet ◀──────────────── provisioner ── a set, with a member for each machine
//	provider ◀── ledger ◀───┘
const (
	fleetKey       dependency.Key[*watcher.Value[fleet]] = "fleet"
	providerKey    dependency.Key[*provider]             = "provider"
	ledgerKey      dependency.Key[*ledger.Ledger]        = "ledger"
	provisionerKey dependency.Key[*provisioner]          = "provisioner"
)

const pollEvery = 500 * time.Millisecond

var quickly = retry.Backoff{Initial: 250 * time.Millisecond, Max: 2 * time.Second}

type config struct {
	state     *state
	readFleet func(context.Context) (fleet, error)
	listener  net.Listener // for the worker tree, or nil
	attempts  int          // failures in a row before a machine is given up on; 0: never
}

func (cfg config) manifolds() []dependency.AnyManifold {
	return []dependency.AnyManifold{
		dependency.Manifold[*watcher.Value[fleet]]{Key: fleetKey, Start: cfg.startFleet},
		dependency.Manifold[*provider]{Key: providerKey, Start: cfg.startProvider},
		dependency.Manifold[*ledger.Ledger]{Key: ledgerKey, Start: cfg.startLedger,
			Inputs: []dependency.Input{providerKey}},
		dependency.Manifold[*provisioner]{Key: provisionerKey, Start: cfg.startProvisioner,
			Inputs: []dependency.Input{fleetKey, providerKey, ledgerKey}},
	}
}

// startFleet offers the last good fleet. The watcher logs a bad file, shows it in
// its report and tries again, so nothing that depends on the fleet notices.
func (cfg config) startFleet(ctx context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (*watcher.Value[fleet], error) {
	file := watcher.New(watcher.Config[fleet]{
		Name:      "file",
		Source:    watcher.Poll(pollEvery, cfg.readFleet, func(a, b fleet) bool { return reflect.DeepEqual(a, b) }),
		Reconnect: &quickly,
	})
	if err := c.Add(file); err != nil {
		return nil, err
	}
	first, err := file.Next(ctx)
	if err != nil {
		return nil, err
	}
	latest := new(watcher.Value[fleet])
	latest.Set(first)
	return latest, c.Keep("publish", func(ctx context.Context) error {
		for {
			f, err := file.Next(ctx)
			if err != nil {
				return err
			}
			latest.Set(f)
		}
	})
}

// startProvider offers the provider for as long as it answers.
func (cfg config) startProvider(_ context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (*provider, error) {
	p := &provider{state: cfg.state.dir}
	if err := p.ping(); err != nil {
		return nil, err
	}
	return p, c.Keep("health", func(ctx context.Context) error { return untilError(ctx, p.ping) })
}

// startLedger returns a worker, so the engine takes care of starting and stopping it.
func (cfg config) startLedger(_ context.Context, _ *catacomb.Catacomb, in dependency.Inputs) (*ledger.Ledger, error) {
	// A real cloud, whose lists lag and whose calls are slow, needs minutes for these.
	const settle, timeout = 50 * time.Millisecond, 2 * termGrace
	p := providerKey.From(in)
	return ledger.New(ledger.Config{
		ID:    "resources", // part of every token, like the kinds' names, so it never changes
		Store: cfg.state.store,
		Kinds: []ledger.Kind{
			{Name: diskKind, List: p.listDisks, Delete: p.deleteDisk, Settle: settle, Timeout: timeout, Idempotent: true},
			{Name: processKind, List: p.listProcesses, Delete: p.deleteProcess, Settle: settle, Timeout: timeout, Idempotent: true},
		},
		Backoff:     quickly,
		Concurrency: 1000, // a delete mostly waits for a process to exit
		Retain:      time.Hour,
	}), nil
}

// A provisioner makes the machines match the fleet.
type provisioner struct {
	provider  *provider
	ledger    *ledger.Ledger
	inventory *inventory
	creating  *semaphore.Weighted
	machines  *dependency.Set[string, command, machine]
}

func (cfg config) startProvisioner(ctx context.Context, c *catacomb.Catacomb, in dependency.Inputs) (_ *provisioner, err error) {
	p := &provisioner{provider: providerKey.From(in), ledger: ledgerKey.From(in), creating: semaphore.NewWeighted(16)}
	if p.inventory, err = takeInventory(ctx, p.ledger); err != nil {
		return nil, err
	}
	p.machines = dependency.NewSet(dependency.SetConfig[string, command, machine]{
		Name:     "machines",
		Start:    p.startMachine,
		Backoff:  retry.Backoff{Max: 30 * time.Second, ResetAfter: 10 * time.Second},
		Attempts: cfg.attempts,
	})
	// Whatever fails from here on, c stops what it was given.
	fleets := fleetKey.From(in).Watch("fleet changes")
	if err := errors.Join(c.Add(p.machines), c.Add(fleets)); err != nil {
		return nil, err
	}
	if err := p.apply(fleetKey.From(in).Get()); err != nil {
		return nil, err
	}
	return p, c.Keep("loop", func(ctx context.Context) error {
		for {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case f := <-fleets.Changes():
				if err := p.apply(f); err != nil {
					return err
				}
			}
		}
	})
}

// apply hands a fleet to the set, which restarts only the members whose
// command changed. A machine that must go gets a nil command.
func (p *provisioner) apply(f fleet) error {
	want := make(map[string]command)
	for _, name := range slices.AppendSeq(p.inventory.names(), maps.Keys(p.machines.Status())) {
		want[name] = nil
	}
	maps.Copy(want, f.machines())
	return p.machines.Sync(want)
}

// converged waits until each machine is up, removed or given up on.
func (p *provisioner) converged(ctx context.Context) error {
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(p.machines.Status())) {
		if _, err := p.machines.Get(ctx, name); !errors.Is(err, dependency.ErrNotInstalled) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}
