package localec2_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/examples/operator/internal/cloud"
	"github.com/sexton/sexton/examples/operator/internal/localec2"
	"github.com/sexton/sexton/internal/controlplane"
	"github.com/sexton/sexton/retry/ledger"
)

// The operator's tests would pass on a server that had no faults.
func TestTheFaultsAreReal(t *testing.T) {
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	ctx := t.Context()
	server, err := localec2.Start(ctx, t.TempDir())
	if errors.Is(err, localec2.ErrNotInstalled) {
		controlplane.Missing(t, err)
	}
	require.NoError(t, err)
	defer func() { assert.NoError(t, server.Close()) }()
	account := cloud.Account{Client: cloud.LocalClient(server.URL), LedgerID: "test"}
	createInterface, r := account.CreateInterface(server.Spec), ledger.Resource{Owner: "m", Token: "t"}
	listed := func(kind int) (ids []string) {
		found, err := account.Kinds()[kind].List(ctx, "")
		require.NoError(t, err)
		for _, r := range found {
			ids = append(ids, r.ID)
		}
		return ids
	}

	server.SetFaults(localec2.Faults{Lose: func(localec2.Call) bool { return true }})
	_, err = createInterface(ctx, r)
	require.Error(t, err)
	server.SetFaults(localec2.Faults{Lag: time.Hour})
	lost := listed(0)
	require.Len(t, lost, 1, "a lost answer hides a create that happened")

	young, err := createInterface(ctx, r)
	require.NoError(t, err)
	assert.Equal(t, lost, listed(0))
	_, err = account.CreateInstance(server.Spec, young)(ctx, r)
	assert.ErrorContains(t, err, "InvalidNetworkInterfaceID.NotFound")

	vm, err := account.CreateInstance(server.Spec, lost[0])(ctx, r)
	require.NoError(t, err)
	assert.Empty(t, listed(1))

	inv, err := server.Inventory(ctx)
	require.NoError(t, err)
	assert.Equal(t, localec2.Inventory{Interfaces: []string{lost[0], young}, Instances: []string{vm}}, inv)
}
