// Package contexts has workers that are made under a context which is then cancelled.
package contexts

import (
	"foreign/api"
	"standin/context"
	"standin/juju/catacomb"
	"standin/tomb"
)

func wrapped(ctx context.Context, s api.Service) (api.Watcher, error) { return s.WatchDisks(ctx) }
func newIgnoring(context.Context) *api.Ticker                         { return api.NewTicker() }

func outliveTheContext(ctx context.Context, c *api.Client, s api.Service, newWorker func(context.Context) api.Worker) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	dynamic, _ := s.WatchDisks(ctx) // want `never stopped`
	static, _ := c.WatchDisks(ctx)  // want `never stopped`
	<-dynamic.Changes()
	<-static.Changes()
	wrapped(ctx, s)  // want `discarded`
	newIgnoring(ctx) // want `discarded`
	newWorker(ctx)   // want `discarded`
}

func cancelledAtOnce(ctx context.Context, s api.Service) {
	ctx, cancel := context.WithCancel(ctx)
	w, _ := s.WatchDisks(ctx) // want `never stopped`
	cancel()
	<-w.Changes()
}

type job struct {
	tomb tomb.Tomb
	ctx  context.Context
	done <-chan struct{}
}

func (j *job) Kill()                           { j.tomb.Kill(nil) }
func (j *job) Wait() error                     { return j.tomb.Wait() }
func (j *job) loop() error                     { return nil }
func (j *job) run(context.Context)             {}
func (j *job) begin(ctx context.Context) error { j.ctx = ctx; return nil }

func newKeeping(ctx context.Context) *job {
	j := &job{ctx: ctx}
	j.tomb.Go(j.loop)
	return j
}

func newKeepingChannel(ctx context.Context) *job {
	j := &job{done: ctx.Done()}
	j.tomb.Go(j.loop)
	return j
}

func newKeepingDerived(parent context.Context) *job {
	ctx := context.WithValue(parent, 1, 2)
	j := &job{}
	go j.run(ctx)
	return j
}

func newKeepingInMethod(ctx context.Context) *job {
	j := &job{}
	j.begin(ctx)
	j.tomb.Go(j.loop)
	return j
}

type options struct{ ctx context.Context }

var (
	newOptions    func(context.Context) options
	closeWhenDone func(context.Context, chan struct{})
	killAllAfter  func(context.Context)
)

func newKeepingInGoroutine(ctx context.Context) *api.Ticker {
	go killAllAfter(ctx)
	return api.NewTicker()
}

func newKeepingInOptions(ctx context.Context) *job {
	j := &job{ctx: newOptions(ctx).ctx}
	j.tomb.Go(j.loop)
	return j
}

func newKeepingByChannel(ctx context.Context) *job {
	done := make(chan struct{})
	closeWhenDone(ctx, done)
	j := &job{done: done}
	j.tomb.Go(j.loop)
	return j
}

func newOnTombWithContext(ctx context.Context) *job {
	t, ctx := tomb.WithContext(ctx)
	j := &job{done: t.Dying()}
	j.tomb.Go(j.loop)
	return j
}

type stream struct{ done <-chan struct{} }

var (
	dial    func(context.Context) stream
	dialAll func(context.Context) []stream
)

func newOnStream(ctx context.Context) *job {
	j := &job{done: dial(ctx).done}
	j.tomb.Go(j.loop)
	return j
}

func newOnStreams(ctx context.Context) *job {
	j := &job{done: dialAll(ctx)[0].done}
	j.tomb.Go(j.loop)
	return j
}

func newThroughAnother(ctx context.Context) api.Worker { return api.NewUntilDone(ctx) }

type streamer interface {
	WatchStream(context.Context) (api.Watcher, error)
}

func endWithTheContext(ctx context.Context, c *api.Client, s streamer) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	api.NewUntilDone(ctx)
	c.WatchStream(ctx)
	s.WatchStream(ctx)
	newKeeping(ctx)
	newKeepingChannel(ctx)
	newKeepingDerived(ctx)
	newKeepingInMethod(ctx)
	newKeepingInOptions(ctx)
	newKeepingByChannel(ctx)
	newKeepingInGoroutine(ctx)
	newOnTombWithContext(ctx)
	newOnStream(ctx)
	newOnStreams(ctx)
	newThroughAnother(ctx)
}

type monitor struct {
	catacomb catacomb.Catacomb
	service  api.Service
}

func (m *monitor) scope() (context.Context, func()) { return context.WithCancel(context.Background()) }

func (m *monitor) loop() error {
	ctx, cancel := m.scope()
	defer cancel()
	disks, err := m.service.WatchDisks(ctx)
	if err != nil {
		return err
	}
	if err := m.catacomb.Add(disks); err != nil {
		return err
	}
	for range disks.Changes() {
		if err := api.Step(); err != nil {
			return err
		}
	}
	return nil
}

func (m *monitor) changes(ctx context.Context) (<-chan int, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	disks, err := m.service.WatchDisks(ctx)
	if err != nil {
		return nil, err
	}
	return disks.Changes(), m.catacomb.Add(disks)
}

func (m *monitor) once() int {
	ctx, cancel := m.scope()
	defer cancel()
	disks, _ := m.service.WatchDisks(ctx)
	defer api.Stop(disks)
	return <-disks.Changes()
}

type subscription interface {
	api.Watcher
	Unsubscribe()
	Detach()
}

func (m *monitor) stoppedUnderOtherNames(subscribe func(context.Context) subscription) {
	ctx, cancel := m.scope()
	defer cancel()
	a, b := subscribe(ctx), subscribe(ctx)
	defer a.Detach()
	<-b.Changes()
	b.Unsubscribe()
}

// The error kills the catacomb and does not return, and the watcher may be nil.
func (m *monitor) optional(setUp func(context.Context) (api.Watcher, error)) (events <-chan int) {
	ctx, cancel := m.scope()
	defer cancel()
	w, err := setUp(ctx)
	if err != nil {
		m.catacomb.Kill(err)
	}
	if w != nil {
		events = w.Changes()
		m.catacomb.Kill(m.catacomb.Add(w))
	}
	return events
}
