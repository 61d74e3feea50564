package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"reflect"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/dependency/kubelease"
	"github.com/sexton/sexton/examples/clustercache/internal/cache"
	"github.com/sexton/sexton/examples/clustercache/internal/config"
	"github.com/sexton/sexton/examples/clustercache/internal/kube"
	"github.com/sexton/sexton/retry"
	"github.com/sexton/sexton/watcher"
)

// Each depends on the one before it, and so stops before it.
const (
	leaseKey     dependency.Key[struct{}]     = "lease"
	cacheKey     dependency.Key[*cache.Cache] = "cache"
	announcerKey dependency.Key[struct{}]     = "announcer"
)

// backoff is capped low, since it bounds how long a recovery goes unnoticed.
var backoff = retry.Backoff{Initial: 250 * time.Millisecond, Max: 10 * time.Second}

func manifolds(cfg *config.Follower, leaderElect bool) []dependency.AnyManifold {
	if leaderElect {
		return []dependency.AnyManifold{leaseManifold(cfg), cacheManifold(cfg, leaseKey), announcerManifold()}
	}
	return []dependency.AnyManifold{cacheManifold(cfg), announcerManifold()}
}

// leaseManifold is a gate: its Start returns only on the leader.
func leaseManifold(cfg *config.Follower) dependency.Manifold[struct{}] {
	host, _ := os.Hostname()
	identity := host + "_" + rand.Text()[:10]
	return dependency.Manifold[struct{}]{
		Key: leaseKey,
		Start: func(ctx context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (struct{}, error) {
			spec := cfg.Current().Lease
			err := watcher.Follow(ctx, c, cfg.Watch("config"), func(_ context.Context, next config.Config) error {
				if !reflect.DeepEqual(next.Lease, spec) {
					return fmt.Errorf("the lease's settings changed: %w", dependency.ErrBounce)
				}
				return nil
			})
			if err != nil {
				return struct{}{}, err
			}
			return struct{}{}, acquire(ctx, c, *spec, identity)
		},
	}
}

// acquire gives the lease a connection of its own, which no list can hold up.
func acquire(ctx context.Context, c *catacomb.Catacomb, l config.Lease, identity string) error {
	client, err := kube.Connect(c, l.Endpoint)
	if err != nil {
		return err
	}
	return kubelease.Acquire(ctx, c, kubelease.Config{Client: client, Namespace: l.Namespace, Name: l.Name, Identity: identity, Duration: l.Duration})
}

func cacheManifold(cfg *config.Follower, gates ...dependency.Input) dependency.Manifold[*cache.Cache] {
	return dependency.Manifold[*cache.Cache]{
		Key:    cacheKey,
		Inputs: gates,
		Start: func(ctx context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (*cache.Cache, error) {
			clusters, err := cache.New(ctx, backoff)
			if err != nil {
				return nil, err
			}
			// Follow applies the first config before it returns, so no reader finds a
			// configured cluster "not cached".
			return clusters, watcher.Follow(ctx, c, cfg.Watch("config"), func(_ context.Context, next config.Config) error {
				return clusters.Apply(next.Clusters)
			})
		},
	}
}

// announcerManifold logs each change of freshness. Put a controller's own work in
// its place: it depends on the cache, and so runs only on the leader.
func announcerManifold() dependency.Manifold[struct{}] {
	return dependency.Manifold[struct{}]{
		Key:    announcerKey,
		Inputs: []dependency.Input{cacheKey},
		Start: func(ctx context.Context, c *catacomb.Catacomb, in dependency.Inputs) (struct{}, error) {
			clusters := cacheKey.From(in)
			var wasFresh map[string]bool
			return struct{}{}, watcher.Follow(ctx, c, clusters.Watch("changes"), func(ctx context.Context, _ struct{}) error {
				fresh := map[string]bool{}
				for _, status := range clusters.Status() {
					fresh[status.Name] = status.Fresh
					if status.Fresh && !wasFresh[status.Name] {
						catacomb.Logger(ctx).Info("cluster is fresh", "cluster", status.Name)
					} else if !status.Fresh && wasFresh[status.Name] {
						catacomb.Logger(ctx).Warn("cluster is stale", "cluster", status.Name, "reason", status.Reason)
					}
				}
				wasFresh = fresh
				return nil
			})
		},
	}
}
