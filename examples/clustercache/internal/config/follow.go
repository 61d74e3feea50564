package config

import (
	"context"
	"fmt"
	"reflect"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/watcher"
)

// A Follower is a worker that holds the last good config.
type Follower struct {
	catacomb.Catacomb
	current watcher.Value[Config]
	refused watcher.Value[error]
}

// A reading is the outcome of one load. A bad file is news, not a failure.
type reading struct {
	config Config
	err    error
}

func (a reading) equal(b reading) bool {
	return reflect.DeepEqual(a.config, b.config) && fmt.Sprint(a.err) == fmt.Sprint(b.err)
}

// Follow calls load now, when it must succeed, and again at every interval.
// Polling also catches a new kubeconfig, a new certificate, and the swapped
// symbolic link of a mounted ConfigMap.
func Follow(ctx context.Context, every time.Duration, load func() (Config, error)) (*Follower, error) {
	first, err := load()
	if err != nil {
		return nil, err
	}
	f := new(Follower)
	f.current.Set(first)
	readings := watcher.New(watcher.Config[reading]{
		Name: "file",
		Source: watcher.Poll(every, func(context.Context) (reading, error) {
			config, err := load()
			return reading{config, err}, nil
		}, reading.equal),
	})
	err = catacomb.Invoke(ctx, catacomb.Plan{
		Name: "config",
		Site: &f.Catacomb,
		Init: []catacomb.Worker{readings},
		Work: func(ctx context.Context) error {
			for {
				r, err := readings.Next(ctx)
				if err != nil {
					return err
				}
				f.take(ctx, r)
			}
		},
	})
	if err != nil {
		return nil, err
	}
	return f, nil
}

func (f *Follower) take(ctx context.Context, r reading) {
	if r.err != nil {
		catacomb.Logger(ctx).Error("config refused; the last good one stays in force", "error", r.err)
		catacomb.SetStatus(ctx, "refused: "+r.err.Error())
	} else {
		catacomb.Logger(ctx).Info("config loaded", "clusters", len(r.config.Clusters))
		catacomb.SetStatus(ctx, "")
		f.current.Set(r.config)
	}
	f.refused.Set(r.err)
}

// Current returns the config in force.
func (f *Follower) Current() Config { return f.current.Get() }

// Watch returns an inert watcher of the config in force.
func (f *Follower) Watch(name string) *watcher.Watcher[Config] { return f.current.Watch(name) }

// Refused returns why the file, as it is now, is not in force, or else nil.
func (f *Follower) Refused() error { return f.refused.Get() }
