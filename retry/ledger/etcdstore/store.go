package etcdstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/sexton/sexton/retry/ledger"
)

const (
	// pageSize is how many entries Scan asks for at once.
	pageSize = 500

	// maxInFlight bounds the requests outstanding. When thousands of owners
	// are released at once, etcd would refuse most as "too many requests".
	maxInFlight = 256
)

// A Store is a [ledger.Store] in etcd. Use [New] to get one.
type Store struct {
	kv       clientv3.KV
	prefix   string
	inFlight chan struct{}
}

// New returns a store that puts prefix before each of its keys. End the prefix
// with a separator, as in "/sexton/", and keep nothing else under it.
//
// The client, usually a *clientv3.Client, stays the caller's to configure and
// close. It must not serve reads from a cache.
func New(client clientv3.KV, prefix string) *Store {
	if c, ok := client.(*clientv3.Client); ok && c == nil {
		client = nil
	}
	return &Store{kv: client, prefix: prefix, inFlight: make(chan struct{}, maxInFlight)}
}

// Get implements [ledger.Store].
func (s *Store) Get(ctx context.Context, key string) (ledger.Entry, error) {
	resp, err := request(ctx, s, func() (*clientv3.GetResponse, error) { return s.kv.Get(ctx, s.prefix+key) })
	if err != nil {
		return ledger.Entry{}, fmt.Errorf("etcdstore: get %q: %w", s.prefix+key, err)
	}
	if len(resp.Kvs) == 0 {
		return ledger.Entry{Key: key}, nil
	}
	return s.entry(resp.Kvs[0]), nil
}

// Swap implements [ledger.Store]. It never repeats a request that may have
// reached etcd, as the repeat would report a conflict with its own write.
func (s *Store) Swap(ctx context.Context, key string, rev int64, value []byte) error {
	if key == "" {
		return errors.New("etcdstore: empty key")
	}
	key = s.prefix + key
	write := clientv3.OpDelete(key)
	if value != nil {
		write = clientv3.OpPut(key, string(value))
	}
	resp, err := request(ctx, s, func() (*clientv3.TxnResponse, error) {
		return s.kv.Txn(ctx).If(clientv3.Compare(clientv3.ModRevision(key), "=", rev)).Then(write).Commit()
	})
	if err != nil {
		return fmt.Errorf("etcdstore: swap %q: %w", key, err)
	}
	if !resp.Succeeded {
		return ledger.ErrConflict
	}
	return nil
}

// Scan implements [ledger.Store]. Each page is read at the latest revision, so
// a compaction cannot fail a slow scan.
func (s *Store) Scan(ctx context.Context, prefix string) iter.Seq2[ledger.Entry, error] {
	prefix = s.prefix + prefix
	end := clientv3.GetPrefixRangeEnd(prefix)
	return func(yield func(ledger.Entry, error) bool) {
		for from := cmp.Or(prefix, "\x00"); ; { // etcd has no empty key
			resp, err := request(ctx, s, func() (*clientv3.GetResponse, error) {
				return s.kv.Get(ctx, from, clientv3.WithRange(end), clientv3.WithLimit(pageSize))
			})
			if err != nil {
				yield(ledger.Entry{}, fmt.Errorf("etcdstore: scan %q: %w", prefix, err))
				return
			}
			for _, kv := range resp.Kvs {
				from = string(kv.Key) + "\x00"
				if !yield(s.entry(kv), nil) {
					return
				}
			}
			if !resp.More {
				return
			}
		}
	}
}

func (s *Store) entry(kv *mvccpb.KeyValue) ledger.Entry {
	return ledger.Entry{Key: strings.TrimPrefix(string(kv.Key), s.prefix), Value: kv.Value, Rev: kv.ModRevision}
}

// request calls send once there is room for another request.
func request[T any](ctx context.Context, s *Store, send func() (*T, error)) (*T, error) {
	if s.kv == nil {
		return nil, errors.New("no client was given to New")
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	select {
	case s.inFlight <- struct{}{}:
		defer func() { <-s.inFlight }()
		return send()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
