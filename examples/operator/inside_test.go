package main

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/retry/ledger"
	"github.com/sexton/sexton/retry/ledger/ledgertest"
)

// The operator has Sexton as its root. This is the other recipe of docs/kubernetes.md.
func TestALedgerInsideAManagerStartsAndStopsWithIt(t *testing.T) {
	unused := httptest.NewServer(http.NotFoundHandler())
	defer unused.Close()
	mgr, err := ctrl.NewManager(&rest.Config{Host: unused.URL}, ctrl.Options{Metrics: server.Options{BindAddress: "0"}})
	require.NoError(t, err)
	provider := ledgertest.NewProvider(1)
	l := ledger.New(ledger.Config{ID: "test", Store: new(ledgertest.Store), Kinds: provider.Kinds(time.Minute, time.Minute)})
	create := func() error {
		_, err := l.TryCreate(t.Context(), "uid", ledgertest.VM, "main", provider.Create)
		return err
	}

	err = mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		return catacomb.Run(ctx, "workers", func(ctx context.Context, c *catacomb.Catacomb) error {
			if err := c.Add(l); err != nil { // l is from ledger.New, and the reconciler has it too
				return err
			}
			<-ctx.Done()
			return nil
		})
	}))
	require.NoError(t, err)
	require.ErrorIs(t, create(), catacomb.ErrUnregistered)

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	stopped := make(chan error, 1)
	go func() { stopped <- mgr.Start(ctx) }()
	require.Eventually(t, func() bool { return create() == nil }, time.Minute, 10*time.Millisecond)
	stop()
	assert.NoError(t, <-stopped)
	assert.Equal(t, "dead", l.Report().State)
}
