// Package api is what the other packages under foreign import. Like them, it is
// built on Juju's catacomb and on tomb, and knows nothing of Sexton.
package api

import (
	"standin/context"
	"standin/juju/catacomb"
	"standin/tomb"
)

type Worker = catacomb.Worker

type Watcher interface {
	Worker
	Changes() <-chan int
}

type Service interface {
	WatchDisks(context.Context) (Watcher, error)
}

type Ticker struct {
	tomb tomb.Tomb
	out  chan int
}

func NewTicker() *Ticker {
	w := &Ticker{}
	w.tomb.Go(func() error { <-w.tomb.Dying(); return nil })
	return w
}

func (w *Ticker) Kill()               { w.tomb.Kill(nil) }
func (w *Ticker) Wait() error         { return w.tomb.Wait() }
func (w *Ticker) Changes() <-chan int { return w.out }

// A Pool runs workers by name. Only Kill and Retire stop the pool itself.
type Pool struct {
	tomb     tomb.Tomb
	requests chan string
}

func NewPool() (*Pool, error) {
	p := &Pool{}
	p.tomb.Go(func() error { <-p.tomb.Dying(); return nil })
	return p, nil
}

func (p *Pool) Kill()       { p.tomb.Kill(nil) }
func (p *Pool) Wait() error { return p.tomb.Wait() }

func (p *Pool) StartWorker(name string) error {
	select {
	case p.requests <- name:
	case <-p.tomb.Dead():
	}
	return nil
}

func (p *Pool) StopWorker(name string) error { return p.StartWorker("-" + name) }

func (p *Pool) Retire() {
	select {
	case p.requests <- "":
	case <-p.tomb.Dead():
	}
}

func Stop(w Worker) error { w.Kill(); return w.Wait() }
func Step() error         { return nil }

// Factory and Registry look alike, and only their unexported implementations differ.
type (
	Factory  interface{ Build(string) Worker }
	Registry interface {
		Primary() Worker
		DiskWatcher() (Watcher, error)
	}
)

type factory struct{}

func (factory) Build(string) Worker { return NewTicker() }

type registry struct{ ticker *Ticker }

func (r *registry) Primary() Worker               { return r.ticker }
func (r *registry) DiskWatcher() (Watcher, error) { return r.ticker, nil }

// Shelf and Oven implement interfaces that other packages declare.
type (
	Shelf struct{ Ticker *Ticker }
	Oven  struct{}
)

func (s *Shelf) ShelfWatcher() (Watcher, error) { return s.Ticker, nil }
func (Oven) Bake() Worker                       { return NewTicker() }

// A Client's context covers only its request.
type Client struct {
	Call  func(ctx context.Context, reply *int) error
	Trace func(context.Context) (context.Context, func())
	Dial  func(context.Context) (<-chan int, error)
}

func (c *Client) WatchDisks(ctx context.Context) (Watcher, error) {
	ctx, end := c.Trace(ctx)
	defer end()
	var id int
	if err := c.Call(ctx, &id); err != nil {
		return nil, err
	}
	return NewTicker(), ctx.Err()
}

// The workers that these make end with their contexts.

func NewUntilDone(ctx context.Context) *Ticker {
	w := &Ticker{}
	w.tomb.Go(func() error { <-ctx.Done(); return nil })
	return w
}

func (c *Client) WatchStream(ctx context.Context) (Watcher, error) {
	events, err := c.Dial(ctx)
	if err != nil {
		return nil, err
	}
	w := &Ticker{}
	w.tomb.Go(func() error {
		for range events {
		}
		return nil
	})
	return w, nil
}

// A Hub's method has a constructor's name, and is a getter.
type Hub interface{ WatchAll() Watcher }

func (r *registry) WatchAll() Watcher { return r.ticker }

// A Scope's workers end with its context.
type Scope struct{ ctx context.Context }

func (s *Scope) NewTicker() *Ticker { return NewUntilDone(s.ctx) }
