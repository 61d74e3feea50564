//go:build unix

package main

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/examples/operator/internal/api"
	"github.com/sexton/sexton/examples/operator/internal/localec2"
)

// killLeaderDuring does something while EC2 lags, throttles and loses answers. The nth
// call of an action takes effect, and the leader gets kill -9 in place of the answer.
func (f *fixture) killLeaderDuring(do func(), action string, n int32) {
	var calls atomic.Int32
	reached, killed := make(chan struct{}), make(chan struct{})
	defer close(killed)
	f.EC2.SetFaults(localec2.Faults{Lag: lag, Throttle: oneIn(50), Lose: func(call localec2.Call) bool {
		if call.Action() == action {
			switch count := calls.Add(1); {
			case count == n:
				close(reached)
				<-killed
				return true
			case count > n: // so that the work cannot be finished first
				<-killed
			}
		}
		return oneIn(20)(call)
	}})
	do()
	select {
	case <-reached:
	case <-time.After(f.patience()):
		f.Fatalf("EC2 has had %d calls of %s, and not %d", calls.Load(), action, n)
	}
	process := f.leader().Process()
	process.Kill()
	<-process.Dead()
}

func TestAHundredMachinesHaveNoDuplicateOrOrphanThoughLeadersAreKilled(t *testing.T) {
	f := newFixture(t)
	f.startReplicas(2, "-poll=5m", "-timeout=45s") // moto is slow to list so many

	f.killLeaderDuring(func() { f.create("m", 100) }, "CreateNetworkInterface", 40)
	f.killLeaderDuring(func() {}, "RunInstances", 30)
	require.Less(t, len(f.inventory(t).Instances), 100, "the kill came too late")
	f.expectExactly(100, 0)

	f.killLeaderDuring(f.deleteAll, "TerminateInstances", 30)
	require.NotEmpty(t, f.inventory(t).Interfaces, "the kill came too late")
	f.expectExactly(0, 100)
}

func TestAMachineDeletedDuringALostCreateLeavesNothing(t *testing.T) {
	f := newFixture(t)
	f.startReplicas(1)
	f.killLeaderDuring(func() { f.create("m", 1) }, "CreateNetworkInterface", 1)
	f.deleteAll()
	require.Len(t, f.inventory(t).Interfaces, 1)
	f.expectExactly(0, 0)
}

func TestWorkGoesOnOnceTheAPIServerIsBack(t *testing.T) {
	f := newFixture(t)
	f.badLines = []string{"DATA RACE", "panic"} // a new server forbids everything for a moment
	f.startReplicas(1)
	f.create("kept", 3)
	f.create("deleted", 1)
	f.expectExactly(4, 0)
	kept := f.status(t, "kept-0")

	// The server dies after a create has taken effect, and before that is recorded.
	down := make(chan struct{})
	var once atomic.Bool
	f.EC2.SetFaults(localec2.Faults{Lag: lag, Lose: func(call localec2.Call) bool {
		if call.Action() == "CreateNetworkInterface" && !once.Swap(true) {
			select {
			case <-down:
			case <-f.ctx.Done():
			}
		}
		return false
	}})
	f.delete("deleted-0")
	f.create("new", 5)
	f.eventually(func(t *assert.CollectT) { assert.True(t, once.Load()) })
	leader := f.replicas[0].Process()
	require.NoError(t, f.Plane.Server.Kill())
	close(down)

	f.eventually(func(t *assert.CollectT) {
		select {
		case <-leader.Dead():
		default:
			t.Errorf("the leader runs on without its lease")
		}
	})
	assert.Contains(t, f.replicas[0].Log(), "leader election lost")

	require.NoError(t, f.Plane.Server.Start(f.ctx))
	f.expectExactly(8, 1)
	assert.Equal(t, kept, f.awaitStatus("kept-0", api.Ready, ""))
}
