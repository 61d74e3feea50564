//go:build unix

package main

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/catacombtest"
	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/examples/clustercache/internal/cache"
	"github.com/sexton/sexton/examples/clustercache/internal/kube"
	"github.com/sexton/sexton/internal/controlplane"
	"github.com/sexton/sexton/lockorder"
	"github.com/sexton/sexton/lockorder/lockordertest"
)

func testRoutes(t *testing.T, env *testEnv) {
	namespace := env.namespace(t, "b", "a")
	env.create(t, configMaps, namespace, "metadata: {name: c, labels: {tier: web}}")
	config := env.newConfig(t, `
kubeconfig: kubeconfig
clusters:
- {name: admin, namespace: %s, resources: [v1/configmaps, v1/namespaces, apps/v1/deployments]}
- {name: silent, kubeconfig: silent, resources: [v1/pods]}`, namespace)
	writeSilentKubeconfig(t, filepath.Dir(config))

	s := startInstance(catacombtest.Context(t), t, options{config: config})
	eventually(t, func(t *assert.CollectT) {
		status := decode[cache.ClusterStatus](t, s.expect(t, "/clusters/admin", http.StatusOK))
		assert.True(t, status.Fresh, status.Reason)
	})

	for query, want := range map[string][]string{
		"v1/configmaps":                          {"a", "b", "c"},
		"v1/configmaps?name=b":                   {"b"},
		"v1/configmaps?namespace=" + namespace:   {"a", "b", "c"},
		"v1/configmaps?name=nobody":              nil,
		"v1/configmaps?labelSelector=tier%3Dweb": {"c"},
		"v1/configmaps?labelSelector=!tier":      {"a", "b"},
		"v1/namespaces?name=" + namespace:        {namespace},
	} {
		snapshot := decode[cache.Snapshot](t, s.expect(t, "/clusters/admin/"+query, http.StatusOK, `"fresh":true`, `"asOf":`))
		assert.Equal(t, want, names(snapshot), query)
	}
	s.expect(t, "/clusters/admin/apps/v1/deployments", http.StatusOK, `"items":[]`)
	assert.NotContains(t, s.expect(t, "/clusters/silent/v1/pods", http.StatusServiceUnavailable, `"fresh":false`), "items")

	s.expect(t, "/clusters/nowhere", http.StatusNotFound, "is not cached")
	s.expect(t, "/clusters/nowhere/v1/pods", http.StatusNotFound, "is not cached")
	s.expect(t, "/clusters/admin/v1/secrets", http.StatusNotFound, "v1/secrets is not cached")
	s.expect(t, "/clusters/admin/v1/configmaps?namespace=default", http.StatusNotFound, "is not cached", namespace)
	s.expect(t, "/clusters/admin/configmaps", http.StatusBadRequest, "as in v1/pods")
	s.expect(t, "/clusters/admin/v1/configmaps?ns=default", http.StatusBadRequest, "give namespace")
	s.expect(t, "/clusters/admin/v1/configmaps?name=a&name=b", http.StatusBadRequest, "once each")
	s.expect(t, "/clusters/admin/v1/configmaps?labelSelector=(", http.StatusBadRequest, "labelSelector")

	s.expect(t, "/readyz", http.StatusOK)
	s.expect(t, "/livez", http.StatusOK)
	tree := s.expect(t, "/debug/workers?format=json", http.StatusOK, "apps/v1/deployments", "reflector")
	assert.NotContains(t, tree, env.plane.AdminToken)
	s.expect(t, "/metrics", http.StatusOK,
		`clustercache_worker_state{state="running",worker="cache"} 1`,
		`clustercache_cluster_state{cluster="admin",state="running"} 1`,
		`clustercache_cluster_restarts_total{cluster="admin"} 0`,
		`clustercache_resource_restarts_total{cluster="admin",resource="v1/configmaps"} 0`,
		`clustercache_fresh{cluster="admin",resource="v1/configmaps"} 1`,
		`clustercache_fresh{cluster="silent",resource="v1/pods"} 0`,
		`clustercache_objects{cluster="admin",resource="v1/configmaps"} 3`,
		`clustercache_staleness_seconds{cluster="silent",resource="v1/pods"} `,
		`clustercache_lock_violations_total{kind="Deadlock"} 0`,
		`go_goroutines `)
}

func testReload(t *testing.T, env *testEnv) {
	old, next := env.namespace(t, "old"), env.namespace(t, "next")
	const format = `
kubeconfig: kubeconfig
clusters:
- {name: steady, context: admin, namespace: %s, resources: [v1/configmaps]}
- {name: %s, context: guest, namespace: %s, resources: [%s]}`
	env.allow(t, old, "read", configMaps, "list, watch")
	config := env.newConfig(t, format, old, "moved", old, "v1/configmaps")
	s := startInstance(catacombtest.Context(t), t, options{config: config})
	const objects = "/clusters/moved/v1/configmaps"
	since := func(cluster string) string {
		return decode[cache.ClusterStatus](t, s.expect(t, "/clusters/"+cluster, http.StatusOK)).Since.String()
	}
	s.await(t, objects, http.StatusOK, `"fresh":true`, `"name":"old"`)
	steady, moved := since("steady"), since("moved")

	// A bad config changes nothing, not even by its good parts.
	rewrite(t, config, format, next, "moved", next, "v1/configmaps, v1/secrets")
	s.await(t, "/clusters", http.StatusOK, "refuses Secrets")
	s.expect(t, "/metrics", http.StatusOK, "clustercache_config_refused 1")
	s.expect(t, objects, http.StatusOK, `"fresh":true`, `"name":"old"`)
	assert.Equal(t, moved, since("moved"))

	// The guest cannot read the next namespace, so nothing overwrites the old data.
	rewrite(t, config, format, old, "moved", next, "v1/configmaps")
	s.await(t, objects, http.StatusServiceUnavailable, "forbidden")
	s.await(t, "/metrics", http.StatusOK, "clustercache_config_refused 0")

	// A change to the kubeconfig is a change too.
	contexts := map[string]kube.Endpoint{"admin": env.admin, "guest": env.admin}
	require.NoError(t, kube.WriteKubeconfig(filepath.Join(filepath.Dir(config), "kubeconfig"), contexts))
	s.await(t, objects, http.StatusOK, `"fresh":true`, `"name":"next"`)

	rewrite(t, config, format, old, "renamed", next, "v1/configmaps")
	s.await(t, objects, http.StatusNotFound)
	assert.NotContains(t, s.expect(t, "/metrics", http.StatusOK), `cluster="moved"`)
	assert.Equal(t, steady, since("steady"))
}

func testNotServed(t *testing.T, env *testEnv) {
	config := env.newConfig(t, `
kubeconfig: kubeconfig
clusters: [{name: admin, resources: [v1/namespaces, v1/pod, v1/bindings, apps/v1/gadgets, example.com/v1/widgets]}]`)
	p := startProgram(t, nil, "-config", config)
	s := instance(awaitLog(t, p, `listening .*url=(\S+)`)[1])

	const widgets = "/clusters/admin/example.com/v1/widgets"
	s.await(t, widgets, http.StatusServiceUnavailable, "not served: the server has no API example.com/v1")
	s.await(t, "/clusters/admin", http.StatusOK,
		"v1/pod: not served: write v1/pods",
		"v1/bindings: not served: bindings cannot be watched",
		"apps/v1/gadgets: not served: API apps/v1 has no gadgets")
	s.await(t, "/clusters/admin/v1/namespaces", http.StatusOK, `"fresh":true`)
	assert.Regexp(t, `example.com/v1/widgets.*not served`, s.expect(t, "/debug/workers?format=text", http.StatusOK))
	awaitLog(t, p, `example.com/v1/widgets.*not served`)

	definitions := kube.Resource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
	env.create(t, definitions, "", `
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: widgets, kind: Widget}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]`)
	s.await(t, widgets, http.StatusOK, `"fresh":true`)

	env.delete(t, definitions, "", "widgets.example.com")
	s.await(t, widgets, http.StatusOK, `"fresh":false`, "not served")
}

func testDemo(t *testing.T, _ *testEnv) {
	programs, err := controlplane.Find()
	require.NoError(t, err)
	scratch := t.TempDir()
	p := startProgram(t, []string{
		"TEST_ASSET_ETCD=" + programs.Etcd,
		"TEST_ASSET_KUBE_APISERVER=" + programs.APIServer,
		"TMPDIR=" + scratch,
	})
	awaitLog(t, p, `(?s)"fresh":true.*widgets.*not served.*Killing`)
	awaitLog(t, p, `(?s)Killing.*"fresh":false.*"name":"kube-system".*"fresh":true.*Still serving`)

	require.NoError(t, p.Signal(syscall.SIGINT))
	require.NoError(t, catacombtest.Died(t, p))
	left, err := os.ReadDir(scratch)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestTheProgramSaysWhyItCannotStart(t *testing.T) {
	bad := filepath.Join(t.TempDir(), "bad.yaml")
	rewrite(t, bad, "clusters: [{name: a, resources: [v1/secrets]}]")
	for want, args := range map[string][]string{
		"install-control-plane.sh": nil,
		"refuses Secrets":          {"-config", bad},
		"no such file":             {"-config", bad + ".missing"},
		"unexpected argument":      {bad},
	} {
		p := startProgram(t, nil, args...)
		assert.ErrorContains(t, catacombtest.Died(t, p), want)
		assert.NotContains(t, p.Log(), "clustercache: clustercache:")
	}
}

// writeSilentKubeconfig writes the file "silent", whose context of that name leads
// to a listener that never accepts.
func writeSilentKubeconfig(t *testing.T, dir string) {
	_, url := listen(t)
	contexts := map[string]kube.Endpoint{"silent": {Cluster: clientcmdapi.Cluster{Server: string(url)}}}
	require.NoError(t, kube.WriteKubeconfig(filepath.Join(dir, "silent"), contexts))
}

func unreachableConfig(t *testing.T) options {
	config := filepath.Join(t.TempDir(), "config.yaml")
	writeSilentKubeconfig(t, filepath.Dir(config))
	rewrite(t, config, "{kubeconfig: silent, clusters: [{name: silent, resources: [v1/pods]}]}")
	return options{config: config}
}

func startUnreachableInstance(t *testing.T) instance {
	return startInstance(catacombtest.Context(t), t, unreachableConfig(t))
}

func TestThePagesAndProbesStayUpThroughAStuckShutdown(t *testing.T) {
	listener, s := listen(t)
	a, err := startApp(catacombtest.Context(t), listener, unreachableConfig(t))
	require.NoError(t, err)
	catacombtest.Own(t, a)
	s.await(t, "/clusters", http.StatusOK)

	stuck, unstick := context.WithCancel(t.Context())
	defer unstick()
	stopping := make(chan struct{})
	require.NoError(t, a.engine.Install(dependency.Manifold[struct{}]{
		Key:    "stubborn",
		Inputs: []dependency.Input{cacheKey},
		Start: func(_ context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (struct{}, error) {
			return struct{}{}, c.Defer("flush", func(context.Context) error { close(stopping); <-stuck.Done(); return nil })
		},
	}))
	require.NoError(t, a.engine.Ready(t.Context()))
	a.Kill()
	<-stopping

	for range 20 { // a server that was told to stop would be gone long before the last
		assert.Regexp(t, `stubborn.*stopping`, s.expect(t, "/debug/workers?format=text", http.StatusOK))
		s.expect(t, "/livez", http.StatusOK)
		s.expect(t, "/readyz", http.StatusServiceUnavailable)
		s.expect(t, "/metrics", http.StatusOK, `clustercache_worker_state{state="stopping",worker="stubborn"} 1`)
	}
	unstick()
	require.NoError(t, catacombtest.Died(t, a))
	_, _, err = get(t.Context(), string(s)+"/livez")
	assert.ErrorIs(t, err, syscall.ECONNREFUSED)
}

func TestWithNothingFreshItIsLiveButNotReady(t *testing.T) {
	s := startUnreachableInstance(t)
	s.await(t, "/readyz", http.StatusServiceUnavailable, "no resource is fresh")
	s.expect(t, "/livez", http.StatusOK)
}

func TestALockViolationIsCounted(t *testing.T) {
	violations := lockordertest.Record(t)
	var mu lockorder.Mutex
	mu.Lock()
	lockorder.AssertNoneHeld("call back")
	mu.Unlock()
	if len(violations()) == 0 {
		t.Skip("built with lockorder_off")
	}
	startUnreachableInstance(t).expect(t, "/metrics", http.StatusOK, `clustercache_lock_violations_total{kind="Held"} 1`)
}
