package etcdstore_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/catacombtest"
	"github.com/sexton/sexton/retry"
	"github.com/sexton/sexton/retry/ledger"
	"github.com/sexton/sexton/retry/ledger/etcdstore"
	"github.com/sexton/sexton/retry/ledger/ledgertest"
)

func TestConformance(t *testing.T) {
	etcd := startServer(t)
	ledgertest.TestStore(t, func(t *testing.T) ledger.Store { return etcdstore.New(etcd.client, "/"+t.Name()+"/") })
}

func keys(t *testing.T, s ledger.Store) (keys []string) {
	for e, err := range s.Scan(t.Context(), "") {
		require.NoError(t, err)
		keys = append(keys, e.Key)
	}
	return keys
}

func TestStoreKeepsToItsPrefix(t *testing.T) {
	etcd := startServer(t)
	a, b := etcdstore.New(etcd.client, "/a/"), etcdstore.New(etcd.client, "/ab/")
	require.NoError(t, a.Swap(t.Context(), "k", 0, []byte("v")))
	require.NoError(t, b.Swap(t.Context(), "k", 0, []byte("v")))
	assert.Error(t, a.Swap(t.Context(), "", 0, []byte("v")))
	assert.Equal(t, []string{"k"}, keys(t, a))
	assert.Equal(t, []string{"/a/k", "/ab/k"}, keys(t, etcdstore.New(etcd.client, "")))
}

type countingKV struct {
	clientv3.KV
	gets int
}

func (kv *countingKV) Get(ctx context.Context, key string, opts ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	kv.gets++
	return kv.KV.Get(ctx, key, opts...)
}

func TestScanIsPagedAndSurvivesCompactionAndRestart(t *testing.T) {
	const n = 1300
	etcd := startServer(t)
	kv := &countingKV{KV: etcd.client}
	store := etcdstore.New(kv, "/p/")
	key := func(i int) string { return fmt.Sprintf("%04d", i) }
	var g errgroup.Group
	for i := range n {
		g.Go(func() error { return store.Swap(t.Context(), key(i), 0, []byte("v")) })
	}
	require.NoError(t, g.Wait())

	i := 0
	for e, err := range store.Scan(t.Context(), "") {
		require.NoError(t, err)
		require.Equal(t, key(i), e.Key)
		switch i++; i {
		case 1:
			put, err := etcd.client.Put(t.Context(), "elsewhere", "v")
			require.NoError(t, err)
			_, err = etcd.client.Compact(t.Context(), put.Header.Revision)
			require.NoError(t, err)
		case n / 2:
			etcd.restart()
		}
	}
	assert.Equal(t, n, i)
	assert.Equal(t, 3, kv.gets)
}

func TestUnreachableEtcdIsNeitherAbsenceNorConflict(t *testing.T) {
	etcd := startServer(t)
	store := etcdstore.New(etcd.client, "/p/")
	etcd.kill()
	for _, call := range []func(context.Context) error{
		func(ctx context.Context) error { _, err := store.Get(ctx, "k"); return err },
		func(ctx context.Context) error { return store.Swap(ctx, "k", 0, []byte("v")) },
		func(ctx context.Context) (err error) {
			for _, err = range store.Scan(ctx, "") {
			}
			return err
		},
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		err := call(ctx)
		cancel()
		assert.ErrorContains(t, err, "etcdstore: ")
		assert.NotErrorIs(t, err, ledger.ErrConflict)
	}
}

func TestNilClientIsAnError(t *testing.T) {
	for _, client := range []clientv3.KV{nil, (*clientv3.Client)(nil)} {
		_, err := etcdstore.New(client, "/p/").Get(t.Context(), "k")
		assert.ErrorContains(t, err, "no client")
	}
}

// Each writer counts on a key of its own, so any conflict is a write that was
// repeated or a read that was stale.
func TestRestartUnderLoadLosesNoAcknowledgedWrite(t *testing.T) {
	etcd := startServer(t)
	store := etcdstore.New(etcd.client, "/p/")
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()

	var stop atomic.Bool
	wrote := make(chan struct{})
	g, ctx := errgroup.WithContext(ctx)
	for w := range 16 {
		g.Go(func() error {
			key, acknowledged, uncertain := strconv.Itoa(w), 0, false
			for !stop.Load() && ctx.Err() == nil {
				e, err := store.Get(ctx, key)
				if err != nil {
					continue
				}
				n, _ := strconv.Atoi(string(e.Value))
				if n < acknowledged || n > acknowledged && !uncertain {
					return fmt.Errorf("key %s is at %d, after %d was acknowledged", key, n, acknowledged)
				}
				switch err := store.Swap(ctx, key, e.Rev, []byte(strconv.Itoa(n+1))); {
				case err == nil:
					acknowledged, uncertain = n+1, false
					select {
					case wrote <- struct{}{}:
					default:
					}
				case errors.Is(err, ledger.ErrConflict) && !uncertain:
					return fmt.Errorf("key %s: a conflict with nobody", key)
				default:
					uncertain = true
				}
			}
			return ctx.Err()
		})
	}
	for round := range 3 {
		if round > 0 {
			etcd.restart()
		}
		for range 100 {
			select {
			case <-wrote:
			case <-ctx.Done():
			}
		}
	}
	stop.Store(true)
	assert.NoError(t, g.Wait())
}

func TestReplicasLeaveNoOrphanThroughRestartsOfEtcd(t *testing.T) {
	const owners, settle = 60, 100 * time.Millisecond
	etcd := startServer(t)
	cloud := ledgertest.NewProvider(1)
	cloud.SetFaults(ledgertest.Faults{Latency: 5 * time.Millisecond, Lag: settle, LateCreate: 0.1, LostDelete: 0.1})
	ctx, cancel := context.WithTimeout(catacomb.WithLogger(t.Context(), slog.New(slog.DiscardHandler)), 2*time.Minute)
	t.Cleanup(cancel)

	var replicas [2]*ledger.Ledger
	for i := range replicas {
		store := etcdstore.New(etcd.connect(), "/sexton/")
		replicas[i] = ledger.New(ledger.Config{ID: "test", Store: store, Kinds: cloud.Kinds(settle, 2*time.Second)})
		root := new(catacomb.Catacomb)
		require.NoError(t, catacomb.Invoke(context.WithoutCancel(ctx), catacomb.Plan{Site: root, Init: []catacomb.Worker{replicas[i]}}))
		catacombtest.Own(t, root)
	}

	// Both replicas do op for every owner, and etcd restarts once they are under way.
	underLoad := func(op func(ctx context.Context, l *ledger.Ledger, owner string) error) {
		var g errgroup.Group
		underWay := make(chan struct{}, 2*owners)
		for i := range 2 * owners {
			g.Go(func() error {
				defer func() { underWay <- struct{}{} }()
				return retry.Do(ctx, "op", retry.Policy{}, func(ctx context.Context) error {
					return op(ctx, replicas[i%2], strconv.Itoa(i/2))
				})
			})
		}
		<-underWay
		etcd.restart()
		require.NoError(t, g.Wait())
	}

	underLoad(func(ctx context.Context, l *ledger.Ledger, owner string) error {
		for _, kind := range []string{ledgertest.NIC, ledgertest.VM} {
			if _, err := l.Create(ctx, owner, kind, "main", cloud.Create); err != nil {
				return err
			}
		}
		return nil
	})
	assert.Len(t, cloud.Resources(""), 2*owners)

	underLoad(func(ctx context.Context, l *ledger.Ledger, owner string) error { return l.Release(ctx, owner) })
	assert.Empty(t, cloud.Resources(""))
}
