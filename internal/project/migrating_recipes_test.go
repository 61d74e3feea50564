package project_test

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/dependency"
	jujucatacomb "github.com/sexton/sexton/internal/project/testdata/juju/catacomb"
	jujudep "github.com/sexton/sexton/internal/project/testdata/juju/dependency"
	"github.com/sexton/sexton/retry"
	"github.com/sexton/sexton/watcher"
)

// Each Go block of docs/migrating.md is in this file, and migrating_test.go runs it.

// activate starts w under a Sexton catacomb that ends with it, and returns that.
func activate(ctx context.Context, name string, w catacomb.Worker) (catacomb.Worker, error) {
	c := new(catacomb.Catacomb)
	err := catacomb.Invoke(context.WithoutCancel(ctx), catacomb.Plan{
		Name: name,
		Site: c,
		Init: []catacomb.Worker{w},
		Work: func(context.Context) error { return w.Wait() },
	})
	if err != nil {
		return nil, err
	}
	return c, nil
}

// A jujuReader is a worker that has not moved.
type jujuReader struct {
	catacomb jujucatacomb.Catacomb
	apply    func(zone string)
}

func (r *jujuReader) loop(ctx context.Context, zones *watcher.Watcher[string]) error {
	active, err := activate(ctx, "reader", zones)
	if err != nil {
		return err
	}
	if err := r.catacomb.Add(active); err != nil { // Juju's catacomb
		return err
	}
	for {
		select {
		case <-r.catacomb.Dying():
			return r.catacomb.ErrDying()
		case zone := <-zones.Changes():
			r.apply(zone)
		}
	}
}

type jujuKey = dependency.Key[catacomb.Worker]

// fromJuju returns all[name] as a manifold for Sexton's engine.
func fromJuju(all jujudep.Manifolds, name string) dependency.Manifold[catacomb.Worker] {
	old := all[name]
	m := dependency.Manifold[catacomb.Worker]{
		Key: jujuKey(name),
		Start: func(ctx context.Context, _ *catacomb.Catacomb, in dependency.Inputs) (catacomb.Worker, error) {
			return old.Start(ctx, jujuGetter{all, old.Inputs, in})
		},
		Filter: func(err error) error {
			if old.Filter != nil {
				err = old.Filter(err)
			}
			switch {
			case errors.Is(err, jujudep.ErrBounce):
				return dependency.ErrBounce
			case errors.Is(err, jujudep.ErrMissing), errors.Is(err, catacomb.ErrEnded):
				return dependency.ErrMissing
			case errors.Is(err, jujudep.ErrUninstall):
				return dependency.ErrUninstall
			}
			return err // or dependency.Fatal(err), where IsFatal said so
		},
	}
	for _, input := range old.Inputs {
		m.Optional = append(m.Optional, jujuKey(input)) // Juju's engine waits for none
	}
	return m
}

type jujuGetter struct {
	all      jujudep.Manifolds
	declared []string
	in       dependency.Inputs
}

func (g jujuGetter) Get(name string, out any) error {
	if !slices.Contains(g.declared, name) {
		return jujudep.ErrMissing
	}
	w, running := jujuKey(name).Lookup(g.in)
	switch output := g.all[name].Output; {
	case running && out == nil:
		return nil
	case running && output != nil:
		return output(w, out)
	}
	return jujudep.ErrMissing
}

func fetchAll(ctx context.Context, urls []string, fetch func(context.Context, string) error) error {
	err := catacomb.Run(ctx, "fetch", func(ctx context.Context, c *catacomb.Catacomb) error {
		for _, url := range urls {
			if err := c.Go(url, func(ctx context.Context) error { return fetch(ctx, url) }); err != nil {
				return err
			}
		}
		return nil
	})
	return err
}

func newPodQueue(syncPod func(context.Context, string) error) *retry.Queue[string] {
	queue := retry.NewQueue(retry.QueueConfig[string]{
		Name:    "pods",
		Workers: 4,
		Backoff: retry.Backoff{Initial: 5 * time.Millisecond, Max: 1000 * time.Second}, // client-go's
		Handle: func(ctx context.Context, key string) (again time.Duration, err error) {
			return 0, syncPod(ctx, key)
		},
	})
	return queue
}
