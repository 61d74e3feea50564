package main

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/examples/operator/internal/api"
	"github.com/sexton/sexton/examples/operator/internal/cloud"
	"github.com/sexton/sexton/retry"
	"github.com/sexton/sexton/retry/ledger"
)

// An auditor looks for what no Reconcile is told of. The manager runs it on the leader.
type auditor struct {
	uncached client.Reader
	ledger   *ledger.Ledger
	account  cloud.Account
}

func (a *auditor) Start(ctx context.Context) error {
	return catacomb.Run(ctx, "auditor", func(ctx context.Context, _ *catacomb.Catacomb) error {
		return retry.Every(ctx, "audit", retry.Schedule{Every: *poll}, func(ctx context.Context) error {
			return errors.Join(a.releaseOrphans(ctx), a.retireGone(ctx))
		})
	})
}

// releaseOrphans deletes the resources of Machines that went without their finalizer.
func (a *auditor) releaseOrphans(ctx context.Context) error {
	// The owners first, and no cache: otherwise a new Machine could look deleted.
	owners, err := a.ledger.Owners(ctx)
	if err != nil {
		return err
	}
	var machines api.MachineList
	if err := a.uncached.List(ctx, &machines); err != nil {
		return err
	}
	exists := make(map[string]bool)
	for _, m := range machines.Items {
		exists[string(m.UID)] = true
	}

	var errs []error
	for _, owner := range owners {
		if exists[owner] {
			continue
		}
		if err := a.ledger.TryRelease(ctx, owner); !errors.Is(err, ledger.ErrPending) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// retireGone gives up resources that someone else has deleted, so that the reconciler
// makes new ones.
func (a *auditor) retireGone(ctx context.Context) error {
	missing, err := a.ledger.Missing(ctx)
	for _, r := range missing {
		// Retiring deletes, and a list can be wrong, so ask about the resource itself.
		gone, failure := a.account.Gone(ctx, r)
		if gone {
			catacomb.Logger(ctx).Warn("replacing a resource that is gone", "kind", r.Kind, "id", r.ID, "owner", r.Owner)
			failure = a.ledger.Retire(ctx, r)
		}
		if failure != nil {
			return errors.Join(err, failure) // the rest can wait, in case EC2 is throttling
		}
	}
	return err
}
