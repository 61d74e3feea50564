//go:build unix

package main

import (
	"context"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/catacombtest"
	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/examples/clustercache/internal/cache"
	"github.com/sexton/sexton/examples/clustercache/internal/config"
	"github.com/sexton/sexton/internal/controlplane"
	"github.com/sexton/sexton/watcher"
)

// The victim shares the testEnv's etcd, so objects can change while it is down.
func testOutages(t *testing.T, env *testEnv) {
	victim, err := env.plane.NewAPIServer(env.ctx)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, victim.Kill()) })
	t.Run("AKilledServerIsStaleUntilItIsBack", func(t *testing.T) { testKill(t, env, victim) })
	t.Run("AFrozenServerIsStaleUntilItThaws", func(t *testing.T) { testFreeze(t, env, victim) })
}

// An outage is a cache of one namespace through both servers.
type outage struct {
	*testEnv
	cache     *cache.Cache
	namespace string
}

func newOutage(ctx context.Context, t *testing.T, env *testEnv, victim *controlplane.APIServer) outage {
	namespace := env.namespace(t, "deleted", "kept")
	c := newCache(ctx, t, map[string]cache.Spec{
		"victim": spec(env.endpoint(victim, env.plane.AdminToken), namespace, configMaps),
		"steady": spec(env.admin, namespace, configMaps),
	})
	awaitFresh(t, c, "victim", "deleted", "kept")
	awaitFresh(t, c, "steady", "deleted", "kept")
	return outage{env, c, namespace}
}

// checkStale checks the cache from the moment the victim went down.
func (o outage) checkStale(t *testing.T, began time.Time, reason string) {
	o.delete(t, configMaps, o.namespace, "deleted")
	o.create(t, configMaps, o.namespace, "metadata: {name: new}")
	awaitFresh(t, o.cache, "steady", "kept", "new")

	require.EventuallyWithT(t, func(t *assert.CollectT) {
		status := statusOf(t, o.cache, "victim")
		assert.False(t, status.Fresh)
		assert.Contains(t, status.Reason, reason)
	}, time.Until(began.Add(15*time.Second)), 50*time.Millisecond)
	t.Logf("stale after %v", time.Since(began))

	snapshot := read(t, o.cache, "victim", configMaps)
	assert.False(t, snapshot.Fresh)
	assert.Equal(t, []string{"deleted", "kept"}, names(snapshot), "what it had is still served")
	assert.WithinRange(t, snapshot.AsOf, began.Add(-15*time.Second), began)
}

func (o outage) checkRecovers(t *testing.T) {
	awaitFresh(t, o.cache, "victim", "kept", "new")
	o.delete(t, configMaps, o.namespace, "new")
	awaitFresh(t, o.cache, "victim", "kept")

	assert.Positive(t, statusOf(t, o.cache, "victim").Restarts)
	steady := statusOf(t, o.cache, "steady")
	assert.True(t, steady.Fresh, steady.Reason)
	assert.Zero(t, steady.Restarts+steady.Resources[0].Restarts)
}

func testKill(t *testing.T, env *testEnv, victim *controlplane.APIServer) {
	ctx := catacombtest.Context(t)
	o := newOutage(ctx, t, env, victim)

	// A bare watch of the same server: to client-go, this ends cleanly.
	bare, err := connect(t, env.endpoint(victim, env.plane.AdminToken)).Resource(configMaps.GVR()).Namespace(o.namespace).Watch(ctx, metav1.ListOptions{})
	require.NoError(t, err)
	stream := watcher.New(watcher.Config[watch.Event]{
		Source: watcher.FromStream(func(context.Context) (watch.Interface, error) { return bare, nil }),
		Merge:  watcher.Latest[watch.Event],
	})
	catacombtest.Own(t, stream)

	require.NoError(t, victim.Kill())
	o.checkStale(t, time.Now(), "connection refused")
	assert.ErrorIs(t, catacombtest.Died(t, stream), watcher.ErrEnded)
	eventually(t, func(t *assert.CollectT) { assert.Positive(t, statusOf(t, o.cache, "victim").Restarts) })

	require.NoError(t, victim.Start(env.ctx))
	o.checkRecovers(t)
}

func testFreeze(t *testing.T, env *testEnv, victim *controlplane.APIServer) {
	ctx := catacombtest.Context(t)
	o := newOutage(ctx, t, env, victim)
	endpoint := env.endpoint(victim, env.plane.AdminToken)
	leader := startLeader(ctx, t, config.Lease{Endpoint: endpoint, Namespace: o.namespace, Name: "test", Duration: leaseDuration})
	synced := newCache(ctx, t, map[string]cache.Spec{"victim": spec(endpoint, o.namespace, configMaps)})
	awaitFresh(t, synced, "victim", "deleted", "kept")

	require.NoError(t, victim.Signal(syscall.SIGSTOP))
	defer victim.Signal(syscall.SIGCONT) //nolint:errcheck // only matters after a failure
	began := time.Now()
	unsynced := newCache(ctx, t, map[string]cache.Spec{"victim": spec(endpoint, o.namespace, configMaps)})

	// A leader that is cut off stops before a standby could start.
	select {
	case <-leader.stopping:
		close(leader.finish)
	case <-time.After(leaseDuration):
		require.Fail(t, "the leader is still working")
	}

	// Stopping waits for no server.
	for _, c := range []*cache.Cache{synced, unsynced} {
		ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
		assert.NoError(t, catacomb.Stop(ctx, c))
		cancel()
	}

	o.checkStale(t, began, "did not answer")
	require.NoError(t, victim.Signal(syscall.SIGCONT))
	o.checkRecovers(t)
	eventually(t, func(t *assert.CollectT) {
		status := leader.engine.Status()[string(leaseKey)]
		assert.Equal(t, dependency.Running, status.State)
		assert.Greater(t, status.Starts, 1)
	})
}
