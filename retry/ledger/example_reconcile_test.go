package ledger_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/retry"
	"github.com/sexton/sexton/retry/ledger"
	"github.com/sexton/sexton/retry/ledger/ledgertest"
)

// A reconciler gives each wanted machine a VM, and releases every other owner.
type reconciler struct {
	ledger   *ledger.Ledger
	createVM func(context.Context, ledger.Resource) (string, error)
	wanted   func(uid string) bool
	done     func(uid, vm string) // vm is empty once it is released
}

// handle is the queue's Handle.
func (r *reconciler) handle(ctx context.Context, uid string) (time.Duration, error) {
	var vm ledger.Resource
	var err error
	if r.wanted(uid) {
		vm, err = r.ledger.TryCreate(ctx, uid, "vm", "main", r.createVM)
	} else {
		err = r.ledger.TryRelease(ctx, uid)
	}
	if errors.Is(err, ledger.ErrPending) {
		again, _ := retry.AfterDelay(err)
		return again, nil // waiting is no failure
	}
	if err == nil {
		r.done(uid, vm.ID)
	}
	return 0, err
}

// A queue drives the ledger, so that an owner which waits or fails holds no worker.
func Example_reconcile() {
	cloud := ledgertest.NewProvider(1)
	err := catacomb.Run(context.Background(), "provisioner", func(ctx context.Context, c *catacomb.Catacomb) error {
		l := ledger.New(ledger.Config{ID: "prod", Store: new(ledgertest.Store), Kinds: cloud.Kinds(10*time.Millisecond, time.Minute)})
		if err := c.Add(l); err != nil {
			return err
		}
		if _, err := l.Create(ctx, "m-old", "vm", "main", cloud.Create); err != nil { // as an earlier process did
			return err
		}

		var left sync.WaitGroup
		left.Add(2)
		r := &reconciler{l, cloud.Create, func(uid string) bool { return uid == "m-new" }, func(string, string) { left.Done() }}
		q := retry.NewQueue(retry.QueueConfig[string]{Name: "machines", Handle: r.handle})
		if err := c.Add(q); err != nil {
			return err
		}
		owners, err := l.Owners(ctx) // some may have stopped being wanted while no process ran
		if err != nil {
			return err
		}
		if err := q.Add(append(owners, "m-new")...); err != nil {
			return err
		}
		left.Wait()
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, vm := range cloud.Resources("") {
		fmt.Println(vm.Owner, "has", vm.ID)
	}
	// Output: m-new has vm-2
}

// The provider reclaims a VM. Once it has stayed unlisted, it is retired and made again.
func ExampleLedger_Retire() {
	const settle = 10 * time.Millisecond
	cloud := ledgertest.NewProvider(1)
	err := catacomb.Run(context.Background(), "provisioner", func(ctx context.Context, c *catacomb.Catacomb) error {
		l := ledger.New(ledger.Config{ID: "prod", Store: new(ledgertest.Store), Kinds: cloud.Kinds(settle, time.Minute)})
		if err := c.Add(l); err != nil {
			return err
		}
		old, err := l.Create(ctx, "m-7f3a", "vm", "main", cloud.Create)
		if err != nil {
			return err
		}
		cloud.Reclaim(old.ID)

		var missing []ledger.Resource
		for ; len(missing) == 0; time.Sleep(settle) {
			if missing, err = l.Missing(ctx); err != nil {
				return err
			}
		}
		if err := l.Retire(ctx, missing[0]); err != nil {
			return err
		}
		vm, err := l.Create(ctx, "m-7f3a", "vm", "main", cloud.Create)
		fmt.Println(vm.ID, "replaces", missing[0].ID)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: vm-2 replaces vm-1
}
