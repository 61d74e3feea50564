package config

import (
	"context"
	"fmt"
	"reflect"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/watcher"
)

// A Follower holds the last good config.
type Follower struct {
	current watcher.Value[Config]
	refused watcher.Value[error]
}

// A loadResult is the outcome of one load. A bad file does not fail the watcher.
type loadResult struct {
	config Config
	err    error
}

func (a loadResult) equal(b loadResult) bool {
	return reflect.DeepEqual(a.config, b.config) && fmt.Sprint(a.err) == fmt.Sprint(b.err)
}

// Follow calls load now, when it must succeed, and again at every interval for as long
// as c lives. Polling also catches a new kubeconfig, a new certificate, and the swapped
// symbolic link of a mounted ConfigMap.
func Follow(ctx context.Context, c *catacomb.Catacomb, every time.Duration, load func() (Config, error)) (*Follower, error) {
	results := watcher.New(watcher.Config[loadResult]{
		Name: "config",
		Source: watcher.Poll(every, func(context.Context) (loadResult, error) {
			config, err := load()
			return loadResult{config, err}, nil
		}, loadResult.equal),
	})
	f := new(Follower)
	return f, watcher.Follow(ctx, c, results, f.apply)
}

func (f *Follower) apply(ctx context.Context, r loadResult) error {
	switch {
	case r.err != nil && f.Current().Clusters == nil:
		return r.err
	case r.err != nil:
		catacomb.Logger(ctx).Error("config refused; the last good one stays in force", "error", r.err)
		catacomb.SetStatus(ctx, "refused: "+r.err.Error())
	default:
		catacomb.Logger(ctx).Info("config loaded", "clusters", len(r.config.Clusters))
		catacomb.SetStatus(ctx, "")
		f.current.Set(r.config)
	}
	f.refused.Set(r.err)
	return nil
}

// Current returns the config in force.
func (f *Follower) Current() Config { return f.current.Get() }

// Watch returns an inert watcher of the config in force.
func (f *Follower) Watch(name string) *watcher.Watcher[Config] { return f.current.Watch(name) }

// Refused returns why the file, as it is now, is not in force, or else nil.
func (f *Follower) Refused() error { return f.refused.Get() }
