//go:build unix

package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/sexton/sexton/catacomb/catacombtest"
	"github.com/sexton/sexton/examples/clustercache/internal/cache"
	"github.com/sexton/sexton/examples/clustercache/internal/kube"
	"github.com/sexton/sexton/internal/controlplane"
	"github.com/sexton/sexton/retry"
)

var (
	configMaps      = kube.Resource{Version: "v1", Resource: "configmaps"}
	namespaces      = kube.Resource{Version: "v1", Resource: "namespaces"}
	serviceAccounts = kube.Resource{Version: "v1", Resource: "serviceaccounts"}
	leases          = kube.Resource{Group: "coordination.k8s.io", Version: "v1", Resource: "leases"}
	roles           = kube.Resource{Group: "rbac.authorization.k8s.io", Version: "v1", Resource: "roles"}
	roleBindings    = kube.Resource{Group: "rbac.authorization.k8s.io", Version: "v1", Resource: "rolebindings"}
)

// quickBackoff is a backoff that fits many restarts into a test.
var quickBackoff = retry.Backoff{Initial: 10 * time.Millisecond, Max: 160 * time.Millisecond, Jitter: retry.NoJitter}

// A testEnv is a control plane with one API server that no test disturbs. Tests
// share it by keeping to their own namespaces.
type testEnv struct {
	ctx          context.Context
	plane        *controlplane.Plane
	admin, guest kube.Endpoint
	client       *kube.Client
}

func newTestEnv(t testing.TB) *testEnv {
	t.Helper()
	env := &testEnv{plane: controlplane.ForTest(t), ctx: catacombtest.Context(t)}
	env.admin, env.guest = env.endpoint(env.plane.Server, env.plane.AdminToken), env.endpoint(env.plane.Server, env.plane.UserToken)
	env.client = connect(t, env.admin)
	return env
}

func (env *testEnv) endpoint(server *controlplane.APIServer, token string) kube.Endpoint {
	return kube.Endpoint{
		Cluster: clientcmdapi.Cluster{Server: server.URL, CertificateAuthorityData: env.plane.CA},
		User:    clientcmdapi.AuthInfo{Token: token},
	}
}

func connect(t testing.TB, e kube.Endpoint) *kube.Client {
	t.Helper()
	_, owner := catacombtest.Owner(t)
	client, err := kube.Connect(owner, e)
	require.NoError(t, err)
	return client
}

func (env *testEnv) api(r kube.Resource, namespace string) dynamic.ResourceInterface {
	return env.client.Resource(r.GVR()).Namespace(namespace)
}

// create makes an object from YAML, whose kind the server infers.
func (env *testEnv) create(t testing.TB, r kube.Resource, namespace, format string, args ...any) {
	t.Helper()
	var fields map[string]any
	require.NoError(t, yaml.Unmarshal(fmt.Appendf(nil, format, args...), &fields))
	_, err := env.api(r, namespace).Create(env.ctx, &unstructured.Unstructured{Object: fields}, metav1.CreateOptions{})
	require.NoError(t, err)
}

func (env *testEnv) delete(t testing.TB, r kube.Resource, namespace, name string) {
	t.Helper()
	require.NoError(t, env.api(r, namespace).Delete(env.ctx, name, metav1.DeleteOptions{}))
}

// namespace makes a new one, which holds ConfigMaps with these names.
func (env *testEnv) namespace(t testing.TB, names ...string) string {
	t.Helper()
	namespace := "test-" + strings.ToLower(rand.Text()[:8])
	env.create(t, namespaces, "", "metadata: {name: %s}", namespace)
	for _, name := range names {
		env.create(t, configMaps, namespace, "metadata: {name: %s}", name)
	}
	return namespace
}

// allow lets the guest use verbs on a resource, until the role named is deleted.
func (env *testEnv) allow(t testing.TB, namespace, role string, r kube.Resource, verbs string) {
	t.Helper()
	env.create(t, roles, namespace, "{metadata: {name: %s}, rules: [{apiGroups: [%q], resources: [%s], verbs: [%s]}]}",
		role, r.Group, r.Resource, verbs)
	env.create(t, roleBindings, namespace, "{metadata: {name: %s}, roleRef: {kind: Role, name: %[1]s}, subjects: [{kind: User, name: guest}]}", role)
}

// watches is the server's own count of its open watches on a resource, in single
// namespaces. That leaves out those of the server's own informers.
func (env *testEnv) watches(t require.TestingT, r kube.Resource) (n int) {
	metrics, err := env.client.Get(env.ctx, "/metrics")
	require.NoError(t, err)
	series := regexp.MustCompile(`apiserver_longrunning_requests\{.*resource="` + r.Resource + `",scope="namespace".*verb="WATCH".*\} (\d+)`)
	for _, match := range series.FindAllSubmatch(metrics, -1) {
		count, err := strconv.Atoi(string(match[1]))
		require.NoError(t, err)
		n += count
	}
	return n
}

func newCache(ctx context.Context, t testing.TB, specs map[string]cache.Spec) *cache.Cache {
	t.Helper()
	c, err := cache.New(ctx, quickBackoff)
	require.NoError(t, err)
	catacombtest.Own(t, c)
	require.NoError(t, c.Apply(specs))
	return c
}

func spec(e kube.Endpoint, namespace string, resources ...kube.Resource) cache.Spec {
	return cache.Spec{Endpoint: e, Namespace: namespace, Resources: resources}
}

func read(t require.TestingT, c *cache.Cache, cluster string, r kube.Resource) cache.Snapshot {
	snapshot, err := c.Read(cluster, r, cache.Filter{})
	require.NoError(t, err)
	return snapshot
}

func statusOf(t require.TestingT, c *cache.Cache, cluster string) cache.ClusterStatus {
	for _, status := range c.Status() {
		if status.Name == cluster {
			return status
		}
	}
	require.Fail(t, "no status for cluster "+cluster)
	return cache.ClusterStatus{}
}

func names(s cache.Snapshot) (all []string) {
	for _, item := range s.Items {
		all = append(all, item.GetName())
	}
	return all
}

// awaitFresh waits until a cluster's ConfigMaps are fresh, and exactly these.
func awaitFresh(t testing.TB, c *cache.Cache, cluster string, want ...string) {
	t.Helper()
	eventually(t, func(t *assert.CollectT) {
		snapshot := read(t, c, cluster, configMaps)
		assert.True(t, snapshot.Fresh, snapshot.Reason)
		assert.Equal(t, want, names(snapshot))
	})
}

// eventually polls, since real servers cannot live in a synctest bubble.
func eventually(t testing.TB, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, time.Minute, 50*time.Millisecond)
}
