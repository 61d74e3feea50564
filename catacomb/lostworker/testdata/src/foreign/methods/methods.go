// Package methods has interface methods and function values whose names do not
// say whether they make a worker.
package methods

import (
	"foreign/api"
	"standin/context"
	"standin/juju/catacomb"
)

// Nothing in view implements backend.
type backend interface {
	getQuotaWatcher() (api.Watcher, error)
	Volumes(context.Context) (api.Watcher, error)
	ZoneWatcher(ctx context.Context, zone string) (api.Watcher, error)

	Watcher() api.Watcher
	GetWatcher(string) (api.Watcher, error)
	HostWatcher(id string) (api.Watcher, error)
	CurrentWatcher() (api.Watcher, error)
	FindZoneWatcher(string) (api.Watcher, error)
	WatcherFor(string) (api.Watcher, error)
	Get() (api.Watcher, error)
	RackWatcher() (api.Watcher, bool)
	Tracker() (api.Worker, error)
	OwnedBy(*catacomb.Catacomb) (api.Watcher, error)
}

func bySignature(ctx context.Context, b backend, diskWatcherFunc func(int) (api.Watcher, error)) {
	b.getQuotaWatcher()     // want `discarded`
	b.Volumes(ctx)          // want `discarded`
	b.ZoneWatcher(ctx, "a") // want `discarded`
	diskWatcherFunc(1)      // want `discarded`
}

func lookups(c *catacomb.Catacomb, b backend, diskWatcher func() (api.Watcher, error)) {
	diskWatcher()
	b.Watcher()
	b.GetWatcher("a")
	b.HostWatcher("a")
	b.CurrentWatcher()
	b.FindZoneWatcher("a")
	b.WatcherFor("a")
	b.Get()
	b.RackWatcher()
	b.Tracker()
	b.OwnedBy(c)
}

type cloud interface {
	poller(int) api.Worker // made by one implementation, and missing from the other
	pruner() api.Worker    // made by one, and shared by the other
	stub() api.Worker      // starts nothing
	leaseWatcher() (api.Watcher, error)
}

type (
	public  struct{}
	private struct{ ticker *api.Ticker }
	idle    struct{}
)

func (idle) Kill()       {}
func (idle) Wait() error { return nil }

func (public) poller(int) api.Worker                  { return api.NewTicker() }
func (public) pruner() api.Worker                     { return api.NewTicker() }
func (public) stub() api.Worker                       { return idle{} }
func (public) leaseWatcher() (api.Watcher, error)     { return api.NewTicker(), nil }
func (*private) poller(int) api.Worker                { return nil }
func (p *private) pruner() api.Worker                 { return p.ticker }
func (*private) stub() api.Worker                     { return idle{} }
func (p *private) leaseWatcher() (api.Watcher, error) { return p.ticker, nil }

type (
	shelf interface{ ShelfWatcher() (api.Watcher, error) }
	oven  interface{ Bake() api.Worker }

	// Only its method's name is that of api.Oven's.
	bakery interface {
		Bake() api.Worker
		Sell()
	}
)

func byImplementation(c cloud, f api.Factory, o oven) {
	c.poller(1)  // want `discarded`
	f.Build("a") // want `discarded`
	o.Bake()     // want `discarded`
}

func borrowedFromImplementation(c cloud, r api.Registry, s shelf, b bakery) {
	c.pruner()
	c.stub()
	c.leaseWatcher()
	r.Primary()
	r.DiskWatcher()
	s.ShelfWatcher()
	b.Bake()
}

type scheduler struct {
	backend
	catacomb catacomb.Catacomb
}

func (s *scheduler) lostOnLaterError(ctx context.Context) error {
	quotas, err := s.getQuotaWatcher() // want `worker quotas from s.getQuotaWatcher is still running at the return`
	if err != nil {
		return err
	}
	volumes, err := s.Volumes(ctx)
	if err != nil {
		return err
	}
	s.catacomb.Add(volumes)
	return s.catacomb.Add(quotas)
}

func (s *scheduler) addedAtOnce(ctx context.Context) error {
	quotas, err := s.getQuotaWatcher()
	if err != nil {
		return err
	}
	if err := s.catacomb.Add(quotas); err != nil {
		return err
	}
	volumes, err := s.Volumes(ctx)
	if err != nil {
		return err
	}
	if err := s.catacomb.Add(volumes); err != nil {
		return err
	}
	select {
	case <-quotas.Changes():
	case <-volumes.Changes():
	}
	return nil
}
