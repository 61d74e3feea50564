//go:build unix

package main

import (
	"net/http"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb/catacombtest"
	"github.com/sexton/sexton/examples/operator/internal/cloud"
	"github.com/sexton/sexton/examples/operator/internal/localec2"
	"github.com/sexton/sexton/retry/ledger"
	"github.com/sexton/sexton/retry/ledger/ledgertest"
)

// Another region knows none of the IDs. Were they retired, the operator would terminate
// the instances as soon as it was given the right region again.
func TestARunInTheWrongRegionRetiresNothing(t *testing.T) {
	f := newFixture(t)
	f.EC2.SetFaults(localec2.Faults{})
	store := new(ledgertest.Store)
	ctx, owner := catacombtest.Owner(t)
	reconcilerIn := func(region string) *reconciler {
		client := ec2.New(cloud.LocalClient(f.EC2.URL).Options(), func(o *ec2.Options) {
			o.Region, o.HTTPClient = region, &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
		})
		account := cloud.Account{Client: client, LedgerID: "test", Settle: time.Millisecond, Timeout: time.Minute}
		l := ledger.New(ledger.Config{ID: "test", Store: store, Kinds: account.Kinds()})
		require.NoError(t, owner.Add(l))
		return &reconciler{client: f.Admin, uncached: f.Admin, ledger: l, account: account}
	}
	m := f.Machine("m")
	require.NoError(t, f.Admin.Create(ctx, m))
	right := reconcilerIn("us-east-1")
	before, err := right.provision(ctx, m)
	require.NoError(t, err)

	wrong := reconcilerIn("eu-west-1")
	f.eventually(func(t *assert.CollectT) {
		missing, _ := wrong.ledger.Missing(ctx)
		assert.Len(t, missing, 2)
	})
	assert.ErrorContains(t, wrong.retireGone(ctx), "account and region")

	after, err := right.provision(ctx, m)
	require.NoError(t, err)
	assert.Equal(t, before, after)
}
