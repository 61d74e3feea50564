package cache

import (
	"context"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/examples/clustercache/internal/kube"
	"github.com/sexton/sexton/lockorder"
	"github.com/sexton/sexton/retry"
	"github.com/sexton/sexton/watcher"
)

// A watch on a dead or frozen server just goes quiet, as it does on an idle one, so
// freshness needs a probe. It gives up on a frozen server within 11 s.
const (
	probeEvery   = 2 * time.Second
	probeTimeout = 4 * time.Second

	// maxSilence covers a probe that never returns, as when a credential plugin hangs or
	// this process was suspended.
	maxSilence = 14 * time.Second
)

var probePolicy = retry.Policy{Attempts: 2, Backoff: retry.Backoff{Initial: time.Second}}

// A cluster is the data cached under one spec.
type cluster struct {
	name    string
	spec    Spec
	created time.Time
	stores  map[kube.Resource]*store
	changed *watcher.Value[struct{}]

	mu         lockorder.RWMutexOf[cluster] // guards probeState, and the stores' contents
	probeState probeState
}

func newCluster(name string, spec Spec, changed *watcher.Value[struct{}]) *cluster {
	cl := &cluster{
		name:       name,
		spec:       spec,
		created:    time.Now(),
		stores:     map[kube.Resource]*store{},
		changed:    changed,
		probeState: probeState{staleReason: "connecting"},
	}
	for _, r := range spec.Resources {
		cl.stores[r] = &store{cluster: cl, resource: r, state: watchState{staleReason: "connecting"}}
	}
	return cl
}

// update makes a change under the lock, and tells the watchers.
func (cl *cluster) update(change func()) {
	cl.mu.Lock()
	defer cl.mu.Unlock()
	change()
	cl.changed.Set(struct{}{})
}

// start begins one run: a connection, its probe, and a reflector for each resource.
// They all end when the probe fails.
func (cl *cluster) start(ctx context.Context, c *catacomb.Catacomb, backoff retry.Backoff) error {
	client, err := kube.Connect(c, cl.spec.Endpoint)
	if err != nil {
		return cl.recordFailure(ctx, err)
	}
	if err := cl.probe(ctx, client); err != nil {
		return cl.recordFailure(ctx, err)
	}

	resources := dependency.NewSet(dependency.SetConfig[kube.Resource, *store, struct{}]{
		Name:    "resources",
		Backoff: backoff,
		Equal:   func(a, b *store) bool { return a == b },
		Start: func(ctx context.Context, c *catacomb.Catacomb, _ kube.Resource, s *store) (struct{}, error) {
			return struct{}{}, startReflector(ctx, c, client, s, backoff)
		},
	})
	if err := c.Add(resources); err != nil {
		return err
	}
	if err := resources.Sync(cl.stores); err != nil {
		return err
	}
	return c.Keep("probe", func(ctx context.Context) error {
		return retry.Every(ctx, "check the server", retry.Schedule{Every: probeEvery}, func(ctx context.Context) error {
			err := retry.Do(ctx, "probe", probePolicy, func(ctx context.Context) error { return cl.probe(ctx, client) })
			if err != nil {
				return retry.Permanent(cl.recordFailure(ctx, err)) // it ends this run, and the set starts another
			}
			return nil
		})
	})
}

func (cl *cluster) probe(ctx context.Context, client *kube.Client) error {
	lockorder.AssertNoneHeld("probe a cluster")
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	sent := time.Now()
	if err := client.Ready(ctx); err != nil {
		return err
	}
	cl.mu.Lock()
	defer cl.mu.Unlock()
	if cl.probeState.staleReasonAt(sent) != "" {
		cl.changed.Set(struct{}{})
	}
	cl.probeState = probeState{lastSuccess: sent}
	return nil
}

// recordFailure records why the cluster cannot be used, and returns err.
func (cl *cluster) recordFailure(ctx context.Context, err error) error {
	if ctx.Err() == nil {
		cl.update(func() { cl.probeState.staleReason = reasonFor(err) })
	}
	return err
}

func (cl *cluster) status() ClusterStatus {
	cl.mu.RLock()
	defer cl.mu.RUnlock()
	now := time.Now()
	status := ClusterStatus{Name: cl.name, Since: cl.created}
	for _, r := range cl.spec.Resources {
		s := cl.stores[r]
		status.Resources = append(status.Resources, ResourceStatus{
			Name:      r.String(),
			Freshness: freshness(cl.probeState, s.state, now),
			Objects:   len(s.objects),
			Restarts:  max(0, s.starts-1),
		})
	}
	status.Freshness = clusterFreshness(cl.probeState, status.Resources, now)
	return status
}
