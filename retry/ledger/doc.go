// Package ledger owns resources that do not die with the process: VMs, NICs, DNS
// records, other processes. It records the intent before each create, and repeats
// each delete, across crashes, until the resource is seen to be gone.
//
// It is not a workflow engine. It stores no steps and replays no creates; the
// caller's reconcile loop drives it:
//
//	l := ledger.New(ledger.Config{ID: "prod", Store: store, Kinds: []ledger.Kind{nics, vms}})
//	if err := c.Add(l); err != nil {
//		return err
//	}
//
//	// For each machine that should exist:
//	nic, err := l.Create(ctx, machine.UID, "nic", "eth0", createNIC)
//	...
//	vm, err := l.Create(ctx, machine.UID, "vm", "main", createVM(nic.ID))
//
//	// For each that has gone:
//	err := l.Release(ctx, machine.UID)
//
// [Ledger.TryCreate] and [Ledger.TryRelease] do the same without waiting, for a
// reconciler. [Ledger.ReleaseUnwanted] finds the owners that went while no process
// ran, and [Ledger.Retire] replaces one resource of an owner that lives on.
//
// An owner names a group of resources that are released together. Its name is never
// used again, like a UID. A [Kind] says how to list and delete one type of resource,
// and how long the provider takes to settle: to show, in every List, the effect of a
// call that has ended. A [Store] keeps the records: package boltstore for one
// process, etcdstore or kubestore for replicas, ledgertest for tests.
//
// A token is the ledger's name for one resource, and is tagged on it. A release is stored,
// and then lists and deletes in passes. A sweep lists everything, each [Config.SweepEvery].
//
// # Guarantees
//
// Whatever crashes, and however many replicas share the store:
//
//   - Only [Ledger.Release] and [Ledger.Retire] lead to a delete. A failed create
//     rolls nothing back, a resource that [Ledger.Missing] gives is only reported,
//     and a lost or restored store cannot make the ledger destroy anything.
//   - A recorded token identifies its resource, whatever owner the provider lists
//     it under, so one owner's release never deletes what another has on record.
//   - While the provider settles in time, [Ledger.Create] makes each resource
//     once, and nothing of an owner's exists when Release returns nil.
//   - When it does not, a sweep deletes what appears for a released owner, for
//     [Config.Retain], or with a retired token. A live owner's duplicate is
//     reported by [Ledger.Strays], and deleted when the owner is released.
//   - A record that is corrupt, of a newer format, or of a kind that the ledger
//     lacks is an error for its owner alone, and nothing of that owner's is deleted.
//   - A [Kind] that fails or panics for one owner stops no other.
//   - Every wait shows in [Ledger.Report] and in the log.
//
// Losing the store can cause duplicates. Resources of owners that the caller has
// also forgotten remain, as strays.
package ledger
