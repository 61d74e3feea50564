// Package lifetimes has workers that are dropped, and that something else may end.
package lifetimes

import (
	"example.com/sexton/catacomb"
	"example.com/sexton/dependency"
	"lib"
	"standin/context"
	"standin/errgroup"
	"standin/tomb"
)

type index struct{ catacomb.Catacomb }

func newIndex(ctx context.Context) (*index, error) {
	x := &index{}
	return x, catacomb.Invoke(ctx, catacomb.Plan{Site: &x.Catacomb})
}

func (*index) load(int) error { return nil }

func underRun(ctx context.Context) error {
	return catacomb.Run(ctx, "app", func(ctx context.Context, c *catacomb.Catacomb) error {
		x, err := newIndex(context.WithValue(ctx, 1, 1))
		if err != nil {
			return err
		}
		return x.load(0)
	})
}

var manifold = dependency.Manifold[*index]{
	Start: func(ctx context.Context, c *catacomb.Catacomb) (*index, error) {
		x, _ := newIndex(ctx)
		if err := x.load(0); err != nil {
			return nil, err
		}
		return x, nil
	},
}

type server struct {
	catacomb.Catacomb
	events chan int
	ctx    context.Context
	cancel func()
}

func (s *server) start(ctx context.Context) error {
	return catacomb.Invoke(ctx, catacomb.Plan{Site: &s.Catacomb, Work: s.loop})
}

func (s *server) loop(ctx context.Context) error {
	s.setUp(ctx)
	alsoCalledWithAnother(ctx)
	for event := range s.events {
		newIndex(ctx) // want `is discarded`
		s.handle(ctx, event)
	}
	return nil
}

func (s *server) setUp(ctx context.Context) {
	for shard := range 3 {
		x, _ := newIndex(ctx)
		x.load(shard)
	}
}

func (s *server) handle(ctx context.Context, event int) {
	x, _ := newIndex(ctx) // want `never stopped`
	x.load(event)
}

func alsoCalledWithAnother(ctx context.Context) {
	newIndex(ctx) // want `is discarded`
}

func withAnother(ctx context.Context) { alsoCalledWithAnother(ctx) }

func tasks(c *catacomb.Catacomb, watch func(context.Context) lib.Watcher) {
	c.Go("child", func(ctx context.Context) error {
		x, _ := newIndex(ctx)
		return x.load(0)
	})
	c.Go("detached", func(ctx context.Context) error {
		ctx = context.WithoutCancel(ctx)
		x, _ := newIndex(ctx) // want `never stopped`
		return x.load(0)
	})
	c.Go("replaced", func(ctx context.Context) error {
		x, _ := newIndex(ctx) // want `overwritten`
		x.load(0)
		x, _ = newIndex(ctx)
		return x.load(1)
	})
	c.Go("foreign", func(ctx context.Context) error {
		<-watch(ctx).Changes() // want `is discarded`
		return nil
	})
}

func workInVariables(ctx context.Context, c *catacomb.Catacomb) error {
	task := func(ctx context.Context) error { newIndex(ctx); return nil }
	c.Go("task", task)
	plan := catacomb.Plan{Site: c}
	plan.Work = func(ctx context.Context) error { newIndex(ctx); return nil }
	return catacomb.Invoke(ctx, plan)
}

type test interface {
	Cleanup(func())
	Context() context.Context
}

func underTest(t test, owner func(test) (context.Context, *catacomb.Catacomb)) {
	newIndex(t.Context())
	ctx, _ := owner(t)
	newIndex(ctx)
}

func underGroup(ctx context.Context) error {
	g, ctx := errgroup.WithContext(ctx)
	newIndex(ctx)
	return g.Wait()
}

func underTomb(ctx context.Context) *tomb.Tomb {
	t, ctx := tomb.WithContext(ctx)
	newIndex(ctx)
	return t
}

func (s *server) cancelInField(ctx context.Context) {
	s.ctx, s.cancel = context.WithCancel(ctx)
	newIndex(s.ctx)
}

func cancelDiscarded(parent context.Context) {
	ctx, _ := context.WithCancel(parent)
	newIndex(ctx) // want `is discarded`
}

func (s *server) request() {
	newIndex(s.ctx) // want `is discarded`
}

func cancelOutsideClosure(parent context.Context, run func(func())) {
	var ctx, cancel = context.WithCancel(parent)
	defer cancel()
	newIndex(ctx)
	run(func() { newIndex(ctx) })
}

func givesUpWhenDone(ctx context.Context, ready chan int) (*index, error) {
	x, _ := newIndex(ctx)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-ready:
		return x, nil
	}
}

func givesUpWhenAnotherIsDone(ctx, deadline context.Context, ready chan int) *index {
	x, _ := newIndex(ctx) // want `still running at the return`
	select {
	case <-deadline.Done():
		return nil
	case <-ready:
		return x
	}
}

func waitsUntilDone(ctx context.Context) {
	newIndex(context.WithValue(ctx, 1, 1))
	x, _ := newIndex(ctx)
	x.load(0)
	<-ctx.Done()
}

func returnsBeforeDone(ctx context.Context) {
	x, _ := newIndex(ctx) // want `still running at the return`
	if x.load(0) != nil {
		return
	}
	<-ctx.Done()
}

func stopChannels(t *tomb.Tomb, newPinger func(<-chan struct{}) lib.Worker) {
	newPinger(t.Dying())
	closed, open := make(chan struct{}), make(chan struct{})
	defer close(closed)
	newPinger(closed)
	newPinger(open) // want `is discarded`
}

type connection interface {
	Subscribe() lib.Watcher
	Close() error
}

func closedSource(closed, open connection) {
	defer closed.Close()
	<-closed.Subscribe().Changes()
	<-open.Subscribe().Changes() // want `is discarded`
}
