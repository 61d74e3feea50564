//go:build unix

package main

import (
	"bytes"
	"cmp"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/sexton/sexton/examples/operator/internal/api"
	"github.com/sexton/sexton/examples/operator/internal/cloud"
	"github.com/sexton/sexton/examples/operator/internal/local"
	"github.com/sexton/sexton/examples/operator/internal/localec2"
)

// These share a cluster, which each leaves empty, to save starting one for each.
func TestOperator(t *testing.T) {
	shared := newFixture(t)
	t.Run("a status is not written to a later Machine of that name", func(t *testing.T) {
		f := *shared
		f.T = t
		staleStatus(&f)
		f.deleteAll()
	})
	shared.startReplicas(1)
	for _, test := range []struct {
		name string
		run  func(f *fixture, terminated int)
	}{
		{"a terminated instance is replaced once", terminatedInstance},
		{"an instance that cannot be asked about holds up no other", unconfirmedInstance},
		{"an instance that is only unlisted is kept", unlistedInstance},
		{"a launch whose token is spent gets a new one", spentToken},
		{"a Machine whose finalizer was stripped is cleaned up", strippedFinalizer},
		{"a bad spec fails alone, and can be deleted", badSpec},
		{"a throttled Machine delays no other", throttledMachines},
		{"the calls are bounded while EC2 throttles them all", throttledAccount},
		{"SIGTERM ends it cleanly, and deletes nothing", sigterm},
	} {
		ok := t.Run(test.name, func(t *testing.T) {
			f := *shared
			f.T = t
			test.run(&f, len(f.inventory(t).Terminated))
			f.EC2.SetFaults(localec2.Faults{Lag: lag})
			f.deleteAll()
			f.awaitReady(0)
			inv := f.inventory(t)
			require.Empty(t, append(inv.Interfaces, inv.Instances...))
		})
		if !ok {
			return
		}
	}
}

func terminatedInstance(f *fixture, terminated int) {
	f.create("m", 2)
	f.expectExactly(2, terminated)
	old, other := f.status(f, "m-0"), f.status(f, "m-1")

	require.NoError(f, f.EC2.Terminate(f.ctx, old.InstanceID))
	replaced := f.awaitReplaced("m-0", old)
	assert.Equal(f, old.InterfaceID, replaced.InterfaceID)

	time.Sleep(testSettle) // which a second replacement would wait for
	f.awaitAudits(2)
	f.expectExactly(2, terminated+1)
	assert.Equal(f, replaced, f.status(f, "m-0"))
	assert.Equal(f, other, f.status(f, "m-1"))
}

func unconfirmedInstance(f *fixture, terminated int) {
	f.create("m", 2)
	f.expectExactly(2, terminated)
	machines, err := f.Machines(f.ctx)
	require.NoError(f, err)
	slices.SortFunc(machines, func(a, b api.Machine) int { return cmp.Compare(a.UID, b.UID) }) // as Missing does
	first, second := machines[0], machines[1]

	f.EC2.SetFaults(localec2.Faults{Throttle: func(call localec2.Call) bool { return call.Get("InstanceId.1") == first.Status.InstanceID }})
	for _, m := range machines {
		require.NoError(f, f.EC2.Terminate(f.ctx, m.Status.InstanceID))
	}
	f.awaitReplaced(second.Name, second.Status)
	assert.Equal(f, first.Status, f.status(f, first.Name))

	f.EC2.SetFaults(localec2.Faults{})
	f.awaitReplaced(first.Name, first.Status)
	f.expectExactly(2, terminated+2)
}

// awaitReplaced waits until a Machine has another instance than it had.
func (f *fixture) awaitReplaced(name string, old api.Status) api.Status {
	f.Helper()
	f.eventually(func(t *assert.CollectT) {
		assert.NotContains(t, []string{"", old.InstanceID}, f.status(t, name).InstanceID)
	})
	return f.awaitStatus(name, api.Ready, "")
}

func unlistedInstance(f *fixture, terminated int) {
	f.create("m", 1)
	before := f.awaitStatus("m-0", api.Ready, "")
	f.EC2.SetFaults(localec2.Faults{Unlisted: before.InstanceID})
	f.awaitServed(func(r *local.Replica) string { return r.MetricsURL + "/metrics" }, "\nsexton_ledger_missing 1\n")
	f.awaitServed(func(r *local.Replica) string { return r.PageURL + "/?format=text" }, before.InstanceID)
	f.awaitAudits(6)
	f.expectExactly(1, terminated)
	assert.Equal(f, before, f.status(f, "m-0"))
}

// awaitServed waits until a URL of the leader's has some text.
func (f *fixture) awaitServed(url func(*local.Replica) string, text string) {
	f.Helper()
	f.eventually(func(t *assert.CollectT) {
		body, err := local.Get(f.ctx, url(f.replicas[0]))
		require.NoError(t, err)
		require.Contains(t, body, text)
	})
}

// The instance and its interface vanish before the operator hears of the launch, which
// it then repeats with another interface.
func spentToken(f *fixture, terminated int) {
	var launched atomic.Bool
	f.EC2.SetFaults(localec2.Faults{
		Lose: func(call localec2.Call) bool { return call.Action() == "RunInstances" && !launched.Swap(true) },
		Throttle: func(call localec2.Call) bool {
			return launched.Load() && (call.Action() == "RunInstances" || call.Action() == "DescribeInstances")
		},
	})
	f.create("m", 1)
	f.eventually(func(t *assert.CollectT) { assert.True(t, launched.Load()) })
	lost := f.inventory(f)
	require.NoError(f, f.EC2.Terminate(f.ctx, lost.Instances[0]))
	_, err := f.EC2.Admin.DeleteNetworkInterface(f.ctx, &ec2.DeleteNetworkInterfaceInput{NetworkInterfaceId: &lost.Interfaces[0]})
	require.NoError(f, err)

	f.EC2.SetFaults(localec2.Faults{Throttle: func(call localec2.Call) bool {
		return call.Get("NetworkInterface.1.NetworkInterfaceId") == lost.Interfaces[0]
	}})
	f.expectExactly(1, terminated+1)
	assert.Contains(f, f.replicas[0].Log(), "IdempotentParameterMismatch")
}

func strippedFinalizer(f *fixture, terminated int) {
	f.create("m", 2)
	f.expectExactly(2, terminated)

	// While the operator is frozen, so that it never sees the Machine being deleted.
	process := f.leader().Process()
	require.NoError(f, process.Signal(syscall.SIGSTOP))
	require.NoError(f, f.patch("m-0", `{"metadata": {"finalizers": null}}`))
	f.delete("m-0")
	f.create("m", 1) // the name comes back, with another UID
	require.NoError(f, process.Signal(syscall.SIGCONT))

	f.awaitReady(2)
	f.eventually(func(t *assert.CollectT) { assert.Len(t, f.inventory(t).Interfaces, 2) })
	f.expectExactly(2, terminated+1)
}

func badSpec(f *fixture, _ int) {
	f.create("malformed", 1, func(s *api.Spec) { s.ImageID = "ami-ubuntu" })
	f.create("nowhere", 1, func(s *api.Spec) { s.SubnetID = "subnet-00000000" })
	f.create("good", 1)
	f.awaitStatus("malformed-0", api.Failed, "InvalidAMIID.Malformed")
	f.awaitStatus("nowhere-0", api.Pending, "InvalidSubnetID.NotFound")
	f.awaitStatus("good-0", api.Ready, "")

	assert.ErrorContains(f, f.patch("good-0", `{"spec": {"instanceType": "m7i.large"}}`), "cannot be changed")
	empty := f.Machine("empty")
	empty.Spec = api.Spec{}
	assert.ErrorContains(f, f.Admin.Create(f.ctx, empty), "spec.subnetID")
}

func throttledMachines(f *fixture, terminated int) {
	const scarce = "p5.48xlarge"
	f.EC2.SetFaults(localec2.Faults{Lag: lag, Throttle: func(call localec2.Call) bool { return call.Get("InstanceType") == scarce }})
	f.create("throttled", 8, func(s *api.Spec) { s.InstanceType = scarce }) // more than there are reconcilers
	f.awaitStatus("throttled-7", api.Pending, "RequestLimitExceeded")

	f.create("healthy", 2)
	f.awaitStatus("healthy-0", api.Ready, "")
	f.awaitStatus("healthy-1", api.Ready, "")
	f.delete("healthy-0")
	f.eventually(func(t *assert.CollectT) { assert.Len(t, f.inventory(t).Interfaces, 9) })
	require.Len(f, f.inventory(f).Instances, 1)

	f.EC2.SetFaults(localec2.Faults{Lag: lag})
	f.expectExactly(9, terminated+1)
}

func throttledAccount(f *fixture, terminated int) {
	f.create("healthy", 3)
	f.expectExactly(3, terminated)
	healthy := f.status(f, "healthy-0")

	f.EC2.SetFaults(localec2.Faults{Throttle: oneIn(1)})
	began, before := time.Now(), f.EC2.Calls()
	f.create("new", 100)
	f.delete("healthy-2")
	f.awaitStatus("new-99", api.Pending, "throttling")
	f.awaitStatus("healthy-2", api.Deleting, "")
	f.awaitServed(func(r *local.Replica) string { return r.PageURL + "/?format=text" }, "operator/auditor")
	time.Sleep(5 * cloud.ThrottleDelay)

	// A busy machine only makes fewer calls.
	const concurrency = 16 // the ledger's default
	after := f.EC2.Calls()
	limit := concurrency * int(time.Since(began)/cloud.ThrottleDelay+1)
	for action, n := range after {
		assert.LessOrEqual(f, n-before[action], limit, action)
		f.Logf("%s: %d calls, of at most %d", action, n-before[action], limit)
	}
	assert.Equal(f, healthy, f.status(f, "healthy-0"))
	f.awaitServed(func(r *local.Replica) string { return r.MetricsURL + "/livez" }, "")

	for i := 5; i < 100; i++ { // what is left to show needs only a few
		f.delete("new-" + strconv.Itoa(i))
	}
	f.eventually(func(t *assert.CollectT) { // or one might yet be launched
		machines, err := f.Machines(f.ctx)
		require.NoError(t, err)
		for _, m := range machines {
			require.Equal(t, m.DeletionTimestamp != nil, m.Status.Phase == api.Deleting, m.Name)
		}
	})
	f.EC2.SetFaults(localec2.Faults{Lag: lag})
	f.expectExactly(7, terminated+1)
}

func sigterm(f *fixture, terminated int) {
	f.create("m", 1)
	f.expectExactly(1, terminated)
	process := f.leader().Process()
	require.NoError(f, process.Signal(syscall.SIGTERM))
	require.NoError(f, process.Wait())
	f.expectExactly(1, terminated)
}

// A Reconcile can outlast its Machine, and the name can be used again meanwhile.
func staleStatus(f *fixture) {
	old := f.Machine("m-0")
	require.NoError(f, f.Admin.Create(f.ctx, old))
	f.delete("m-0")
	f.create("m", 1)

	_, err := (&reconciler{client: f.Admin}).report(f.ctx, old, api.Status{Phase: api.Ready, InstanceID: "i-old"}, nil)
	assert.True(f, apierrors.IsConflict(err), "got %v", err)
	assert.Zero(f, f.status(f, "m-0"))
}

func TestItWillNotStartWithoutBeingToldWhichEC2(t *testing.T) {
	self, err := os.Executable()
	require.NoError(t, err)
	var out bytes.Buffer
	cmd := exec.CommandContext(t.Context(), self)
	cmd.Env, cmd.Stderr = []string{asOperator + "=1", "AWS_EC2_METADATA_DISABLED=true"}, &out
	assert.EqualError(t, cmd.Run(), "exit status 1")
	assert.Contains(t, out.String(), "give either -aws or -ec2")
}
