// Package boltstore keeps a ledger's records in one local file, on bbolt. It is
// the store to use unless replicas must share a ledger.
//
//	store, err := boltstore.Open(filepath.Join(dir, "ledger.db"))
//	if err != nil {
//		return err
//	}
//	l := ledger.New(ledger.Config{ID: "prod", Store: store, Kinds: kinds})
//
// Close the store once the ledger has stopped, in a cleanup of its owner's, as
// the example does.
//
// # Guarantees
//
//   - A write is on disk when it returns, and no read sees it sooner.
//     Concurrent writes share their syncs.
//   - A crash at any moment, even while the file is being created, leaves a
//     store that opens.
//   - One process at a time has the file open.
//   - A file that is truncated, has a damaged structure or belongs to something
//     else is refused, and is not changed.
//   - No read shows a write whose commit failed. If the file is deleted or
//     replaced, or a sync leaves its state unknown, that write fails, and so does
//     every later call until the store is opened again.
//
// The file must be on a local file system that has locks and hard links.
package boltstore
