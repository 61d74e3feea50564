// Package implicit has Sexton's workers in fields and configs. One that runs ends with
// its context, and one that is inert needs a catacomb.
package implicit

import (
	"example.com/sexton/catacomb"
	"example.com/sexton/dependency"
	"example.com/sexton/watcher"
	"lib"
	"standin/context"
)

type index struct{ catacomb.Catacomb }

func newIndex(ctx context.Context) (*index, error) {
	x := &index{}
	return x, catacomb.Invoke(ctx, catacomb.Plan{Site: &x.Catacomb})
}

func (x *index) search(string) int { return 0 }

type server struct {
	catacomb.Catacomb
	index   *index
	tenants *dependency.Set[int]
	shards  *dependency.Set[int]
}

func (s *server) loop(ctx context.Context) (err error) {
	s.index, err = newIndex(ctx) // an implicit child of s
	s.shards = dependency.NewSet[int]()
	if err := s.Add(s.shards); err != nil {
		return err
	}
	return s.shards.Put(s.index.search(""))
}

func (s *server) unregistered() error {
	s.tenants = dependency.NewSet[int]() // want `kept in field tenants`
	return s.tenants.Put(1)
}

func (s *server) detached(ctx context.Context) {
	s.index, _ = newIndex(context.WithoutCancel(ctx)) // want `kept in field index`
}

func (s *server) storedThenInvoked(ctx context.Context) error {
	x := &index{}
	s.index = x
	return catacomb.Invoke(ctx, catacomb.Plan{Site: &x.Catacomb})
}

func outlivesItsHolder(ctx context.Context) (*server, error) {
	x, _ := newIndex(ctx) // want `left out of the plan`
	s := &server{index: x}
	return s, catacomb.Invoke(ctx, catacomb.Plan{Site: &s.Catacomb, Work: s.loop})
}

func listed(ctx context.Context) (*server, error) {
	x, _ := newIndex(ctx)
	s := &server{index: x}
	return s, catacomb.Invoke(ctx, catacomb.Plan{Site: &s.Catacomb, Work: s.loop, Init: []catacomb.Worker{x}})
}

func cancelledWithItsHolder(ctx context.Context, onStop func(func())) (*server, error) {
	ctx, cancel := context.WithCancel(ctx)
	s := &server{}
	s.index, _ = newIndex(ctx)
	onStop(cancel)
	return s, catacomb.Invoke(ctx, catacomb.Plan{Site: &s.Catacomb, Work: s.loop})
}

func cancelled(ctx context.Context, start func(context.Context) lib.Worker, watch func(context.Context) lib.Watcher) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	newIndex(ctx)
	start(ctx)
	<-watch(ctx).Changes()
}

type facade interface {
	WatchShards(context.Context) lib.Watcher
}

func (s *server) cancelledBesideCatacomb(ctx context.Context, f facade, watch func(context.Context) lib.Watcher) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	<-watch(ctx).Changes()
	<-f.WatchShards(ctx).Changes() // want `discarded`
}

func cancelledWithNoCatacomb(ctx context.Context, f facade) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	<-f.WatchShards(ctx).Changes()
}

func awaitedBesideItsHolder(ctx context.Context) error {
	x, _ := newIndex(ctx)
	s := &server{index: x}
	if err := catacomb.Invoke(ctx, catacomb.Plan{Site: &s.Catacomb, Work: s.loop}); err != nil {
		return err
	}
	return s.Wait()
}

func newNamedIndex(ctx context.Context) (x *index, err error) {
	x = &index{}
	return x, catacomb.Invoke(ctx, catacomb.Plan{Site: &x.Catacomb})
}

func newPlannedIndex(ctx context.Context) (*index, error) {
	x := &index{}
	plan := catacomb.Plan{Site: &x.Catacomb}
	return x, catacomb.Invoke(ctx, plan)
}

func cancelledHoweverInvoked(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	newNamedIndex(ctx)
	newPlannedIndex(ctx)
}

func first(ctx context.Context, w *watcher.Watcher[int]) (int, error) { return w.Next(ctx) }

func lentUnregistered(ctx context.Context) (int, error) {
	return first(ctx, lib.Machines()) // want `is passed to first, which never registers`
}

func lentRegistered(ctx context.Context, c *catacomb.Catacomb) (int, error) {
	w := lib.Machines()
	if err := c.Add(w); err != nil {
		return 0, err
	}
	return first(ctx, w)
}

type Config struct{ Fleet, Quota *watcher.Watcher[int] }

func run(ctx context.Context, c *catacomb.Catacomb, config Config) error {
	<-config.Quota.Changes()
	<-config.Fleet.Changes()
	return c.Add(config.Fleet)
}

func configured(ctx context.Context, c *catacomb.Catacomb) error {
	return run(ctx, c, Config{
		Fleet: lib.Machines(),
		Quota: lib.Machines(), // want `passed in field Quota to run`
	})
}

type view struct{ source *watcher.Watcher[int] }

func (*view) Kill()       {}
func (*view) Wait() error { return nil }
func (v *view) next() int { return <-v.source.Changes() }

func newView(c *catacomb.Catacomb) *view {
	w := lib.Machines()
	c.Add(w)
	return &view{w}
}

func viewOfRegistered(c *catacomb.Catacomb) { newView(c) }
