package main

import (
	"context"
	"errors"
	"slices"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/examples/operator/internal/api"
	"github.com/sexton/sexton/retry"
)

// audit looks for what no Reconcile is told of: Machines that went without their
// finalizer, and resources that someone else has deleted. It runs on the leader.
func (r *reconciler) audit(ctx context.Context) error {
	return catacomb.Run(ctx, "auditor", func(ctx context.Context, _ *catacomb.Catacomb) error {
		return retry.Every(ctx, "audit", retry.Schedule{Every: *poll}, func(ctx context.Context) error {
			return errors.Join(r.ledger.ReleaseUnwanted(ctx, r.machineUIDs), r.retireGone(ctx))
		})
	})
}

func (r *reconciler) machineUIDs(ctx context.Context) (uids []string, err error) {
	var machines api.MachineList
	err = r.uncached.List(ctx, &machines) // to a cache, a new Machine could look deleted
	for _, m := range machines.Items {
		uids = append(uids, string(m.UID))
	}
	return uids, err
}

// retireGone gives up deleted resources, so that Reconcile makes new ones.
func (r *reconciler) retireGone(ctx context.Context) error {
	var machines api.MachineList
	if err := r.client.List(ctx, &machines); err != nil {
		return err
	}
	missing, failures := r.ledger.Missing(ctx)
	for _, res := range missing {
		i := slices.IndexFunc(machines.Items, func(m api.Machine) bool { return string(m.UID) == res.Owner })
		if i < 0 {
			continue // it is for ReleaseUnwanted
		}
		// Retiring deletes, and a list can be wrong, so ask about the resource itself.
		gone, err := r.account.Gone(ctx, res, machines.Items[i].Spec)
		if gone {
			catacomb.Logger(ctx).Warn("replacing a resource that is gone", "kind", res.Kind, "id", res.ID, "owner", res.Owner)
			err = r.ledger.Retire(ctx, res)
		}
		failures = errors.Join(failures, err)
	}
	return failures
}
