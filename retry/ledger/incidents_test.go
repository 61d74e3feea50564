package ledger_test

import (
	"context"
	"flag"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/sexton/sexton/retry/ledger"
	"github.com/sexton/sexton/retry/ledger/ledgertest"
)

var fleetSize = flag.Int("owners", defaultOwners, "owners in the test of a restart")

// releaseFleet creates a VM for each of n owners, restarts, and releases them all
// at once. It returns the calls that the releases took, and how many resources
// their Lists returned.
func releaseFleet(r *fixture, n int, faults ledgertest.Faults, lost func(i int) bool) (calls ledgertest.Calls, listed int) {
	r.cfg.Kinds = r.cloud.Kinds(settle, timeout)[2:]
	owner := func(i int) string { return fmt.Sprint("m", i) }
	p := r.start()
	for i := range n {
		p.create(owner(i), vm)
	}
	p.crash()
	for i := range n {
		if lost(i) {
			r.setRecord("test/"+owner(i), nil)
		}
	}
	require.Len(r, r.cloud.Resources(""), n)

	r.cloud.SetFaults(faults)
	before := r.cloud.Calls()
	var total atomic.Int64
	list := r.cfg.Kinds[0].List
	r.cfg.Kinds[0].List = func(ctx context.Context, owner string) ([]ledger.Resource, error) {
		found, err := list(ctx, owner)
		total.Add(int64(len(found)))
		return found, err
	}
	p = r.start()
	var g errgroup.Group
	for i := range n {
		g.Go(func() error {
			if err := p.Release(r.ctx, owner(i)); err != nil {
				return err
			}
			if left := r.cloud.Resources(owner(i)); len(left) > 0 {
				return fmt.Errorf("orphaned: %v", left)
			}
			return nil
		})
	}
	require.NoError(r, g.Wait())
	assert.Empty(r, p.owners())
	after := r.cloud.Calls()
	return ledgertest.Calls{List: after.List - before.List, Delete: after.Delete - before.Delete}, int(total.Load())
}

func TestThousandsOfOwnersAreReleasedAfterARestart(t *testing.T) {
	withFixture(t, func(r *fixture) {
		n := *fleetSize
		calls, listed := releaseFleet(r, n, ledgertest.Faults{}, func(int) bool { return false })
		assert.LessOrEqual(r, calls.Delete, 6*n)
		assert.LessOrEqual(r, listed, 2*n)
		assert.LessOrEqual(r, calls.List, 20, "one List serves them all")
	})
}

// A provider restarted, read its missing state as "already deleted", and dropped
// resources without ever sending a delete.
func TestIncidentLostDelete(t *testing.T) {
	withFixture(t, func(r *fixture) {
		faults := ledgertest.Faults{Latency: time.Second, Lag: settle, Fail: 0.05, LostDelete: 0.1, FalseNotFound: 0.1}
		releaseFleet(r, 100, faults, func(i int) bool { return i%5 == 0 })
		r.wantNoResources()
	})
	withFixture(t, func(r *fixture) { // with no record, and a first answer that is wrongly empty
		r.createOutsideLedger(ledger.Resource{Owner: "m", Kind: vm, Token: "lost"})
		r.listNothing()
		time.AfterFunc(settle-time.Second, func() { r.hookList(nil) })
		r.start().release("m")
		r.wantNoResources()
	})
}

// A VM failed on quota, and its NIC was rolled back and made again. The cloud
// then denied for hours that the NIC existed, so its delete was skipped, and it
// blocked the subnet's.
func TestIncidentGhostNIC(t *testing.T) {
	const ghostFor = 4 * time.Hour
	provision := func(r *fixture, p *process) {
		r.cloud.SetFaults(ledgertest.Faults{Ghost: 1, GhostFor: ghostFor})
		first := p.create("m", nic)
		r.cloud.SetFaults(ledgertest.Faults{Quota: 1})
		_, err := p.try("m", vm, r.cloud.Create)
		require.ErrorIs(r, err, ledgertest.ErrQuota)

		r.cloud.SetFaults(ledgertest.Faults{Lag: settle})
		assert.Equal(r, first, p.create("m", nic), "the retry reuses the NIC")
		p.create("m", vm)
		assert.Empty(r, r.deleted(), "nothing was rolled back")
	}

	t.Run("the subnet is in use until the NIC shows", func(t *testing.T) {
		withFixture(t, func(r *fixture) {
			p := r.start()
			p.create("m", subnet)
			provision(r, p)
			assert.ErrorContains(r, p.stillReleasing("m", ghostFor/2), `subnet "main" is in use (resource in use by nic-2)`)
			p.release("m")
			r.wantNoResources()
		})
	})
	t.Run("with no sign of the NIC at all, the sweep gets it", func(t *testing.T) {
		withFixture(t, func(r *fixture) {
			p := r.start()
			provision(r, p)
			p.release("m")
			require.Len(r, r.cloud.Resources(""), 1)
			p.crash()
			r.start()
			advance(ghostFor + sweepEvery + 2*settle)
			r.wantNoResources()
		})
	})
	t.Run("the sweep spares a create in flight", func(t *testing.T) {
		withFixture(t, func(r *fixture) {
			r.cfg.SweepEvery = time.Second
			p := r.start()
			_, err := p.try("m", nic, func(ctx context.Context, res ledger.Resource) (string, error) {
				id := r.createOutsideLedger(res)
				time.Sleep(time.Minute)
				assert.Empty(r, p.strayIDs())
				return id, nil
			})
			require.NoError(r, err)
			assert.Empty(r, r.deleted())
		})
	})
}

func TestCrashBetweenCreateAndRecordThenWithdrawn(t *testing.T) {
	withFixture(t, func(r *fixture) {
		r.start().crashDuring("m", vm, r.cloud.Create)
		require.Len(r, r.cloud.Resources(""), 1)
		p := r.start()
		require.Equal(r, []string{"m"}, p.owners())
		p.release("m")
		r.wantNoResources()
	})
}

func TestCreateTimesOutAndLandsLaterThenWithdrawn(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		_, err := p.try("m", vm, func(ctx context.Context, res ledger.Resource) (string, error) {
			<-ctx.Done()
			time.AfterFunc(settle-time.Second, func() { r.createOutsideLedger(res) })
			return "", ctx.Err()
		})
		require.ErrorIs(r, err, context.DeadlineExceeded)
		p.release("m")
		assert.Equal(r, 1, r.cloud.Calls().Create, "it has landed")
		r.wantNoResources()
	})
}

func TestWithdrawnWhileACreateThatWillLandLaterIsStillRunning(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		created := inBackground(func() error {
			_, err := p.try("m", vm, func(ctx context.Context, res ledger.Resource) (string, error) {
				<-ctx.Done()
				return r.takesEffectAfter(settle-time.Second)(ctx, res)
			})
			return err
		})
		assert.Greater(r, p.release("m"), timeout+settle)
		assert.ErrorIs(r, created(), ledger.ErrReleased)
		assert.Equal(r, 1, r.cloud.Calls().Create, "it has landed")
		r.wantNoResources()
	})
}

func TestReadsThatLagACreateLeaveOneResource(t *testing.T) {
	withFixture(t, func(r *fixture) {
		r.start().crashDuring("m", vm, r.cloud.Create)
		r.listNothing()
		time.AfterFunc(settle, func() { r.hookList(nil) })
		res, err := r.start().try("m", vm, r.neverCalled)
		require.NoError(r, err)
		assert.Equal(r, []ledger.Resource{res}, r.cloud.Resources(""))
	})
}
