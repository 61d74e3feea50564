package main

import (
	"cmp"
	"context"
	"errors"
	"time"

	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sexton/sexton/examples/operator/internal/api"
	"github.com/sexton/sexton/examples/operator/internal/cloud"
	"github.com/sexton/sexton/retry"
	"github.com/sexton/sexton/retry/ledger"
)

// A reconciler makes EC2 match the Machines. It keeps no state, and reads none from
// a status: the ledger knows what exists, by the Machine's UID.
type reconciler struct {
	client   client.Client
	uncached client.Reader
	ledger   *ledger.Ledger
	account  cloud.Account
}

// needsReconcile leaves out a change of status, which would cut short the delay that it
// tells of. After a gap in the watch, a new Machine can come as an update of its namesake.
var needsReconcile = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	return e.ObjectNew.GetGeneration() != e.ObjectOld.GetGeneration() || e.ObjectNew.GetUID() != e.ObjectOld.GetUID()
}}

func (r *reconciler) register(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).
		For(&api.Machine{}).
		WithEventFilter(needsReconcile).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: 4,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](time.Second, *poll),
		}).
		Complete(reconcile.AsReconciler(r.client, r))
}

func (r *reconciler) Reconcile(ctx context.Context, m *api.Machine) (ctrl.Result, error) {
	if !m.DeletionTimestamp.IsZero() {
		if err := r.ledger.TryRelease(ctx, string(m.UID)); err != nil {
			return r.report(ctx, m, api.Status{Phase: api.Deleting}, err)
		}
		controllerutil.RemoveFinalizer(m, api.Finalizer)
		return ctrl.Result{}, client.IgnoreNotFound(r.client.Update(ctx, m))
	}

	if controllerutil.AddFinalizer(m, api.Finalizer) {
		if err := r.client.Update(ctx, m); err != nil {
			return ctrl.Result{}, err
		}
	}
	status, err := r.provision(ctx, m)
	return r.report(ctx, m, status, err)
}

// provision creates what m lacks. Once it lacks nothing, this asks EC2 nothing.
func (r *reconciler) provision(ctx context.Context, m *api.Machine) (api.Status, error) {
	nic, err := r.ledger.TryCreate(ctx, string(m.UID), cloud.Interface, "eth0", r.account.CreateInterface(m.Spec))
	if err != nil {
		return api.Status{Phase: api.Pending}, err
	}
	vm, err := r.ledger.TryCreate(ctx, string(m.UID), cloud.Instance, "main", r.account.CreateInstance(m.Spec, nic.ID))
	if cloud.TokenSpent(err) { // the next try needs a new one
		err = errors.Join(err, r.ledger.Retire(ctx, vm))
	}
	if err != nil {
		return api.Status{Phase: api.Pending, InterfaceID: nic.ID}, err
	}
	return api.Status{Phase: api.Ready, InterfaceID: nic.ID, InstanceID: vm.ID}, nil
}

// report writes m's status, with err as what it waits for, and says when to come back.
func (r *reconciler) report(ctx context.Context, m *api.Machine, status api.Status, err error) (ctrl.Result, error) {
	if err != nil {
		status.WaitingFor = err.Error()
	}
	if retry.IsPermanent(err) {
		status.Phase, err = api.Failed, reconcile.TerminalError(err)
	}
	if status != m.Status {
		m.Status = status
		// Not a patch, which could land on a later Machine of the same name.
		if err := r.client.Status().Update(ctx, m); err != nil {
			return ctrl.Result{}, client.IgnoreNotFound(err)
		}
	}
	// The manager ignores a RequeueAfter that comes with an error. A Machine that is
	// ready comes back too, since Retire starts no Reconcile.
	if delay, _ := retry.AfterDelay(err); delay > 0 || err == nil {
		return ctrl.Result{RequeueAfter: cmp.Or(delay, *poll)}, nil
	}
	return ctrl.Result{}, err
}
