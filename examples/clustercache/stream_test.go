//go:build unix

package main

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/catacombtest"
	"github.com/sexton/sexton/examples/clustercache/internal/kube"
	"github.com/sexton/sexton/watcher"
	"github.com/sexton/sexton/watcher/watchertest"
)

// Only this test watches LimitRanges, so the server's count is its own.
func testFromStream(t *testing.T, env *testEnv) {
	ctx := catacombtest.Context(t)
	limitRanges := kube.Resource{Version: "v1", Resource: "limitranges"}
	namespace := env.namespace(t)
	api := connect(t, env.admin).Resource(limitRanges.GVR()).Namespace(namespace)
	env.create(t, limitRanges, namespace, "metadata: {name: a}")

	// The server ends the first watch after a second, and the next one lasts.
	timeout := int64(1)
	events := watcher.New(watcher.Config[watch.Event]{
		Name:      "limit ranges",
		Reconnect: &quickBackoff,
		Source: watcher.FromStream(func(context.Context) (watch.Interface, error) {
			defer func() { timeout = 600 }()
			// Not the source's context, so that only Stop can end the watch.
			return api.Watch(ctx, metav1.ListOptions{ResourceVersion: "0", TimeoutSeconds: &timeout})
		}),
	})
	expect := func(kind watch.EventType, name string) {
		t.Helper()
		event := watchertest.Next(t, events)
		require.Equal(t, kind, event.Type, "%v", event.Object)
		assert.Equal(t, name, event.Object.(metav1.Object).GetName())
	}

	assert.Zero(t, env.watches(t, limitRanges), "an inert watcher opens nothing")
	catacombtest.Own(t, events)
	expect(watch.Added, "a")
	expect(watch.Added, "a") // the whole state again, on the new watch
	env.create(t, limitRanges, namespace, "metadata: {name: b}")
	expect(watch.Added, "b")
	env.delete(t, limitRanges, namespace, "a")
	expect(watch.Deleted, "a")
	assert.Equal(t, 1, env.watches(t, limitRanges))

	env.delete(t, limitRanges, namespace, "b") // an event that nobody reads does not hold it up
	require.NoError(t, catacomb.Stop(ctx, events))
	eventually(t, func(t *assert.CollectT) { assert.Zero(t, env.watches(t, limitRanges)) })
}
