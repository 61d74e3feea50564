package boltstore_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/retry/ledger"
	"github.com/sexton/sexton/retry/ledger/boltstore"
	"github.com/sexton/sexton/retry/ledger/ledgertest"
)

func Example() {
	dir, err := os.MkdirTemp("", "state")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	cloud := ledgertest.NewProvider(1)
	for _, machine := range []string{"m-1", "m-2"} { // two lives of one program
		err := catacomb.Run(context.Background(), "provisioner", func(ctx context.Context, c *catacomb.Catacomb) error {
			store, err := boltstore.Open(filepath.Join(dir, "ledger.db"))
			if err != nil {
				return err
			}
			// A Defer runs after the ledger has stopped.
			if err := c.Defer("store", func(context.Context) error { return store.Close() }); err != nil {
				return err
			}
			l := ledger.New(ledger.Config{ID: "prod", Store: store, Kinds: cloud.Kinds(time.Minute, time.Minute)})
			if err := c.Add(l); err != nil {
				return err
			}
			if _, err := l.Create(ctx, machine, "vm", "main", cloud.Create); err != nil {
				return err
			}
			owners, err := l.Owners(ctx)
			fmt.Println(owners)
			return err
		})
		if err != nil {
			fmt.Println(err)
		}
	}
	// Output:
	// [m-1]
	// [m-1 m-2]
}
