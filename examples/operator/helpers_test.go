//go:build unix

package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/examples/operator/internal/api"
	"github.com/sexton/sexton/examples/operator/internal/local"
	"github.com/sexton/sexton/examples/operator/internal/localec2"
	"github.com/sexton/sexton/internal/controlplane"
)

const (
	// asOperator, in the environment, makes the test binary run main.
	asOperator = "OPERATOR_TEST_AS_MAIN"

	lag        = time.Second
	testSettle = 3 * time.Second
)

func TestMain(m *testing.M) {
	if os.Getenv(asOperator) != "" {
		main()
		return
	}
	ctrl.SetLogger(logr.Discard())
	goleak.VerifyTestMain(m)
}

// A fixture is a cluster of its own, with real processes of the operator.
type fixture struct {
	*testing.T
	*local.Cluster
	ctx      context.Context
	replicas []*local.Replica

	// badLines are words that no replica may log.
	badLines []string
}

func newFixture(t *testing.T) *fixture {
	if err := local.Installed(); err != nil {
		controlplane.Missing(t, err)
	}
	t.Parallel()
	cluster, err := local.Start(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, cluster.Close()) })
	cluster.EC2.SetFaults(localec2.Faults{Lag: lag})
	return &fixture{T: t, Cluster: cluster, ctx: t.Context(), badLines: []string{"DATA RACE", "panic", "is forbidden"}}
}

// startReplicas starts n. The flags override those for a test of a few Machines.
func (f *fixture) startReplicas(n int, flags ...string) {
	self, err := os.Executable()
	require.NoError(f, err)
	for range n {
		r, err := f.StartReplica(f.ctx, fmt.Sprint("replica-", len(f.replicas)), local.Command{
			Path: self,
			Args: append([]string{"-settle", testSettle.String(), "-poll=3s", "-timeout=20s"}, flags...),
			Env:  []string{asOperator + "=1"},
		})
		require.NoError(f, err)
		f.replicas = append(f.replicas, r)
		f.Cleanup(func() {
			assert.NoError(f, catacomb.Stop(context.Background(), r))
			log := r.Log()
			for _, bad := range f.badLines {
				if i := strings.Index(log, bad); i >= 0 {
					f.Errorf("%s logged %q:\n%s", r.Name, bad, log[max(0, i-500):min(len(log), i+5000)])
				}
			}
			if f.Failed() {
				f.Logf("the log of %s ends:\n%s", r.Name, log[max(0, len(log)-8000):])
			}
		})
	}
}

// patience is all the time that go test allows, but for enough to print the logs. No
// shorter limit holds on a machine that is busy with much else.
func (f *fixture) patience() time.Duration {
	if deadline, ok := f.Deadline(); ok {
		return time.Until(deadline) - 30*time.Second
	}
	return time.Hour
}

// eventually polls, since real servers cannot live in a synctest bubble.
func (f *fixture) eventually(check func(*assert.CollectT)) {
	f.Helper()
	require.EventuallyWithT(f, check, f.patience(), 500*time.Millisecond)
}

func (f *fixture) leader() (leader *local.Replica) {
	f.Helper()
	f.eventually(func(t *assert.CollectT) {
		for _, leader = range f.replicas {
			if leader.Leads(f.ctx) {
				return
			}
		}
		t.Errorf("no replica leads")
	})
	return leader
}

// create makes Machines called prefix-0 and so on.
func (f *fixture) create(prefix string, n int, changes ...func(*api.Spec)) {
	for i := range n {
		m := f.Machine(fmt.Sprint(prefix, "-", i))
		for _, change := range changes {
			change(&m.Spec)
		}
		require.NoError(f, f.Admin.Create(f.ctx, m))
	}
}

func (f *fixture) delete(name string) { require.NoError(f, f.Admin.Delete(f.ctx, f.Machine(name))) }

func (f *fixture) deleteAll() {
	require.NoError(f, f.Admin.DeleteAllOf(f.ctx, new(api.Machine), client.InNamespace("default")))
}

func (f *fixture) patch(name, patch string) error {
	return f.Admin.Patch(f.ctx, f.Machine(name), client.RawPatch(types.MergePatchType, []byte(patch)))
}

func (f *fixture) status(t require.TestingT, name string) api.Status {
	m := f.Machine(name)
	require.NoError(t, f.Admin.Get(f.ctx, client.ObjectKeyFromObject(m), m))
	return m.Status
}

// awaitStatus waits until a Machine is in a phase, and waits for something with these words.
func (f *fixture) awaitStatus(name string, phase api.Phase, words string) (status api.Status) {
	f.Helper()
	f.eventually(func(t *assert.CollectT) {
		status = f.status(t, name)
		assert.Equal(t, phase, status.Phase)
		assert.Contains(t, status.WaitingFor, words)
	})
	return status
}

// awaitReady waits until there are n Machines, all ready, and returns what they say they have.
func (f *fixture) awaitReady(n int) (claimed localec2.Inventory) {
	f.Helper()
	f.eventually(func(t *assert.CollectT) {
		machines, err := f.Machines(f.ctx)
		require.NoError(t, err)
		claimed = localec2.Inventory{}
		for _, m := range machines {
			require.Equal(t, api.Ready, m.Status.Phase, "%s: %s", m.Name, m.Status.WaitingFor)
			claimed.Interfaces = append(claimed.Interfaces, m.Status.InterfaceID)
			claimed.Instances = append(claimed.Instances, m.Status.InstanceID)
		}
		require.Equal(t, n, len(machines))
	})
	return claimed
}

func (f *fixture) inventory(t require.TestingT) localec2.Inventory {
	inv, err := f.EC2.Inventory(f.ctx)
	require.NoError(t, err)
	return inv
}

// expectExactly waits for n ready Machines. From that moment, EC2 must have their
// resources and no others, and must have terminated this many instances.
func (f *fixture) expectExactly(n, terminated int) {
	f.Helper()
	claimed := f.awaitReady(n)
	inv := f.inventory(f)
	require.ElementsMatch(f, claimed.Interfaces, inv.Interfaces)
	require.ElementsMatch(f, claimed.Instances, inv.Instances)
	require.Len(f, inv.Terminated, terminated)
}

// awaitAudits waits until the instances have been listed n more times.
func (f *fixture) awaitAudits(n int) {
	f.Helper()
	before := f.EC2.Calls()["DescribeInstances"]
	f.eventually(func(t *assert.CollectT) { assert.GreaterOrEqual(t, f.EC2.Calls()["DescribeInstances"], before+n) })
}

func oneIn(n int) func(localec2.Call) bool {
	return func(localec2.Call) bool { return rand.N(n) == 0 }
}
