//go:build linux || darwin

package main

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/examples/provisioner/internal/cloud"
	"github.com/sexton/sexton/examples/provisioner/internal/fleet"
	"github.com/sexton/sexton/examples/provisioner/internal/process"
	"github.com/sexton/sexton/examples/provisioner/internal/state"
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
	fleetKey       dependency.Key[*watcher.Value[fleet.Fleet]] = "fleet"
	providerKey    dependency.Key[*cloud.Provider]             = "provider"
	ledgerKey      dependency.Key[*ledger.Ledger]              = "ledger"
	provisionerKey dependency.Key[*provisioner]                = "provisioner"
)

var quickBackoff = retry.Backoff{Initial: 250 * time.Millisecond, Max: 2 * time.Second}

type config struct {
	state     *state.Folder
	readFleet func(context.Context) (fleet.Fleet, error)
	attempts  int // failures in a row before a machine is given up on; 0: never
}

func (cfg config) manifolds() []dependency.AnyManifold {
	return []dependency.AnyManifold{
		dependency.Manifold[*watcher.Value[fleet.Fleet]]{Key: fleetKey, Start: cfg.startFleet},
		dependency.Manifold[*cloud.Provider]{Key: providerKey, Start: cfg.startProvider},
		dependency.Manifold[*ledger.Ledger]{Key: ledgerKey, Start: cfg.startLedger,
			Inputs: []dependency.Input{providerKey}},
		dependency.Manifold[*provisioner]{Key: provisionerKey, Start: cfg.startProvisioner,
			Inputs: []dependency.Input{fleetKey, providerKey, ledgerKey}},
	}
}

// startFleet provides the last valid fleet. The watcher logs a bad file, shows it in
// its report and retries, so the dependents of the fleet are not restarted.
func (cfg config) startFleet(ctx context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (*watcher.Value[fleet.Fleet], error) {
	file := watcher.New(watcher.Config[fleet.Fleet]{
		Name:      "file",
		Source:    watcher.Poll(pollEvery, cfg.readFleet, func(a, b fleet.Fleet) bool { return reflect.DeepEqual(a, b) }),
		Reconnect: &quickBackoff,
	})
	latest := new(watcher.Value[fleet.Fleet])
	return latest, watcher.Follow(ctx, c, file, func(_ context.Context, f fleet.Fleet) error {
		latest.Set(f)
		return nil
	})
}

// startProvider returns the provider, and fails when its health check does.
func (cfg config) startProvider(_ context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (*cloud.Provider, error) {
	p := &cloud.Provider{StateDir: cfg.state.Dir}
	if err := p.Ping(); err != nil {
		return nil, err
	}
	return p, c.Keep("health", func(ctx context.Context) error { return pollUntilError(ctx, p.Ping) })
}

// startLedger returns a worker, so the engine takes care of starting and stopping it.
func (cfg config) startLedger(_ context.Context, _ *catacomb.Catacomb, in dependency.Inputs) (*ledger.Ledger, error) {
	// A real cloud, whose lists lag and whose calls are slow, needs minutes for these.
	const settle, timeout = 50 * time.Millisecond, 2 * process.TermGrace
	p := providerKey.From(in)
	return ledger.New(ledger.Config{
		ID:    "resources", // part of every token, like the kinds' names, so it never changes
		Store: cfg.state.Store,
		Kinds: []ledger.Kind{
			{Name: cloud.DiskKind, List: p.ListDisks, Delete: p.DeleteDisk, Settle: settle, Timeout: timeout, Idempotent: true},
			{Name: cloud.ProcessKind, List: p.ListProcesses, Delete: p.DeleteProcess, Settle: settle, Timeout: timeout, Idempotent: true},
		},
		Backoff:     quickBackoff,
		Concurrency: 1000, // a delete mostly waits for a process to exit
		Retain:      time.Hour,
	}), nil
}

// A provisioner makes the machines match the fleet.
type provisioner struct {
	provider  *cloud.Provider
	ledger    *ledger.Ledger
	inventory *inventory
	creating  *semaphore.Weighted // bounds the machines being made at once
	machines  *dependency.Set[string, fleet.Command, cloud.Machine]
}

func (cfg config) startProvisioner(ctx context.Context, c *catacomb.Catacomb, in dependency.Inputs) (_ *provisioner, err error) {
	p := &provisioner{provider: providerKey.From(in), ledger: ledgerKey.From(in), creating: semaphore.NewWeighted(16)}
	if p.inventory, err = takeInventory(ctx, p.ledger); err != nil {
		return nil, err
	}
	p.machines = dependency.NewSet(dependency.SetConfig[string, fleet.Command, cloud.Machine]{
		Name:     "machines",
		Start:    p.startMachine,
		Backoff:  retry.Backoff{Max: 30 * time.Second, ResetAfter: 10 * time.Second},
		Attempts: cfg.attempts,
	})
	// If a later step fails, c stops the set.
	if err := c.Add(p.machines); err != nil {
		return nil, err
	}
	return p, watcher.Follow(ctx, c, fleetKey.From(in).Watch("fleet changes"), p.apply)
}

// apply hands a fleet to the set, which restarts only the members whose command
// changed. A machine that must be removed gets a nil command.
func (p *provisioner) apply(_ context.Context, f fleet.Fleet) error {
	want := make(map[string]fleet.Command)
	for _, name := range slices.AppendSeq(p.inventory.names(), maps.Keys(p.machines.Status())) {
		want[name] = nil
	}
	maps.Copy(want, f.Machines())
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
