package kubestore_test

import (
	"context"
	"log"
	"time"

	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/retry/ledger"
	"github.com/sexton/sexton/retry/ledger/kubestore"
	"github.com/sexton/sexton/retry/ledger/ledgertest"
)

// Every replica runs the same code, with the same namespace, store name and ledger ID.
func Example() {
	cloud := ledgertest.NewProvider(1)
	err := catacomb.Run(context.Background(), "replica", func(ctx context.Context, c *catacomb.Catacomb) error {
		cfg, err := rest.InClusterConfig()
		if err != nil {
			return err
		}
		cfg.QPS = -1
		client, err := corev1.NewForConfig(cfg)
		if err != nil {
			return err
		}
		l := ledger.New(ledger.Config{
			ID:    "prod",
			Store: kubestore.New(client.ConfigMaps("my-operator"), "machines"),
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
