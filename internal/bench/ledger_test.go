package bench

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"log/slog"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/retry"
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
				creating += createFleet(b, path, kinds, cloud, owners)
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

func createFleet(b *testing.B, path string, kinds []ledger.Kind, cloud *ledgertest.Provider, owners int) time.Duration {
	took := ledgerProcess(b, path, kinds, func(ctx context.Context, l *ledger.Ledger) error {
		return forEachOwner(owners, 64, func(owner string) error {
			if _, err := l.Create(ctx, owner, ledgertest.NIC, "eth0", cloud.Create); err != nil {
				return err
			}
			_, err := l.Create(ctx, owner, ledgertest.VM, "main", cloud.Create)
			return err
		})
	})
	require.Len(b, cloud.Resources(""), 2*owners)
	return took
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
	runLedger(b, store, kinds, work)
	require.NoError(b, store.Close())
	return time.Since(start)
}

func runLedger(b testing.TB, store ledger.Store, kinds []ledger.Kind, work func(context.Context, *ledger.Ledger) error) {
	ctx := catacomb.WithLogger(b.Context(), slog.New(slog.DiscardHandler))
	require.NoError(b, catacomb.Run(ctx, "bench", func(ctx context.Context, c *catacomb.Catacomb) error {
		l := ledger.New(ledger.Config{ID: "bench", Store: store, Kinds: kinds})
		if err := c.Add(l); err != nil {
			return err
		}
		return work(ctx, l)
	}))
}

func ownerName(i int) string { return "machine-" + strconv.Itoa(i) }

func forEachOwner(owners, atOnce int, f func(owner string) error) error {
	var g errgroup.Group
	g.SetLimit(atOnce)
	for i := range owners {
		g.Go(func() error { return f(ownerName(i)) })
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

// BenchmarkLedgerTryRelease releases the fleet of BenchmarkLedgerFleet with TryRelease,
// from a queue. It reports the most memory that Go held for the whole program, which
// includes the simulated provider, and the most goroutines.
func BenchmarkLedgerTryRelease(b *testing.B) {
	const owners = 40000
	for b.Loop() {
		cloud := ledgertest.NewProvider(1)
		kinds := cloud.Kinds(time.Second, time.Minute)[1:]
		path := filepath.Join(b.TempDir(), "ledger.db")
		createFleet(b, path, kinds, cloud, owners)
		before, stop := cloud.Calls(), watchPeaks(b)
		took := ledgerProcess(b, path, kinds, func(ctx context.Context, l *ledger.Ledger) error {
			return tryReleaseAll(ctx, l, owners)
		})
		stop()
		require.Empty(b, cloud.Resources(""))
		b.ReportMetric(took.Seconds(), "release-s")
		b.ReportMetric(float64(cloud.Calls().List-before.List)/owners, "lists/owner")
	}
}

func tryReleaseAll(ctx context.Context, l *ledger.Ledger, owners int) error {
	var left sync.WaitGroup
	q := retry.NewQueue(retry.QueueConfig[string]{Workers: 64, Handle: func(ctx context.Context, owner string) (time.Duration, error) {
		err := l.TryRelease(ctx, owner)
		if again, ok := retry.AfterDelay(err); ok {
			return again, nil
		}
		if err == nil {
			left.Done()
		}
		return 0, err
	}})
	return catacomb.Run(ctx, "reconciler", func(_ context.Context, c *catacomb.Catacomb) error {
		err := c.Add(q)
		for i := 0; i < owners && err == nil; i++ {
			left.Add(1)
			err = q.Add(ownerName(i))
		}
		if err == nil {
			left.Wait()
		}
		return err
	})
}

// watchPeaks samples the process until stop is called, which reports what it saw.
func watchPeaks(b *testing.B) (stop func()) {
	debug.FreeOSMemory()
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	read := func() float64 {
		metrics.Read(samples)
		return float64(samples[0].Value.Uint64()-samples[1].Value.Uint64()) / 1e6
	}
	b.ReportMetric(read(), "start-MB")
	var memory float64
	var goroutines int
	var stopped atomic.Bool
	var sampler sync.WaitGroup
	sampler.Go(func() {
		for ; !stopped.Load(); time.Sleep(5 * time.Millisecond) {
			memory, goroutines = max(memory, read()), max(goroutines, runtime.NumGoroutine())
		}
	})
	return func() {
		stopped.Store(true)
		sampler.Wait()
		b.ReportMetric(memory, "peak-MB")
		b.ReportMetric(float64(goroutines), "peak-goroutines")
	}
}

// BenchmarkLedgerOwners calls Owners beside the tombstones of 100,000 owners that each
// had a NIC and a VM.
func BenchmarkLedgerOwners(b *testing.B) {
	const tombstones = 100000
	for _, name := range []string{"bolt", "memory"} {
		b.Run(name, func(b *testing.B) {
			var store ledger.Store = new(ledgertest.Store)
			if name == "bolt" {
				file, err := boltstore.Open(filepath.Join(b.TempDir(), "ledger.db"))
				require.NoError(b, err)
				defer file.Close()
				store = file
			}
			kinds := ledgertest.NewProvider(1).Kinds(time.Second, time.Minute)[1:]
			runLedger(b, store, kinds, func(ctx context.Context, l *ledger.Ledger) error {
				require.NoError(b, forEachOwner(tombstones, 2048, func(owner string) error {
					return store.Swap(ctx, "bench/"+owner, 0, tombstone(owner))
				}))
				b.ReportAllocs()
				for b.Loop() {
					if owners, err := l.Owners(ctx); err != nil || len(owners) > 0 {
						return fmt.Errorf("%d owners: %w", len(owners), err)
					}
				}
				return nil
			})
		})
	}
}

// tombstone returns a finished release, as docs/ledger.md describes it.
func tombstone(owner string) []byte {
	at := strconv.Quote(time.Now().UTC().Format(time.RFC3339Nano))
	resource := func(kind, name string) string {
		var parts []byte
		for _, part := range []string{"bench", owner, kind, name} {
			parts = append(binary.BigEndian.AppendUint64(parts, uint64(len(part))), part...)
		}
		sum := sha256.Sum256(parts)
		return fmt.Sprintf(`{"kind":%q,"name":%q,"token":"%x","id":"%[1]s-123456","returned":%[4]s}`, kind, name, sum[:16], at)
	}
	return fmt.Appendf(nil, `{"version":1,"owner":%q,"resources":[%s,%s],"released":%[4]s,"sighted":%[4]s,"unlisted":{"nic":%[4]s,"vm":%[4]s},"finished":%[4]s}`,
		owner, resource("nic", "eth0"), resource("vm", "main"), at)
}

// A countingStore counts its writes.
type countingStore struct {
	ledgertest.Store
	writes atomic.Int64
}

func (s *countingStore) Swap(ctx context.Context, key string, rev int64, value []byte) error {
	s.writes.Add(1)
	return s.Store.Swap(ctx, key, rev, value)
}

// TestLedgerSlowDelete counts the calls that release a VM whose delete takes five
// minutes. It is a test because a benchmark cannot run on synctest's clock.
func TestLedgerSlowDelete(t *testing.T) {
	for _, settle := range []time.Duration{10 * time.Millisecond, time.Second, 10 * time.Second, 2 * time.Minute, 10 * time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			cloud, store := ledgertest.NewProvider(1), new(countingStore)
			cloud.SetFaults(ledgertest.Faults{DeleteTakes: 5 * time.Minute})
			runLedger(t, store, cloud.Kinds(settle, time.Minute)[2:], func(ctx context.Context, l *ledger.Ledger) error {
				_, err := l.Create(ctx, "m", ledgertest.VM, "main", cloud.Create)
				require.NoError(t, err)
				store.writes.Store(0)
				before, start := cloud.Calls(), time.Now()
				require.NoError(t, l.Release(ctx, "m"))
				deletes, lists, writes := cloud.Calls().Delete, cloud.Calls().List-before.List, int(store.writes.Load())
				t.Logf("Settle %v: %d deletes, %d lists and %d writes in %v", settle, deletes, lists, writes, time.Since(start).Round(time.Second))
				require.LessOrEqual(t, max(deletes, lists, writes), 15)
				return nil
			})
		})
	}
}
