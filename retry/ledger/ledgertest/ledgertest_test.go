package ledgertest_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb/catacombtest"
	"github.com/sexton/sexton/retry/ledger"
	"github.com/sexton/sexton/retry/ledger/ledgertest"
)

func TestMain(m *testing.M) { catacombtest.Main(m) }

// brokenEnv makes TestConformance run on a carelessStore.
const brokenEnv = "LEDGERTEST_BROKEN"

// A carelessStore writes whatever the revision, and treats empty as nil.
type carelessStore struct{ ledger.Store }

func (s carelessStore) Swap(ctx context.Context, key string, _ int64, value []byte) error {
	e, err := s.Get(ctx, key)
	if len(value) == 0 {
		value = nil
	}
	return errors.Join(err, s.Store.Swap(ctx, key, e.Rev, value))
}

func TestConformance(t *testing.T) {
	ledgertest.TestStore(t, func(*testing.T) ledger.Store {
		if os.Getenv(brokenEnv) != "" {
			return carelessStore{new(ledgertest.Store)}
		}
		return new(ledgertest.Store)
	})
}

func TestConformanceFailsABrokenStore(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestConformance$")
	cmd.Env = append(os.Environ(), brokenEnv+"=1")
	out, err := cmd.CombinedOutput()
	assert.Error(t, err)
	assert.Contains(t, string(out), "FAIL: TestConformance/SwapNeedsTheCurrentRevision")
	assert.Contains(t, string(out), "FAIL: TestConformance/OnlyNilDeletes")
	assert.NotContains(t, string(out), "FAIL: TestConformance/ScanKeepsToItsPrefix")
}

type cloud struct {
	*testing.T
	*ledgertest.Provider
	kinds map[string]ledger.Kind
}

func withCloud(t *testing.T, faults ledgertest.Faults, test func(c cloud)) {
	synctest.Test(t, func(t *testing.T) {
		c := cloud{t, ledgertest.NewProvider(1), make(map[string]ledger.Kind)}
		c.SetFaults(faults)
		for _, k := range c.Kinds(time.Minute, time.Minute) {
			c.kinds[k.Name] = k
		}
		test(c)
	})
}

func resource(kind string) ledger.Resource {
	return ledger.Resource{Owner: "m", Kind: kind, Token: "token of " + kind}
}

func (c cloud) create(kind string) (string, error) { return c.Create(c.Context(), resource(kind)) }
func (c cloud) delete(kind string) error           { return c.kinds[kind].Delete(c.Context(), resource(kind)) }

func (c cloud) listed(kind string) int {
	found, err := c.kinds[kind].List(c.Context(), "m")
	require.NoError(c, err)
	return len(found)
}

func TestZeroProviderWorks(t *testing.T) {
	var p ledgertest.Provider
	_, err := p.Create(t.Context(), resource(ledgertest.VM))
	require.NoError(t, err)
	assert.Len(t, p.Resources("m"), 1)
}

func TestHonestProviderKeepsDependenciesInUse(t *testing.T) {
	withCloud(t, ledgertest.Faults{}, func(c cloud) {
		for _, kind := range []string{"subnet", "subnet", "nic", "nic", "vm"} {
			_, err := c.create(kind)
			require.NoError(c, err)
		}
		assert.Equal(c, 1, c.listed("subnet"), "only it is idempotent")
		assert.Equal(c, 2, c.listed("nic"))
		assert.ErrorIs(c, c.delete("subnet"), ledger.ErrInUse)
		assert.ErrorIs(c, c.delete("nic"), ledger.ErrInUse)
		for _, kind := range []string{"vm", "nic", "nic", "subnet"} {
			assert.NoError(c, c.delete(kind))
		}
		assert.ErrorIs(c, c.delete("vm"), ledger.ErrNotFound)
		assert.Empty(c, c.Resources(""))
		assert.Equal(c, ledgertest.Calls{Create: 5, List: 2, Delete: 7}, c.Calls())

		_, err := c.create("disk")
		assert.ErrorContains(c, err, `no kind "disk"`)
	})
}

func TestListsLagByUpToLag(t *testing.T) {
	withCloud(t, ledgertest.Faults{Lag: time.Minute, LateCreate: 1}, func(c cloud) {
		const n = 20
		for i := range n {
			_, err := c.Create(c.Context(), ledger.Resource{Owner: "m", Kind: "vm", Token: fmt.Sprint(i)})
			require.Error(c, err)
		}
		assert.Len(c, c.Resources("m"), n)
		assert.Zero(c, c.listed("vm"))
		time.Sleep(time.Minute - time.Second)
		assert.Less(c, c.listed("vm"), n)
		time.Sleep(time.Second)
		assert.Equal(c, n, c.listed("vm"))

		for _, r := range c.Resources("m") {
			require.NoError(c, c.kinds["vm"].Delete(c.Context(), r))
		}
		assert.Len(c, c.Resources("m"), n, "deletes take effect later")
		time.Sleep(time.Minute - time.Second)
		assert.Positive(c, c.listed("vm"))
		time.Sleep(time.Second)
		assert.Zero(c, c.listed("vm"))
	})
}

func TestDeletesLie(t *testing.T) {
	withCloud(t, ledgertest.Faults{FalseNotFound: 1}, func(c cloud) {
		_, _ = c.create("vm")
		assert.ErrorIs(c, c.delete("vm"), ledger.ErrNotFound)
		c.SetFaults(ledgertest.Faults{LostDelete: 1})
		assert.NoError(c, c.delete("vm"))
		assert.Equal(c, 1, c.listed("vm"))
	})
}

func TestGhostIsDeniedUntilItsTimeIsUp(t *testing.T) {
	withCloud(t, ledgertest.Faults{Ghost: 1, GhostFor: time.Hour}, func(c cloud) {
		_, _ = c.create("nic")
		assert.Zero(c, c.listed("nic"))
		assert.ErrorIs(c, c.delete("nic"), ledger.ErrNotFound)
		time.Sleep(time.Hour)
		assert.Equal(c, 1, c.listed("nic"))
	})
}

func TestCallsFailAndHang(t *testing.T) {
	withCloud(t, ledgertest.Faults{Quota: 1}, func(c cloud) {
		_, err := c.create("vm")
		assert.ErrorIs(c, err, ledgertest.ErrQuota)
		c.SetFaults(ledgertest.Faults{Fail: 1})
		_, err = c.create("vm")
		assert.Error(c, err)
		assert.Empty(c, c.Resources(""))

		c.SetFaults(ledgertest.Faults{Hang: 1})
		ctx, cancel := context.WithTimeout(c.Context(), time.Hour)
		defer cancel()
		_, err = c.kinds["vm"].List(ctx, "")
		assert.ErrorIs(c, err, context.DeadlineExceeded)
	})
}
