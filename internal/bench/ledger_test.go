package bench

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/retry/ledger"
	"github.com/sexton/sexton/retry/ledger/boltstore"
	"github.com/sexton/sexton/retry/ledger/ledgertest"
)

// BenchmarkLedgerFleet creates a NIC and a VM for each owner, 64 owners at a time,
// restarts, and releases them all at once, on bbolt with every sync. The provider
// is instant, and Settle is a second, which release-s includes.
func BenchmarkLedgerFleet(b *testing.B) {
	for _, owners := range []int{4000, 40000} {
		b.Run(fmt.Sprint("owners=", owners), func(b *testing.B) {
			cloud := ledgertest.NewProvider(1)
			var listed atomic.Int64
			var creating, releasing time.Duration
			for b.Loop() {
				cloud = ledgertest.NewProvider(1)
				listed.Store(0)
				kinds := countListed(cloud.Kinds(time.Second, time.Minute)[1:], &listed)
				path := filepath.Join(b.TempDir(), "ledger.db")
				creating += ledgerProcess(b, path, kinds, func(ctx context.Context, l *ledger.Ledger) error {
					return forEachOwner(owners, 64, func(owner string) error {
						if _, err := l.Create(ctx, owner, ledgertest.NIC, "eth0", cloud.Create); err != nil {
							return err
						}
						_, err := l.Create(ctx, owner, ledgertest.VM, "main", cloud.Create)
						return err
					})
				})
				require.Len(b, cloud.Resources(""), 2*owners)
				releasing += ledgerProcess(b, path, kinds, func(ctx context.Context, l *ledger.Ledger) error {
					return forEachOwner(owners, owners, func(owner string) error { return l.Release(ctx, owner) })
				})
				require.Empty(b, cloud.Resources(""))
			}
			b.ReportMetric(creating.Seconds()/float64(b.N), "create-s")
			b.ReportMetric(releasing.Seconds()/float64(b.N), "release-s")
			calls := cloud.Calls()
			for unit, n := range map[string]int{"creates": calls.Create, "lists": calls.List, "listed": int(listed.Load()), "deletes": calls.Delete} {
				b.ReportMetric(float64(n)/float64(owners), unit+"/owner")
			}
		})
	}
}

// countListed makes each List add the size of its answer to total.
func countListed(kinds []ledger.Kind, total *atomic.Int64) []ledger.Kind {
	for i, k := range kinds {
		kinds[i].List = func(ctx context.Context, owner string) ([]ledger.Resource, error) {
			found, err := k.List(ctx, owner)
			total.Add(int64(len(found)))
			return found, err
		}
	}
	return kinds
}

// ledgerProcess times work, from opening the store to closing it.
func ledgerProcess(b *testing.B, path string, kinds []ledger.Kind, work func(context.Context, *ledger.Ledger) error) time.Duration {
	start := time.Now()
	store, err := boltstore.Open(path)
	require.NoError(b, err)
	ctx := catacomb.WithLogger(b.Context(), slog.New(slog.DiscardHandler))
	require.NoError(b, catacomb.Run(ctx, "bench", func(ctx context.Context, c *catacomb.Catacomb) error {
		l := ledger.New(ledger.Config{ID: "bench", Store: store, Kinds: kinds})
		if err := c.Add(l); err != nil {
			return err
		}
		return work(ctx, l)
	}))
	require.NoError(b, store.Close())
	return time.Since(start)
}

func forEachOwner(owners, atOnce int, f func(owner string) error) error {
	var g errgroup.Group
	g.SetLimit(atOnce)
	for i := range owners {
		g.Go(func() error { return f("machine-" + strconv.Itoa(i)) })
	}
	return g.Wait()
}

// BenchmarkLedgerBoltWrite shows what sharing a sync saves.
func BenchmarkLedgerBoltWrite(b *testing.B) {
	for _, writers := range []int{1, 64, 1024} {
		b.Run(fmt.Sprint("writers=", writers), func(b *testing.B) {
			store, err := boltstore.Open(filepath.Join(b.TempDir(), "ledger.db"))
			require.NoError(b, err)
			defer store.Close()
			value := make([]byte, 300)
			b.ResetTimer()
			require.NoError(b, forEachOwner(b.N, writers, func(key string) error { return store.Swap(b.Context(), key, 0, value) }))
		})
	}
}
