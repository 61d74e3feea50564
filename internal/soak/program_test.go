package soak_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/lockorder"
	"github.com/sexton/sexton/retry/ledger"
	"github.com/sexton/sexton/watcher"
)

// A world is the program under test, and what is known about it. Its root, engine,
// set, ledger, hub, value and locks last for the whole soak, so whatever a restart
// leaves in one of them adds up.
type world struct {
	t    *testing.T
	seed uint64
	calm atomic.Bool // nothing goes wrong

	restarts, panics, pages atomic.Int64
	tallies                 map[string]*tally
	running                 sync.Map // the names of the runs that have not ended

	root    catacomb.Catacomb
	engine  *dependency.Engine
	tenants *tenants
	ledger  *ledger.Ledger
	cloud   cloud

	settings watcher.Value[int]
	events   watcher.Hub[int]
	registry registry
}

// A tally counts things of one kind that have to be given back.
type tally struct{ taken, held atomic.Int64 }

var tallied = []string{"run", "task", "hook", "foreign worker", "stream", "source", "slot"}

func (w *world) hold(kind string) (release func()) {
	t := w.tallies[kind]
	t.taken.Add(1)
	t.held.Add(1)
	return func() { t.held.Add(-1) }
}

func start(ctx context.Context, t *testing.T, seed uint64) (*world, error) {
	w := &world{t: t, seed: seed, tallies: make(map[string]*tally)}
	for _, kind := range tallied {
		w.tallies[kind] = new(tally)
	}
	w.registry.slots = lockorder.NewSemaphore("slots", 2)
	w.cloud.replace(seed)
	w.ledger = w.cloud.newLedger()
	w.tenants = w.newTenants("tenants", false)

	var err error
	if w.engine, err = dependency.NewEngine(ctx, dependency.Config{Backoff: backoff}); err != nil {
		return nil, err
	}
	return w, catacomb.Invoke(ctx, catacomb.Plan{
		Name: "soak",
		Site: &w.root,
		Init: []catacomb.Worker{w.engine, w.tenants, w.ledger},
		Work: w.publish,
	})
}

// begin counts a run, checks that its last one has ended, and returns its dice.
func (w *world) begin(c *catacomb.Catacomb, name string) (dice, error) {
	d := w.dice(uint64(w.restarts.Add(1)))
	_, overlap := w.running.LoadOrStore(name, true)
	assert.False(w.t, overlap, "two runs of %s overlap", name)
	release := w.hold("run")
	return d, c.Defer("end", func(context.Context) error {
		w.running.Delete(name)
		release()
		return nil
	})
}

// A workload gives a run something to do.
type workload func(ctx context.Context, c *catacomb.Catacomb, d dice) error

var workloads = []workload{
	nested, foreigners, retries, locks,
	watchValue, watchHub, watchPoll, watchStream, watchWorker, watchDeltas,
}

// tenants have a workload each, which their spec chooses.
type tenants = dependency.Set[int, int, struct{}]

func (w *world) newTenants(name string, fatal bool) *tenants {
	return dependency.NewSet(dependency.SetConfig[int, int, struct{}]{
		Name:     name,
		Backoff:  backoff,
		Attempts: 30,
		Start: func(ctx context.Context, c *catacomb.Catacomb, key, spec int) (struct{}, error) {
			d, err := w.begin(c, fmt.Sprint(name, key))
			if err != nil {
				return struct{}{}, err
			}
			d.fatal = fatal
			if err := workloads[spec%len(workloads)](ctx, c, d.fork()); err != nil {
				return struct{}{}, err
			}
			return struct{}{}, d.mishap(8) // a constructor that fails halfway
		},
	})
}

// A lease is a manifold's value. It must outlast the runs that were given it.
type lease struct{ users atomic.Int32 }

type leaseKey = dependency.Key[*lease]

const (
	base    leaseKey                           = "base"
	left    leaseKey                           = "left"
	right   leaseKey                           = "right"
	top     leaseKey                           = "top"
	extra   leaseKey                           = "extra"
	inner   dependency.Key[*dependency.Engine] = "inner"
	guests  dependency.Key[*tenants]           = "guests"
	replica dependency.Key[*ledger.Ledger]     = "replica"
	machine dependency.Key[struct{}]           = "machine"
	reaper  dependency.Key[struct{}]           = "reaper"
)

// manifolds returns the outer engine's: a diamond with an optional input, an
// engine within, and the users of the cloud.
func (w *world) manifolds() map[dependency.Input]dependency.AnyManifold {
	steady := func(_ context.Context, c *catacomb.Catacomb, d dice) error { return c.Keep("renew", d.task(60)) }
	last := w.leased("", top, locks, left, right)
	last.Optional = []dependency.Input{extra}
	return map[dependency.Input]dependency.AnyManifold{
		base:    w.leased("", base, steady),
		left:    w.leased("", left, watchValue, base),
		right:   w.leased("", right, watchHub, base),
		extra:   w.leased("", extra, retries, base),
		top:     last,
		inner:   dependency.Manifold[*dependency.Engine]{Key: inner, Inputs: []dependency.Input{base}, Start: w.startInner},
		replica: dependency.Manifold[*ledger.Ledger]{Key: replica, Inputs: []dependency.Input{base}, Start: w.startReplica},
		machine: dependency.Manifold[struct{}]{Key: machine, Inputs: []dependency.Input{replica}, Start: w.startMachine},
		reaper:  dependency.Manifold[struct{}]{Key: reaper, Inputs: []dependency.Input{replica}, Start: w.startReaper},
	}
}

func (w *world) leased(prefix string, key leaseKey, work workload, inputs ...leaseKey) dependency.Manifold[*lease] {
	m := dependency.Manifold[*lease]{Key: key, Filter: w.expected}
	for _, input := range inputs {
		m.Inputs = append(m.Inputs, input)
	}
	m.Start = func(ctx context.Context, c *catacomb.Catacomb, in dependency.Inputs) (*lease, error) {
		d, err := w.begin(c, prefix+string(key))
		if err != nil {
			return nil, err
		}
		own := new(lease)
		for _, input := range inputs {
			input.From(in).users.Add(1)
		}
		err = c.Defer("lease", func(context.Context) error {
			assert.Zero(w.t, own.users.Swap(-1000), "%s%s ended before its dependents", prefix, key)
			for _, input := range inputs {
				assert.GreaterOrEqual(w.t, input.From(in).users.Add(-1), int32(0), "%s%s outlived %s", prefix, key, input)
			}
			return d.mishap(30)
		})
		if err != nil {
			return nil, err
		}
		return own, work(ctx, c, d.fork())
	}
	return m
}

// expected checks that a run failed for a reason that the soak gave it. Being told
// to stop is not one.
func (w *world) expected(err error) error {
	var panicked *catacomb.PanicError
	if errors.As(err, &panicked) {
		assert.Contains(w.t, string(panicked.Stack), "dice.mishap", "a panic that was not injected: %v", err)
		return err
	}
	for _, cause := range []error{
		errInjected, dependency.ErrBounce, dependency.ErrMissing, dependency.ErrUninstall,
		watcher.ErrEnded, watcher.ErrOverflow, watcher.ErrSilent,
	} {
		if errors.Is(err, cause) {
			return err
		}
	}
	w.t.Errorf("a failure that was not injected: %v", err)
	return err
}

// startInner starts an engine that holds a set, whose members may be fatal to it.
func (w *world) startInner(ctx context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (*dependency.Engine, error) {
	if _, err := w.begin(c, string(inner)); err != nil {
		return nil, err
	}
	e, err := dependency.NewEngine(ctx, dependency.Config{Backoff: backoff})
	if err != nil {
		return nil, err
	}
	// If Install fails, e is left to end as a ward.
	return e, e.Install(
		w.leased("inner/", left, foreigners),
		w.leased("inner/", right, nested, left),
		dependency.Manifold[*tenants]{
			Key: guests,
			Start: func(_ context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (*tenants, error) {
				set := w.newTenants("guests", true)
				if err := c.Add(set); err != nil {
					return nil, err
				}
				return set, set.Sync(map[int]int{0: 0, 1: 6, 2: 7})
			},
		},
	)
}
