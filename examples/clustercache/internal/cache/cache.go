// Package cache holds the objects of several clusters, and says how fresh they are.
//
// The data and the workers that fill it are kept apart. A cluster's data lasts as
// long as its [Spec], so it can be read, as stale, during an outage. Its workers
// last as long as a connection, and are restarted after any failure:
//
//	cache
//	└─ clusters            a set
//	   └─ staging          a connection
//	      ├─ probe
//	      └─ resources     a set
//	         └─ v1/pods    one run of a reflector
package cache

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/examples/clustercache/internal/kube"
	"github.com/sexton/sexton/lockorder"
	"github.com/sexton/sexton/retry"
	"github.com/sexton/sexton/watcher"
)

var (
	// ErrNotCached says that a cluster, a resource or a namespace is not in the config.
	ErrNotCached = errors.New("not cached")

	// ErrSecrets is returned for a spec that includes Secrets.
	ErrSecrets = errors.New("the cache refuses Secrets, since whoever can reach it could read them")
)

// A Spec says what to cache from one cluster.
type Spec struct {
	Endpoint  kube.Endpoint
	Namespace string // "" is all; resources that have no namespace ignore it
	Resources []kube.Resource
}

// A watch event holds its cluster's lock, and so must never take the cache's. With
// the order declared, the first attempt is reported, even if it does not deadlock.
func init() { lockorder.Before[Cache, cluster]() }

// A Cache is a worker. Its methods are safe for concurrent use.
type Cache struct {
	catacomb.Catacomb
	runs    *dependency.Set[string, *cluster, struct{}]
	changed watcher.Value[struct{}]

	mu       lockorder.RWMutexOf[Cache]
	clusters map[string]*cluster
}

// New starts an empty cache. Backoff spaces the attempts on a cluster or a
// resource that keeps failing.
func New(ctx context.Context, backoff retry.Backoff) (*Cache, error) {
	c := &Cache{runs: dependency.NewSet(dependency.SetConfig[string, *cluster, struct{}]{
		Name:    "clusters",
		Backoff: backoff,
		Equal:   func(a, b *cluster) bool { return a == b },
		Start: func(ctx context.Context, c *catacomb.Catacomb, _ string, cl *cluster) (struct{}, error) {
			return struct{}{}, cl.start(ctx, c, backoff)
		},
	})}
	err := catacomb.Invoke(ctx, catacomb.Plan{Name: "cache", Site: &c.Catacomb, Init: []catacomb.Worker{c.runs}, Work: c.notifyWhenStale})
	if err != nil {
		return nil, err
	}
	return c, nil
}

// notifyWhenStale notifies the watchers when data goes stale only because time has
// passed, as happens when the probe that would have notified them hangs.
func (c *Cache) notifyWhenStale(ctx context.Context) error {
	var was []string
	return retry.Every(ctx, "check freshness", retry.Schedule{Every: time.Second}, func(context.Context) error {
		var reasons []string
		for _, status := range c.Status() {
			reasons = append(reasons, status.Reason)
		}
		if !slices.Equal(reasons, was) {
			c.changed.Set(struct{}{})
		}
		was = reasons
		return nil
	})
}

// Apply makes the cache hold exactly these clusters. One whose spec has changed is
// invalidated: once Apply has returned, no read gives what it held before. The
// others are not disturbed. Apply waits for no cluster.
func (c *Cache) Apply(specs map[string]Spec) error {
	for name, spec := range specs {
		if slices.ContainsFunc(spec.Resources, kube.Resource.IsSecret) {
			return fmt.Errorf("cluster %q: %w", name, ErrSecrets)
		}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	next := make(map[string]*cluster, len(specs))
	for name, spec := range specs {
		if old := c.clusters[name]; old != nil && reflect.DeepEqual(old.spec, spec) {
			next[name] = old
		} else {
			// Allocate a new cluster rather than clear the old one: its reflectors are still
			// running, and their writes must not be visible.
			next[name] = newCluster(name, spec, &c.changed)
		}
	}
	if err := c.runs.Sync(next); err != nil { // it does not block, so the lock is safe
		return err
	}
	c.clusters = next
	c.changed.Set(struct{}{})
	return nil
}

// Read returns the objects of a resource. They are shared: do not change them.
func (c *Cache) Read(cluster string, r kube.Resource, filter Filter) (Snapshot, error) {
	snapshot, err := c.read(cluster, r, filter)
	snapshot.filterAndSort(filter)
	return snapshot, err
}

func (c *Cache) read(cluster string, r kube.Resource, filter Filter) (Snapshot, error) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	cl := c.clusters[cluster]
	if cl == nil {
		return Snapshot{}, fmt.Errorf("cluster %q is %w", cluster, ErrNotCached)
	}
	s := cl.stores[r]
	if s == nil {
		return Snapshot{}, fmt.Errorf("%s is %w from cluster %q", r, ErrNotCached, cluster)
	}
	// An empty list would say that the namespace has no such objects.
	if only := cl.spec.Namespace; only != "" && filter.Namespace != "" && filter.Namespace != only {
		return Snapshot{}, fmt.Errorf("namespace %q is %w from cluster %q, only %q", filter.Namespace, ErrNotCached, cluster, only)
	}
	return s.snapshot(filter), nil
}

// Status describes every cluster, in order of name.
func (c *Cache) Status() []ClusterStatus {
	c.mu.RLock()
	defer c.mu.RUnlock()
	runs := c.runs.Status()
	all := make([]ClusterStatus, 0, len(c.clusters))
	for _, name := range slices.Sorted(maps.Keys(c.clusters)) {
		status := c.clusters[name].status()
		status.State, status.Restarts = runs[name].State, max(0, runs[name].Starts-1)
		all = append(all, status)
	}
	return all
}

// Watch returns an inert watcher with an initial event, and another whenever objects
// or freshness have changed. Unlike a callback, its reader runs under none of the
// cache's locks, and a slow reader blocks nothing.
func (c *Cache) Watch(name string) *watcher.Watcher[struct{}] { return c.changed.Watch(name) }
