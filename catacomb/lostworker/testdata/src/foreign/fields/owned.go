package fields

import (
	"foreign/api"
	"standin/context"
	"standin/juju/catacomb"
)

type subscription interface {
	api.Watcher
	Detach()
}

// Each of careful's workers is read, and has an owner.
type careful struct {
	catacomb catacomb.Catacomb
	service  api.Service

	addedAtOnce, addedLater, addedByLocal, addedByCopy, addedByHelper api.Watcher
	killed, stopped, inClosure, byMethodValue, byAddress              api.Watcher
	returned, sent, inSlice, moved, destination                       api.Watcher
	listed, listedByLocal, appended, retired                          *api.Pool
	detached                                                          subscription
	Exported                                                          api.Watcher
}

func newCareful() (*careful, error) {
	local, _ := api.NewPool()
	c := &careful{listedByLocal: local}
	c.listed, _ = api.NewPool()
	c.appended, _ = api.NewPool()
	c.retired, _ = api.NewPool()
	owned := []catacomb.Worker{c.listed, local}
	if c.appended != nil {
		owned = append(owned, c.appended)
	}
	return c, catacomb.Invoke(catacomb.Plan{Site: &c.catacomb, Work: c.loop, Init: owned})
}

func (c *careful) setUp(ctx context.Context, subscribe func() subscription) (err error) {
	if c.addedAtOnce, err = c.service.WatchDisks(ctx); err != nil {
		return err
	}
	if err := c.catacomb.Add(c.addedAtOnce); err != nil {
		return err
	}
	w := api.NewTicker()
	c.addedByLocal = w
	if err := c.catacomb.Add(w); err != nil {
		return err
	}
	c.addedLater, c.addedByCopy, c.addedByHelper = api.NewTicker(), api.NewTicker(), api.NewTicker()
	c.killed, c.stopped, c.inClosure = api.NewTicker(), api.NewTicker(), api.NewTicker()
	c.byMethodValue, c.byAddress, c.returned = api.NewTicker(), api.NewTicker(), api.NewTicker()
	c.sent, c.inSlice, c.moved, c.Exported = api.NewTicker(), api.NewTicker(), api.NewTicker(), api.NewTicker()
	c.detached = subscribe()
	return nil
}

func (c *careful) adopt(w api.Watcher) error {
	if w == nil {
		return nil
	}
	return c.catacomb.Add(w)
}

func (c *careful) loop() error {
	c.catacomb.Add(c.addedLater)
	if w := c.addedByCopy; w != nil {
		c.catacomb.Add(w)
	}
	c.adopt(c.addedByHelper)
	select {
	case <-c.addedAtOnce.Changes():
	case <-c.addedLater.Changes():
	case <-c.addedByLocal.Changes():
	case <-c.addedByCopy.Changes():
	case <-c.addedByHelper.Changes():
	case <-c.killed.Changes():
	case <-c.stopped.Changes():
	case <-c.inClosure.Changes():
	case <-c.byMethodValue.Changes():
	case <-c.byAddress.Changes():
	case <-c.returned.Changes():
	case <-c.sent.Changes():
	case <-c.inSlice.Changes():
	case <-c.moved.Changes():
	case <-c.detached.Changes():
	case <-c.Exported.Changes():
	}
	c.listed.StartWorker("a")
	c.listedByLocal.StartWorker("a")
	c.appended.StartWorker("a")
	return c.retired.StartWorker("a")
}

func (c *careful) tearDown(later func(func()), release func(*api.Watcher), reaper chan api.Worker) (w api.Watcher) {
	c.killed.Kill()
	api.Stop(c.stopped)
	later(func() { c.inClosure.Kill() })
	later(c.byMethodValue.Kill)
	release(&c.byAddress)
	reaper <- c.sent
	for _, w := range []api.Watcher{c.inSlice} {
		w.Kill()
	}
	c.destination = c.moved
	c.destination.Kill()
	c.retired.Retire()
	c.detached.Detach()
	w = c.returned
	return
}

func borrowed(c *catacomb.Catacomb, r api.Registry, given api.Watcher) (all []reader, err error) {
	got, _ := r.DiskWatcher()
	own := api.NewTicker()
	all = append(all, reader{got}, reader{given}, newReader(own))
	return all, c.Add(own)
}

func lentAndStopped() int {
	w := api.NewTicker()
	defer w.Kill()
	return newReader(w).read()
}

func lentAndReturned(r *reader) api.Watcher {
	w := api.NewTicker()
	r.w = w
	return w
}

func lentToEach(c *catacomb.Catacomb, all []*reader) error {
	w := api.NewTicker()
	for _, r := range all {
		r.w = w
	}
	return c.Add(w)
}

// Kill is promoted from the field.
type (
	embedding struct{ *ticker }
	ticker    = api.Ticker
)

func embedded() *embedding {
	e := &embedding{ticker: api.NewTicker()}
	<-e.ticker.Changes()
	return e
}

// Each of these fields is stopped under the name of another type's.
type (
	original struct{ converted api.Watcher }
	twin     struct{ converted api.Watcher }
)

func newOriginal() *original { return &original{converted: api.NewTicker()} }
func (o *original) stop()    { <-o.converted.Changes(); (*twin)(o).converted.Kill() }

func unnamed(stop func(struct{ w api.Watcher })) {
	s := struct{ w api.Watcher }{api.NewTicker()}
	<-s.w.Changes()
	stop(s)
}

var forEver reader

func init() { forEver = reader{api.NewTicker()} }

func inGlobal() { forEver.w = api.NewTicker() }

type options struct{ ctx context.Context }

func mayEndByThemselves(ctx context.Context, parent *careful, abort <-chan struct{}, newWatcher func(any) api.Watcher) []reader {
	type limits struct{ abort <-chan struct{} }
	config := limits{abort}
	return []reader{
		{api.NewUntilDone(ctx)}, {newWatcher(abort)}, {newWatcher(options{ctx})}, {newWatcher(config)}, {newWatcher(parent)},
	}
}

type child struct {
	catacomb catacomb.Catacomb
	abort    <-chan struct{}
}

func (c *child) Kill()               { c.catacomb.Kill(nil) }
func (c *child) Wait() error         { return c.catacomb.Wait() }
func (c *child) Changes() <-chan int { return nil }

func startedInPlace(ctx context.Context, abort <-chan struct{}) []reader {
	aborted, cancelled := &child{abort: abort}, &child{}
	catacomb.Invoke(catacomb.Plan{Site: &aborted.catacomb})
	go func() { <-ctx.Done(); cancelled.catacomb.Kill(nil) }()
	return []reader{{aborted}, {cancelled}}
}

type switching struct{ w api.Watcher }

func (s *switching) replace() {
	switch w := s.w.(type) {
	case subscription:
		<-w.Changes()
		w.Detach()
	}
	s.w = api.NewTicker()
}

type mock struct{ events chan int }

func (*mock) Kill()                 {}
func (*mock) Wait() error           { return nil }
func (m *mock) Changes() <-chan int { return m.events }
func newMock() *mock                { return &mock{} }

func mocked() []reader { return []reader{{newMock()}, newReader(newMock())} }
