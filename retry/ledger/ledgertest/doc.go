// Package ledgertest helps to test code that uses a ledger, and stores for one.
//
// [Store] and [Provider] stand in for the disk and the cloud. Both outlive a
// ledger, so a test restarts the process by making a second ledger on them:
//
//	store, cloud := new(ledgertest.Store), ledgertest.NewProvider(1)
//	cloud.SetFaults(ledgertest.Faults{Lag: time.Minute, LateCreate: 0.3, LostDelete: 0.3})
//	cfg := ledger.Config{ID: "test", Store: store, Kinds: cloud.Kinds(time.Minute, time.Minute)}
//	// Run the reconcile loop on ledger.New(cfg), stop it midway, and run it again.
//	if left := cloud.Resources(""); len(left) > 0 {
//		t.Errorf("orphans: %v", left)
//	}
//
// Neither starts a goroutine, and under testing/synctest hours of lag take no
// real time.
//
// [TestStore] is the conformance suite for a [ledger.Store] of your own, and
// [TestKind] checks a [ledger.Kind] against its real provider.
package ledgertest
