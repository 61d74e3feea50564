//go:build unix

package kubelease_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"os"
	"regexp"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/sexton/sexton/catacomb/catacombtest"
	"github.com/sexton/sexton/dependency/kubelease"
	"github.com/sexton/sexton/internal/controlplane"
)

// realDuration leaves a busy machine four seconds for each renewal.
const realDuration = 6 * time.Second

// A realLease is a Lease on a real API server. Its replicas have only the rights that doc.go asks for.
type realLease struct {
	plane     *controlplane.Plane
	namespace string
}

func newRealLease(t *testing.T, plane *controlplane.Plane) realLease {
	doc, err := os.ReadFile("doc.go")
	require.NoError(t, err)
	namespace, err := plane.Server.NewNamespace(t.Context(), "  "+regexp.MustCompile(`\[\{apiGroups.*`).FindString(string(doc)))
	require.NoError(t, err)
	return realLease{plane, namespace}
}

func (l realLease) client(token string) coordinationv1.LeasesGetter {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(l.plane.CA)
	// An idle connection would count as a leak.
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}
	return coordinationv1.NewForConfigOrDie(&rest.Config{Host: l.plane.Server.URL, BearerToken: token, Transport: transport})
}

func (l realLease) start(t *testing.T, identity string) *replica {
	cfg := kubelease.Config{Client: l.client(l.plane.UserToken), Namespace: l.namespace, Name: "test", Identity: identity, Duration: realDuration}
	return new(replica).install(t, cfg)
}

func (l realLease) holder(t *testing.T) string {
	lease, err := l.client(l.plane.AdminToken).Leases(l.namespace).Get(t.Context(), "test", metav1.GetOptions{})
	require.NoError(t, err)
	return *lease.Spec.HolderIdentity
}

// eventually polls, since a real server cannot live in a synctest bubble.
func eventually(t *testing.T, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, time.Minute, 20*time.Millisecond)
}

func (r *replica) awaitWorking(t *testing.T) {
	t.Helper()
	eventually(t, func(t *assert.CollectT) { assert.True(t, r.working.Load(), r.engine.Report().String()) })
}

func (r *replica) awaitReport(t *testing.T, want string) {
	t.Helper()
	eventually(t, func(t *assert.CollectT) { assert.Contains(t, r.engine.Report().String(), want) })
}

func (r *replica) awaitLoss(t *testing.T) {
	t.Helper()
	eventually(t, func(t *assert.CollectT) { assert.ErrorIs(t, r.engine.Status()["lease"].LastError, kubelease.ErrLost) })
	assert.False(t, r.working.Load())
}

// TestOnARealServer has the others as subtests, so that they share a control plane.
func TestOnARealServer(t *testing.T) {
	plane := controlplane.ForTest(t)
	for _, test := range []struct {
		name string
		run  func(*testing.T, realLease)
	}{
		{"AStandbyTakesOverAReleasedLease", testHandover},
		{"AnotherHolderEndsTheLeadAndKeepsTheLease", testTaken},
		{"ALeaderWithoutItsRoleStopsAndSaysWhy", testForbidden},
		{"ItTakesTurnsWithClientGosElector", testMixed},
		{"ALeaderStopsForAFrozenServerAndLeadsAgain", testFrozen},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, newRealLease(t, plane)) })
	}
}

func testHandover(t *testing.T, l realLease) {
	a := l.start(t, "a")
	a.awaitWorking(t)
	b := l.start(t, "b")
	b.awaitReport(t, "held by a")
	assert.False(t, b.working.Load())

	a.engine.Kill()
	require.NoError(t, catacombtest.Died(t, a.engine))
	assert.NotEqual(t, "a", l.holder(t))
	b.awaitWorking(t)
	assert.Equal(t, "b", l.holder(t))
}

func testTaken(t *testing.T, l realLease) {
	a := l.start(t, "a")
	a.awaitWorking(t)
	patch := []byte(`{"spec": {"holderIdentity": "other", "leaseDurationSeconds": 600}}`)
	_, err := l.client(l.plane.AdminToken).Leases(l.namespace).Patch(t.Context(), "test", types.MergePatchType, patch, metav1.PatchOptions{})
	require.NoError(t, err)
	a.awaitLoss(t)
	a.awaitReport(t, "held by other")
	assert.Equal(t, "other", l.holder(t))
}

func testForbidden(t *testing.T, l realLease) {
	a := l.start(t, "a")
	a.awaitWorking(t)
	_, err := l.plane.Server.Do(t.Context(), http.MethodDelete, "/apis/rbac.authorization.k8s.io/v1/namespaces/"+l.namespace+"/roles/user", "")
	require.NoError(t, err)
	a.awaitLoss(t)
	a.awaitReport(t, "forbidden")
}

func testMixed(t *testing.T, l realLease) {
	a := l.start(t, "a")
	a.awaitWorking(t)
	seen := make(chan string, 10)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			Client:     l.client(l.plane.UserToken),
			LeaseMeta:  metav1.ObjectMeta{Namespace: l.namespace, Name: "test"},
			LockConfig: resourcelock.ResourceLockConfig{Identity: "plain"},
		},
		LeaseDuration:   realDuration,
		RenewDeadline:   realDuration * 2 / 3,
		RetryPeriod:     realDuration / 8,
		ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(context.Context) {},
			OnStoppedLeading: func() {},
			OnNewLeader:      func(identity string) { seen <- identity },
		},
	})
	require.NoError(t, err)
	ctx, stop := context.WithCancel(logr.NewContext(t.Context(), logr.Discard()))
	var wg sync.WaitGroup
	defer wg.Wait()
	defer stop()
	wg.Go(func() { elector.Run(ctx) })

	require.Equal(t, "a", <-seen)
	a.engine.Kill()
	require.Equal(t, "plain", <-seen)
	b := l.start(t, "b")
	b.awaitReport(t, "held by plain")
	stop()
	b.awaitWorking(t)
}

func testFrozen(t *testing.T, l realLease) {
	a := l.start(t, "a")
	a.awaitWorking(t)
	require.NoError(t, l.plane.Server.Signal(syscall.SIGSTOP))
	a.awaitLoss(t)
	require.NoError(t, l.plane.Server.Signal(syscall.SIGCONT))
	a.awaitWorking(t)
}
