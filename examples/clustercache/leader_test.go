//go:build unix

package main

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/catacombtest"
	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/examples/clustercache/internal/config"
	"github.com/sexton/sexton/examples/clustercache/internal/kube"
)

// leaseDuration leaves a busy machine four seconds for each renewal.
const leaseDuration = 6 * time.Second

func (env *testEnv) holder(t require.TestingT, namespace, name string) string {
	record, err := env.api(leases, namespace).Get(env.ctx, name, metav1.GetOptions{})
	require.NoError(t, err)
	holder, _, err := unstructured.NestedString(record.Object, "spec", "holderIdentity")
	require.NoError(t, err)
	return holder
}

const electedConfig = `
kubeconfig: kubeconfig
clusters: [{name: admin, namespace: %s, resources: [v1/configmaps]}]
lease: {cluster: admin, namespace: %[1]s, name: %s, duration: %v}`

// The replicas are real processes, so that one can be killed without warning.
func testFailover(t *testing.T, env *testEnv) {
	ctx := catacombtest.Context(t)
	namespace := env.namespace(t, "a")
	config := env.newConfig(t, electedConfig, namespace, "test", leaseDuration)
	const objects = "/clusters/admin/v1/configmaps"

	first, firstSite := startReplica(t, config)
	firstSite.await(t, objects, http.StatusOK, `"fresh":true`)
	firstID := env.holder(t, namespace, "test")

	second, secondSite := startReplica(t, config)
	secondSite.await(t, "/debug/workers?format=text", http.StatusOK, "held by "+firstID)
	secondSite.expect(t, objects, http.StatusServiceUnavailable, "held by "+firstID)
	secondSite.expect(t, "/readyz", http.StatusServiceUnavailable, "held by "+firstID)
	secondSite.expect(t, "/livez", http.StatusOK)
	secondSite.expect(t, "/metrics", http.StatusOK, `clustercache_worker_state{state="waiting",worker="cache"} 1`)

	require.NoError(t, catacomb.Stop(ctx, first))
	killed := time.Now()
	assert.Equal(t, firstID, env.holder(t, namespace, "test"), "a killed leader releases nothing")
	secondSite.await(t, objects, http.StatusOK, `"fresh":true`, `"name":"a"`)
	secondSite.expect(t, "/readyz", http.StatusOK)
	assert.Greater(t, time.Since(killed), leaseDuration/3, "the standby waits for the lease to run out")
	assert.NotContains(t, []string{"", firstID}, env.holder(t, namespace, "test"))
	secondSite.expect(t, "/metrics", http.StatusOK, `clustercache_lock_violations_total{kind="Inversion"} 0`)

	require.NoError(t, second.Signal(syscall.SIGTERM))
	require.NoError(t, catacombtest.Died(t, second))
	assert.Empty(t, env.holder(t, namespace, "test"), "a leader that is asked to stop releases the lease")
}

// A leader is an engine whose work, behind the lease, is slow to stop.
type leader struct {
	engine   *dependency.Engine
	stopping chan struct{} // closed when the work is first told to stop
	finish   chan struct{} // close it to let the work stop
}

func startLeader(ctx context.Context, t *testing.T, spec config.Lease) leader {
	engine, err := dependency.NewEngine(ctx, dependency.Config{Backoff: quickBackoff})
	require.NoError(t, err)
	catacombtest.Own(t, engine)
	l := leader{engine, make(chan struct{}), make(chan struct{})}
	told := sync.OnceFunc(func() { close(l.stopping) })
	require.NoError(t, engine.Install(dependency.Manifold[struct{}]{
		Key: leaseKey,
		Start: func(ctx context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (struct{}, error) {
			return struct{}{}, acquire(ctx, c, spec, "me")
		},
	}, dependency.Manifold[struct{}]{
		Key:    "work",
		Inputs: []dependency.Input{leaseKey},
		Start: func(_ context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (struct{}, error) {
			return struct{}{}, c.Keep("work", func(ctx context.Context) error {
				<-ctx.Done()
				told()
				select {
				case <-l.finish:
				case <-t.Context().Done():
				}
				return nil
			})
		},
	}))
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	require.NoError(t, engine.Ready(ctx))
	return l
}

func (l leader) awaitStopping(t *testing.T) {
	t.Helper()
	select {
	case <-l.stopping:
	case <-time.After(time.Minute):
		require.Fail(t, "the work was not told to stop", l.engine.Report().String())
	}
}

func testLeaseOrder(t *testing.T, env *testEnv) {
	start := func(t *testing.T) (leader, string) {
		namespace := env.namespace(t)
		env.allow(t, namespace, "lead", leases, "get, create, update")
		spec := config.Lease{Endpoint: env.guest, Namespace: namespace, Name: "test", Duration: leaseDuration}
		return startLeader(catacombtest.Context(t), t, spec), namespace
	}
	// staysWith checks the holder over more than one renewal period.
	staysWith := func(t *testing.T, namespace, holder string) {
		for until := time.Now().Add(leaseDuration / 6); time.Now().Before(until); time.Sleep(50 * time.Millisecond) {
			require.Equal(t, holder, env.holder(t, namespace, "test"))
		}
	}
	releasedLast := func(t *testing.T, l leader, namespace string) {
		staysWith(t, namespace, "me")
		l.engine.Kill()
		close(l.finish)
		require.NoError(t, catacombtest.Died(t, l.engine))
		assert.Empty(t, env.holder(t, namespace, "test"))
	}

	t.Run("AtShutdown", func(t *testing.T) {
		l, namespace := start(t)
		l.engine.Kill()
		l.awaitStopping(t)
		releasedLast(t, l, namespace)
	})
	t.Run("WhenRenewalFails", func(t *testing.T) {
		l, namespace := start(t)
		env.delete(t, roles, namespace, "lead")
		l.awaitStopping(t)
		env.allow(t, namespace, "again", leases, "get, update") // an early release would now succeed
		releasedLast(t, l, namespace)
	})
	t.Run("WhenACredentialPluginHangs", func(t *testing.T) {
		// Its token has always expired, so client-go runs it for every request.
		const plugin = `while [ -e "$0" ]; do sleep 0.1; done
echo '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential",
	"status": {"token": "'"$TOKEN"'", "expirationTimestamp": "2000-01-01T00:00:00Z"}}'`
		hang, namespace := filepath.Join(t.TempDir(), "hang"), env.namespace(t)
		endpoint := kube.Endpoint{Cluster: env.admin.Cluster, User: clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
			APIVersion:      "client.authentication.k8s.io/v1",
			InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
			Command:         "sh",
			Args:            []string{"-c", plugin, hang},
			Env:             []clientcmdapi.ExecEnvVar{{Name: "TOKEN", Value: env.plane.AdminToken}},
		}}}
		l := startLeader(catacombtest.Context(t), t, config.Lease{Endpoint: endpoint, Namespace: namespace, Name: "test", Duration: leaseDuration})
		require.NoError(t, os.WriteFile(hang, nil, 0o600))
		defer os.Remove(hang)
		l.awaitStopping(t)
		require.NoError(t, os.Remove(hang))
		releasedLast(t, l, namespace)
	})
}

func testLeaseReload(t *testing.T, env *testEnv) {
	namespace := env.namespace(t)
	config := env.newConfig(t, electedConfig, namespace, "old", leaseDuration)
	instance := startInstance(catacombtest.Context(t), t, options{config: config, leaderElect: true})
	instance.await(t, "/readyz", http.StatusOK)
	identity := env.holder(t, namespace, "old")

	rewrite(t, config, "{kubeconfig: kubeconfig, clusters: [{name: admin, resources: [v1/pods]}]}")
	instance.await(t, "/clusters", http.StatusOK, "-leader-elect needs a lease")

	rewrite(t, config, electedConfig, namespace, "new", leaseDuration)
	eventually(t, func(t *assert.CollectT) { assert.Equal(t, identity, env.holder(t, namespace, "new")) })
	assert.Empty(t, env.holder(t, namespace, "old"))
	instance.await(t, "/metrics", http.StatusOK,
		`clustercache_worker_restarts_total{worker="lease"} 1`,
		`clustercache_worker_restarts_total{worker="cache"} 1`)
}
