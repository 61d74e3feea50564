// Package etcdstore keeps a ledger's records in etcd, so that replicas can
// share them. It is a module of its own, to keep etcd out of the requirements
// of programs that do not use it.
//
//	client, err := clientv3.New(clientv3.Config{
//		Endpoints:            endpoints,
//		DialKeepAliveTime:    10 * time.Second,
//		DialKeepAliveTimeout: 3 * time.Second,
//	})
//	if err != nil {
//		return err
//	}
//	l := ledger.New(ledger.Config{ID: "prod", Store: etcdstore.New(client, "/sexton/"), Kinds: kinds})
//
// Set both keepalive fields. The client sends requests to the members in turn, and
// without them never notices one that has become unreachable, so hardly any Create
// gets all its requests answered.
//
// Close the client once the ledger has stopped, in a cleanup of its owner's.
//
// # Guarantees
//
//   - Reads are linearizable, and each write is one transaction on the key's
//     revision. There are no leases, locks or watches.
//   - While etcd is unreachable, calls wait until it is back or their context
//     ends. A write that fails may have happened, which the ledger allows for.
//   - Scans are paged, and are not disturbed by compaction.
//
// # Limits
//
// An owner's record must fit in one request, 1.5 MiB by default. Turn on etcd's
// automatic compaction, as each write leaves a revision behind. Restoring a
// snapshot makes etcd reuse revisions, so stop the replicas first, or restore
// with both --bump-revision and --mark-compacted, as etcdutl requires.
package etcdstore
