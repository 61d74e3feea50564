package etcdstore_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/retry"
	"github.com/sexton/sexton/retry/ledger"
	"github.com/sexton/sexton/retry/ledger/etcdstore"
	"github.com/sexton/sexton/retry/ledger/ledgertest"
)

// A link forwards connections to a member. Once cut, it drops what either side sends and
// closes nothing, as a network does.
type link struct {
	url     string
	cut     atomic.Bool
	dropped atomic.Int64 // bytes
}

type linkWriter struct {
	*link
	to net.Conn
}

func (w linkWriter) Write(p []byte) (int, error) {
	if w.cut.Load() {
		w.dropped.Add(int64(len(p)))
		return len(p), nil
	}
	return w.to.Write(p)
}

func startLink(t *testing.T, to *server) *link {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	l := &link{url: fmt.Sprint("http://", listener.Addr())}
	var copying sync.WaitGroup
	t.Cleanup(func() { _ = listener.Close(); copying.Wait() })
	copying.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			member, err := net.Dial("tcp", strings.TrimPrefix(to.clientURL, "http://"))
			if err != nil {
				_ = client.Close()
				continue
			}
			copying.Go(func() { _, _ = io.Copy(linkWriter{l, client}, member) })
			copying.Go(func() {
				_, _ = io.Copy(linkWriter{l, member}, client)
				_, _ = member.Close(), client.Close()
			})
		}
	})
	return l
}

// follower returns the index of a member that is not the leader.
func follower(t *testing.T, members []*server) int {
	status, err := members[0].client.Status(t.Context(), members[0].clientURL)
	require.NoError(t, err)
	if status.Leader == status.Header.MemberId {
		return 1
	}
	return 0
}

func TestLedgerGoesOnWithOneOfThreeMembersUnreachable(t *testing.T) {
	const owners = 30
	members := startCluster(t, 3)
	var links []*link
	config := clientv3.Config{Logger: zap.NewNop(), DialKeepAliveTime: 10 * time.Second, DialKeepAliveTimeout: 3 * time.Second}
	for _, m := range members {
		l := startLink(t, m)
		links, config.Endpoints = append(links, l), append(config.Endpoints, l.url)
	}
	client, err := clientv3.New(config)
	require.NoError(t, err)
	defer client.Close()

	cloud := ledgertest.NewProvider(1)
	ctx, cancel := context.WithTimeout(catacomb.WithLogger(t.Context(), slog.New(slog.DiscardHandler)), 2*time.Minute)
	defer cancel()
	forEachOwner := func(ctx context.Context, attempts int, op func(ctx context.Context, owner string) error) error {
		var g errgroup.Group
		for i := range owners {
			g.Go(func() error {
				return retry.Do(ctx, "op", retry.Policy{Attempts: attempts}, func(ctx context.Context) error { return op(ctx, strconv.Itoa(i)) })
			})
		}
		return g.Wait()
	}
	require.NoError(t, catacomb.Run(ctx, "replica", func(ctx context.Context, c *catacomb.Catacomb) error {
		l := ledger.New(ledger.Config{ID: "test", Store: etcdstore.New(client, "/sexton/"), Kinds: cloud.Kinds(100*time.Millisecond, 5*time.Second)})
		require.NoError(t, c.Add(l))
		create := func(kind string) func(context.Context, string) error {
			return func(ctx context.Context, owner string) error {
				_, err := l.Create(ctx, owner, kind, "main", cloud.Create)
				return err
			}
		}
		require.NoError(t, forEachOwner(ctx, 3, create(ledgertest.NIC)))

		lost := follower(t, members)
		links[lost].cut.Store(true)
		members[lost].kill()
		// Without keepalive, every third call hangs for good, and a Create makes four.
		require.NoError(t, forEachOwner(ctx, 3, create(ledgertest.VM)))
		assert.Positive(t, links[lost].dropped.Load(), "the client was using that member")
		assert.Len(t, cloud.Resources(""), 2*owners)
		return forEachOwner(ctx, 3, l.Release)
	}))
	assert.Empty(t, cloud.Resources(""))
}
