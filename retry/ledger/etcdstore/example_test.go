package etcdstore_test

import (
	"context"
	"log"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/retry/ledger"
	"github.com/sexton/sexton/retry/ledger/etcdstore"
	"github.com/sexton/sexton/retry/ledger/ledgertest"
)

// Every replica runs the same code, with the same prefix and ledger ID.
func Example() {
	cloud := ledgertest.NewProvider(1)
	err := catacomb.Run(context.Background(), "replica", func(ctx context.Context, c *catacomb.Catacomb) error {
		client, err := clientv3.New(clientv3.Config{
			Endpoints: []string{"127.0.0.1:2379"},
			// Without these, one unreachable member stalls the ledger.
			DialKeepAliveTime:    10 * time.Second,
			DialKeepAliveTimeout: 3 * time.Second,
		})
		if err != nil {
			return err
		}
		if err := c.Defer("etcd client", func(context.Context) error { return client.Close() }); err != nil {
			return err
		}
		l := ledger.New(ledger.Config{
			ID:    "prod",
			Store: etcdstore.New(client, "/sexton/"),
			Kinds: cloud.Kinds(time.Minute, 10*time.Minute),
		})
		if err := c.Add(l); err != nil {
			return err
		}
		_, err = l.Create(ctx, "machine-7f3a", ledgertest.VM, "main", cloud.Create)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
}
