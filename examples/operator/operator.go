package main

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/inspect"
	"github.com/sexton/sexton/catacomb/metrics"
	"github.com/sexton/sexton/catacomb/service"
	"github.com/sexton/sexton/examples/operator/internal/api"
	"github.com/sexton/sexton/examples/operator/internal/cloud"
	"github.com/sexton/sexton/retry/ledger"
	"github.com/sexton/sexton/retry/ledger/kubestore"
)

// stopWithin is under a pod's default grace, so that a stuck shutdown can name its cause.
const stopWithin = 25 * time.Second

// run runs the operator until ctx ends or the lease is lost.
func run(ctx context.Context) error {
	root, collector := new(catacomb.Catacomb), metrics.New()
	collector.Watch(root)
	ctrlmetrics.Registry.MustRegister(collector)

	err := catacomb.Invoke(catacomb.WithObserver(ctx, collector.Observe), catacomb.Plan{
		Name: "operator",
		Site: root,
		Work: func(ctx context.Context) error { return operate(ctx, root) },
	})
	if err != nil {
		return err
	}
	return catacomb.Await(ctx, root, stopWithin)
}

// operate gives root the inspect page and the ledger, and then runs the manager. So
// the ledger is there before the first Reconcile.
func operate(ctx context.Context, root *catacomb.Catacomb) error {
	client, err := connectEC2(ctx)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", *pageAddr)
	if err != nil {
		return err
	}
	page := &http.Server{Handler: inspect.Handler(root), ReadHeaderTimeout: 10 * time.Second}
	if err := service.Serve(root, service.HTTP{Name: "page", Server: page, Listener: listener, Last: true}); err != nil {
		return err
	}

	mgr, err := newManager(ctx, root)
	if err != nil {
		return err
	}
	// Not the manager's client, which reads from a cache.
	core, err := corev1.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	account := cloud.Account{Client: client, LedgerID: *ledgerID, Settle: *settle, Timeout: *timeout}
	l := ledger.New(ledger.Config{
		ID:    *ledgerID,
		Store: kubestore.New(core.ConfigMaps(*namespace), "machines"),
		Kinds: account.Kinds(),
	})
	if err := root.Add(l); err != nil {
		return err
	}

	r := &reconciler{client: mgr.GetClient(), uncached: mgr.GetAPIReader(), ledger: l, account: account}
	if err := errors.Join(r.register(mgr), mgr.Add(manager.RunnableFunc(r.audit))); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func newManager(ctx context.Context, root catacomb.Reporter) (manager.Manager, error) {
	cfg, err := ctrl.GetConfig()
	if err != nil {
		return nil, err
	}
	return ctrl.NewManager(cfg, ctrl.Options{
		Scheme:                        api.NewScheme(),
		LeaderElection:                true,
		LeaderElectionID:              "machine-operator",
		LeaderElectionNamespace:       *namespace,
		LeaderElectionReleaseOnCancel: true,
		Metrics: server.Options{
			BindAddress:   *metricsAddr,
			ExtraHandlers: map[string]http.Handler{"/livez": inspect.Live(root, time.Minute)},
		},
		// What the manager runs then shows on the page and in the metrics, and is
		// still stopped in the manager's own order.
		BaseContext: func() context.Context { return context.WithoutCancel(ctx) },
	})
}
