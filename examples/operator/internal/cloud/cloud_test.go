package cloud_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/sexton/sexton/examples/operator/internal/cloud"
	"github.com/sexton/sexton/examples/operator/internal/localec2"
	"github.com/sexton/sexton/internal/controlplane"
	"github.com/sexton/sexton/retry"
	"github.com/sexton/sexton/retry/ledger"
	"github.com/sexton/sexton/retry/ledger/ledgertest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestEC2(t *testing.T) {
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	server, err := localec2.Start(t.Context(), t.TempDir())
	if errors.Is(err, localec2.ErrNotInstalled) {
		controlplane.Missing(t, err)
	}
	require.NoError(t, err)
	defer func() { assert.NoError(t, server.Close()) }()

	account := cloud.Account{Client: cloud.LocalClient(server.URL), LedgerID: "test", Settle: time.Second, Timeout: 2 * time.Minute}
	interfaces, instances := account.Kinds()[0], account.Kinds()[1]
	createInterface := account.CreateInterface(server.Spec)
	slow := localec2.Faults{Lag: account.Settle / 2, PageSize: 2}

	t.Run("interfaces pass TestKind", func(t *testing.T) {
		server.SetFaults(slow)
		ledgertest.TestKind(t, interfaces, createInterface)
	})

	t.Run("instances pass TestKind", func(t *testing.T) {
		server.SetFaults(localec2.Faults{})
		other := account
		other.LedgerID = "other"
		var spare []string
		for _, token := range "abcdefgh" { // TestKind makes up to eight
			id, err := other.CreateInterface(server.Spec)(t.Context(), ledger.Resource{Owner: "spare", Token: string(token)})
			require.NoError(t, err)
			spare = append(spare, id)
		}
		listed, err := interfaces.List(t.Context(), "")
		require.NoError(t, err)
		assert.Empty(t, listed, "another ledger's are not listed")

		server.SetFaults(slow)
		interfaceOf := make(map[string]string)
		ledgertest.TestKind(t, instances, func(ctx context.Context, r ledger.Resource) (string, error) {
			if interfaceOf[r.Token] == "" {
				interfaceOf[r.Token], spare = spare[0], spare[1:]
			}
			return account.CreateInstance(server.Spec, interfaceOf[r.Token])(ctx, r)
		})
	})

	t.Run("an attached interface is in use until its instance is gone", func(t *testing.T) {
		server.SetFaults(localec2.Faults{})
		ctx := t.Context()
		nic := ledger.Resource{Owner: "m", Kind: cloud.Interface, Token: "nic"}
		vm := ledger.Resource{Owner: "m", Kind: cloud.Instance, Token: "vm"}
		nic.ID, err = createInterface(ctx, nic)
		require.NoError(t, err)
		vm.ID, err = account.CreateInstance(server.Spec, nic.ID)(ctx, vm)
		require.NoError(t, err)
		gone := func(r ledger.Resource) bool {
			gone, err := account.Gone(ctx, r, server.Spec)
			require.NoError(t, err)
			return gone
		}

		assert.ErrorIs(t, interfaces.Delete(ctx, nic), ledger.ErrInUse)
		assert.False(t, gone(nic) || gone(vm))
		require.NoError(t, instances.Delete(ctx, vm))
		require.NoError(t, interfaces.Delete(ctx, nic))
		assert.True(t, gone(nic) && gone(vm))
	})

	t.Run("a throttled call is made once, and asks for a delay", func(t *testing.T) {
		server.SetFaults(localec2.Faults{Throttle: func(localec2.Call) bool { return true }})
		ctx, before := t.Context(), server.Calls()
		r := ledger.Resource{Owner: "m", Kind: cloud.Instance, Token: "t", ID: "i-1"}
		_, createErr := createInterface(ctx, r)
		_, listErr := interfaces.List(ctx, "")
		gone, goneErr := account.Gone(ctx, r, server.Spec)
		assert.False(t, gone)
		for action, err := range map[string]error{
			"CreateNetworkInterface": createErr, "DescribeNetworkInterfaces": listErr,
			"DescribeInstances": goneErr, "TerminateInstances": instances.Delete(ctx, r),
		} {
			delay, _ := retry.AfterDelay(err)
			assert.Equal(t, cloud.ThrottleDelay, delay, action)
			assert.Equal(t, before[action]+1, server.Calls()[action], action)
		}
	})
}
