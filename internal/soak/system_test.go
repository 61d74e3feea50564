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
	"github.com/sexton/sexton/retry"
	"github.com/sexton/sexton/retry/ledger"
	"github.com/sexton/sexton/watcher"
)

// A system is the program under test, with the test's counters. Its root, engine,
// set, queue, ledger, hub, value and locks last for the whole soak, so anything that a
// restart leaks in one of them accumulates.
type system struct {
	t         *testing.T
	seed      uint64
	faultsOff atomic.Bool // no faults are injected

	restarts, panics, pages atomic.Int64
	counts                  map[string]*resourceCount
	running                 sync.Map // the names of the runs that have not ended

	observer observer

	root    catacomb.Catacomb
	engine  *dependency.Engine
	tenants *tenants
	queue   *retry.Queue[int]
	ledger  *ledger.Ledger
	cloud   cloud

	settings watcher.Value[int]
	events   watcher.Hub[int]
	registry registry
}

// A resourceCount counts resources of one kind, each of which must be released.
type resourceCount struct{ acquired, inUse atomic.Int64 }

var resourceKinds = []string{
	"run", "task", "hook", "foreign worker", "stream", "source", "slot", "key", "turn", "listener", "request",
}

func (sys *system) acquire(kind string) (release func()) {
	t := sys.counts[kind]
	t.acquired.Add(1)
	t.inUse.Add(1)
	return func() { t.inUse.Add(-1) }
}

func start(ctx context.Context, t *testing.T, seed uint64) (*system, error) {
	sys := &system{t: t, seed: seed, counts: make(map[string]*resourceCount)}
	for _, kind := range resourceKinds {
		sys.counts[kind] = new(resourceCount)
	}
	sys.observer.t = t
	ctx = catacomb.WithObserver(ctx, sys.observer.observe)
	sys.registry.slots = lockorder.NewSemaphore("slots", 2)
	sys.cloud.replace(seed)
	sys.ledger = sys.cloud.newLedger()
	sys.tenants = sys.newTenants("tenants", false)
	sys.queue = sys.newQueue("queue")

	var err error
	if sys.engine, err = dependency.NewEngine(ctx, dependency.Config{Backoff: backoff}); err != nil {
		return nil, err
	}
	return sys, catacomb.Invoke(ctx, catacomb.Plan{
		Name: "soak",
		Site: &sys.root,
		Init: []catacomb.Worker{sys.engine, sys.tenants, sys.queue, sys.ledger},
		Work: sys.publish,
	})
}

// beginRun counts a run, checks that the previous one has ended, and returns its injector.
func (sys *system) beginRun(c *catacomb.Catacomb, name string) (injector, error) {
	inj := sys.newInjector(uint64(sys.restarts.Add(1)))
	_, overlap := sys.running.LoadOrStore(name, true)
	assert.False(sys.t, overlap, "two runs of %s overlap", name)
	release := sys.acquire("run")
	return inj, c.Defer("end", func(context.Context) error {
		sys.running.Delete(name)
		release()
		return nil
	})
}

// A workload gives a run something to do.
type workload func(ctx context.Context, c *catacomb.Catacomb, inj injector) error

var workloads = []workload{
	nested, foreignWorkers, retries, locks, queues, schedules, services,
	watchValue, watchHub, watchPoll, watchStream, watchWorker, watchDeltas,
}

// tenants have a workload each, which their spec chooses.
type tenants = dependency.Set[int, int, struct{}]

func (sys *system) newTenants(name string, fatal bool) *tenants {
	return dependency.NewSet(dependency.SetConfig[int, int, struct{}]{
		Name:     name,
		Backoff:  backoff,
		Attempts: 30,
		Start: func(ctx context.Context, c *catacomb.Catacomb, key, spec int) (struct{}, error) {
			inj, err := sys.beginRun(c, fmt.Sprint(name, key))
			if err != nil {
				return struct{}{}, err
			}
			inj.fatal = fatal
			if err := workloads[spec%len(workloads)](ctx, c, inj.fork()); err != nil {
				return struct{}{}, err
			}
			return struct{}{}, inj.maybeFail(8) // a constructor that fails halfway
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

// manifolds returns the outer engine's manifolds: a diamond with an optional input,
// a nested engine, and the users of the cloud.
func (sys *system) manifolds() map[dependency.Input]dependency.AnyManifold {
	steady := func(_ context.Context, c *catacomb.Catacomb, inj injector) error {
		return c.Keep("renew", inj.task(60))
	}
	last := sys.leased("", top, locks, left, right)
	last.Optional = []dependency.Input{extra}
	return map[dependency.Input]dependency.AnyManifold{
		base:    sys.leased("", base, steady),
		left:    sys.leased("", left, watchValue, base),
		right:   sys.leased("", right, watchHub, base),
		extra:   sys.leased("", extra, retries, base),
		top:     last,
		inner:   dependency.Manifold[*dependency.Engine]{Key: inner, Inputs: []dependency.Input{base}, Start: sys.startInner},
		replica: dependency.Manifold[*ledger.Ledger]{Key: replica, Inputs: []dependency.Input{base}, Start: sys.startReplica},
		machine: dependency.Manifold[struct{}]{Key: machine, Inputs: []dependency.Input{replica}, Start: sys.startMachine},
		reaper:  dependency.Manifold[struct{}]{Key: reaper, Inputs: []dependency.Input{replica}, Start: sys.startReaper},
	}
}

func (sys *system) leased(prefix string, key leaseKey, work workload, inputs ...leaseKey) dependency.Manifold[*lease] {
	m := dependency.Manifold[*lease]{Key: key, Filter: sys.checkInjected}
	for _, input := range inputs {
		m.Inputs = append(m.Inputs, input)
	}
	m.Start = func(ctx context.Context, c *catacomb.Catacomb, in dependency.Inputs) (*lease, error) {
		inj, err := sys.beginRun(c, prefix+string(key))
		if err != nil {
			return nil, err
		}
		own := new(lease)
		for _, input := range inputs {
			input.From(in).users.Add(1)
		}
		err = c.Defer("lease", func(context.Context) error {
			assert.Zero(sys.t, own.users.Swap(-1000), "%s%s ended before its dependents", prefix, key)
			for _, input := range inputs {
				assert.GreaterOrEqual(sys.t, input.From(in).users.Add(-1), int32(0), "%s%s outlived %s", prefix, key, input)
			}
			return inj.maybeFail(30)
		})
		if err != nil {
			return nil, err
		}
		return own, work(ctx, c, inj.fork())
	}
	return m
}

// checkInjected checks that a run failed with an error that the soak injected. Being
// told to stop must not count as a failure.
func (sys *system) checkInjected(err error) error {
	var panicked *catacomb.PanicError
	if errors.As(err, &panicked) {
		assert.Contains(sys.t, string(panicked.Stack), "injector.maybeFail", "a panic that was not injected: %v", err)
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
	sys.t.Errorf("a failure that was not injected: %v", err)
	return err
}

// startInner starts an engine with a set, whose members may return Fatal errors.
func (sys *system) startInner(ctx context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (*dependency.Engine, error) {
	if _, err := sys.beginRun(c, string(inner)); err != nil {
		return nil, err
	}
	e, err := dependency.NewEngine(ctx, dependency.Config{Backoff: backoff})
	if err != nil {
		return nil, err
	}
	// If Install fails, e is stopped as an implicit child of c.
	return e, e.Install(
		sys.leased("inner/", left, foreignWorkers),
		sys.leased("inner/", right, nested, left),
		dependency.Manifold[*tenants]{
			Key: guests,
			Start: func(_ context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (*tenants, error) {
				set := sys.newTenants("guests", true)
				if err := c.Add(set); err != nil {
					return nil, err
				}
				return set, set.Sync(map[int]int{0: 0, 1: 9, 2: 10})
			},
		},
	)
}
