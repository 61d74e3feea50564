// Package kubelease is leader election on a Kubernetes Lease, for work that only one
// replica may do. It is a module of its own, to keep client-go out of the requirements
// of programs that do not use it.
//
// [Acquire] blocks until this replica leads. So as the Start of a manifold it is a gate,
// and whatever has that manifold as an input runs only on the leader:
//
//	dependency.Manifold[struct{}]{
//		Key: "lease",
//		Start: func(ctx context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (struct{}, error) {
//			return struct{}{}, kubelease.Acquire(ctx, c, cfg)
//		},
//	}
//
// A leader that loses the lease stops its work and becomes a standby, so the program
// need not exit. A standby's report says who holds the lease, or why it cannot ask.
//
// It runs client-go's elector, so it can share a Lease with programs that use that
// directly, or through controller-runtime. Inside a manager that already elects a
// leader, there is no need for it. Before client-go 0.35 the elector also writes to
// klog's global log.
//
// # Guarantees
//
//   - The lease is renewed every eighth of [Config.Duration], also while the work is
//     stopping. It is released only once that has stopped, and a standby then takes
//     over at its next try, within a third of Duration.
//   - A leader gives up with [ErrLost] as soon as it sees another holder, or two thirds
//     of Duration after it sent its last good renewal, even if a request hangs.
//   - Unless the lease is released, a standby waits for Duration after the last renewal
//     that it saw, even if the Lease is deleted. The replicas' clocks need not agree.
//
// # Limits
//
// A lease is not fencing. The work must stop within the last third of Duration, and a
// leader that was suspended can work for a moment after it wakes. While the API server
// is down, no replica leads.
//
// Do not delete the Lease. A standby that has seen no recent renewal creates it at once,
// and both lead until the old leader next tries to renew.
//
// # RBAC
//
// A Role in the Lease's namespace needs these rules, and no others:
//
//	[{apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}]
package kubelease
