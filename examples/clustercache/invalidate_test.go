//go:build unix

package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/catacombtest"
	"github.com/sexton/sexton/examples/clustercache/internal/cache"
	"github.com/sexton/sexton/watcher"
	"github.com/sexton/sexton/watcher/watchertest"
)

// Settings changes meet watch events, and a reader of those events calls back into
// the cache: the traffic that deadlocks a cache which notifies under its locks.
// Only this test watches ServiceAccounts, so the server's count is its own.
func testInvalidations(t *testing.T, env *testEnv) {
	ctx := catacombtest.Context(t)
	twoNamespaces := []string{env.namespace(t), env.namespace(t)}
	for _, namespace := range twoNamespaces {
		env.create(t, serviceAccounts, namespace, "metadata: {name: first}")
	}
	bystander := spec(env.admin, env.namespace(t, "a"), configMaps)
	specs := func(namespace string) map[string]cache.Spec {
		return map[string]cache.Spec{"busy": spec(env.admin, namespace, serviceAccounts), "bystander": bystander}
	}
	before := env.watches(t, serviceAccounts)

	c := newCache(ctx, t, specs(twoNamespaces[1]))
	awaitFresh(t, c, "bystander", "a")
	undisturbed := statusOf(t, c, "bystander")
	changes := c.Watch("test")
	catacombtest.Own(t, changes)

	writes := 0
	traffic := new(catacomb.Catacomb)
	require.NoError(t, catacomb.Invoke(ctx, catacomb.Plan{Name: "traffic", Site: traffic}))
	catacombtest.Own(t, traffic)
	require.NoError(t, traffic.Keep("write", func(ctx context.Context) error {
		for ; ctx.Err() == nil; writes++ {
			if err := env.churn(twoNamespaces[rand.N(2)], fmt.Sprint("account-", rand.N(10)), writes); err != nil {
				return err
			}
		}
		return nil
	}))
	require.NoError(t, watcher.Follow(ctx, traffic, c.Watch("reader"), func(context.Context, struct{}) error {
		c.Status()
		_, err := c.Read("busy", serviceAccounts, cache.Filter{})
		return err
	}))

	for i := range 200 {
		namespace := twoNamespaces[i%2]
		require.NoError(t, c.Apply(specs(namespace)))
		// Every other pair is invalidated once it is fresh; the rest, on the way there.
		until := time.Now().Add(rand.N(20 * time.Millisecond))
		for {
			snapshot := read(t, c, "busy", serviceAccounts)
			for _, item := range snapshot.Items {
				require.Equal(t, namespace, item.GetNamespace(), "old data after invalidation %d", i)
			}
			if snapshot.Fresh {
				require.Contains(t, names(snapshot), "first")
				break
			}
			if i%4 >= 2 && time.Now().After(until) {
				break
			}
			watchertest.Next(t, changes)
		}
	}
	require.NoError(t, catacomb.Stop(ctx, traffic))
	t.Logf("%d writes", writes)
	assert.Greater(t, writes, 50)

	list, err := env.api(serviceAccounts, twoNamespaces[1]).List(ctx, metav1.ListOptions{})
	require.NoError(t, err)
	eventually(t, func(t *assert.CollectT) {
		snapshot := read(t, c, "busy", serviceAccounts)
		assert.True(t, snapshot.Fresh, snapshot.Reason)
		require.Len(t, snapshot.Items, len(list.Items))
		for i, item := range snapshot.Items {
			assert.Equal(t, list.Items[i].Object, item.Object)
		}
	})
	eventually(t, func(t *assert.CollectT) { assert.Equal(t, before+1, env.watches(t, serviceAccounts)) })

	after := statusOf(t, c, "bystander")
	assert.Equal(t, undisturbed.Since, after.Since)
	assert.Zero(t, after.Restarts+after.Resources[0].Restarts)

	require.NoError(t, c.Apply(nil))
	eventually(t, func(t *assert.CollectT) { assert.Equal(t, before, env.watches(t, serviceAccounts)) })
}

// churn creates, changes or deletes a ServiceAccount. It is never cancelled, so no
// write lands after it has returned.
func (env *testEnv) churn(namespace, name string, n int) error {
	api := env.api(serviceAccounts, namespace)
	if n%3 == 0 {
		if err := api.Delete(env.ctx, name, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
			return err
		}
	}
	patch := fmt.Appendf(nil, `{"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": %q, "labels": {"write": "%d"}}}`, name, n)
	_, err := api.Patch(env.ctx, name, types.ApplyPatchType, patch, metav1.PatchOptions{FieldManager: "test"})
	return err
}
