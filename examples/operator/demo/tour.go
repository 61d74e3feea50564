package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sexton/sexton/examples/operator/internal/api"
	"github.com/sexton/sexton/examples/operator/internal/local"
	"github.com/sexton/sexton/examples/operator/internal/localec2"
	"github.com/sexton/sexton/retry"
)

// A tour disturbs the operator, and prints each change of a Machine's status.
type tour struct {
	cluster  *local.Cluster
	operator *local.Replica
	machines []api.Machine // as last seen
}

func (t *tour) run(ctx context.Context) error {
	for _, step := range []struct {
		title             string
		do                func(context.Context) error
		ready, terminated int // when it is over
	}{
		{"Three Machines, on an EC2 that lags. The operator is killed as the first instance is launched.", t.create, 3, 0},
		{"Someone terminates an instance.", t.terminate, 3, 1},
		{"Someone strips a Machine's finalizer, and deletes it.", t.forceDelete, 2, 2},
		{"The others are deleted.", t.deleteAll, 0, 4},
	} {
		fmt.Printf("\n== %s\n", step.title)
		if err := step.do(ctx); err != nil {
			return err
		}
		if err := t.await(ctx, step.ready, step.terminated); err != nil {
			return fmt.Errorf("%w\nThe operator's log:\n%s", err, t.operator.Log())
		}
	}
	return nil
}

func (t *tour) create(ctx context.Context) error {
	var killed atomic.Bool
	t.cluster.EC2.SetFaults(localec2.Faults{Lag: time.Second, Lose: func(call localec2.Call) bool {
		if call.Action() != "RunInstances" || killed.Swap(true) {
			return false
		}
		t.operator.Process().Kill()
		fmt.Println("kill -9, before EC2 has answered. The next process waits 15 s for the lease.")
		return true
	}})
	var errs []error
	for _, name := range []string{"db", "queue", "web"} {
		errs = append(errs, t.cluster.Admin.Create(ctx, t.cluster.Machine(name)))
	}
	return errors.Join(errs...)
}

func (t *tour) terminate(ctx context.Context) error {
	return t.cluster.EC2.Terminate(ctx, t.machines[0].Status.InstanceID)
}

func (t *tour) forceDelete(ctx context.Context) error {
	m, strip := &t.machines[1], client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`))
	return errors.Join(t.cluster.Admin.Patch(ctx, m, strip), t.cluster.Admin.Delete(ctx, m))
}

func (t *tour) deleteAll(ctx context.Context) error {
	return t.cluster.Admin.DeleteAllOf(ctx, new(api.Machine), client.InNamespace("default"))
}

// await waits until there are n Machines, all ready, and EC2 has just their resources.
func (t *tour) await(ctx context.Context, n, terminated int) error {
	wait := retry.Wait{Backoff: retry.Backoff{Max: 500 * time.Millisecond}, Timeout: 5 * time.Minute}
	return retry.Until(ctx, "the operator", wait, func(ctx context.Context) (bool, string, error) {
		machines, err := t.cluster.Machines(ctx)
		if err != nil {
			return false, "", err
		}
		t.printChanges(machines)
		inv, err := t.cluster.EC2.Inventory(ctx)
		if err != nil {
			return false, "", err
		}
		state := fmt.Sprintf("EC2 has %d interfaces and %d instances, and has terminated %d.", len(inv.Interfaces), len(inv.Instances), len(inv.Terminated))
		done := len(machines) == n && len(inv.Interfaces) == n && len(inv.Instances) == n && len(inv.Terminated) == terminated &&
			!slices.ContainsFunc(machines, func(m api.Machine) bool { return !slices.Contains(inv.Instances, m.Status.InstanceID) })
		if done {
			fmt.Println(state)
		}
		return done, state, nil
	})
}

func (t *tour) printChanges(machines []api.Machine) {
	for _, m := range machines {
		same := func(old api.Machine) bool { return old.Name == m.Name && old.Status == m.Status }
		if s := m.Status; s.Phase != "" && !slices.ContainsFunc(t.machines, same) {
			why := s.WaitingFor[strings.LastIndex(s.WaitingFor, ": ")+1:] // the innermost cause
			fmt.Printf("  %-6s %-9s %s\n", m.Name, s.Phase, strings.Join(strings.Fields(s.InterfaceID+" "+s.InstanceID+" "+why), " "))
		}
	}
	t.machines = machines
}
