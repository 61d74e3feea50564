package etcdstore_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/sexton/sexton/catacomb/catacombtest"
)

func TestMain(m *testing.M) { catacombtest.Main(m) }

// etcdBinary returns $TEST_ASSET_ETCD, or else builds the version that
// testdata/etcd pins. The go command keeps that in its cache.
var etcdBinary = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("TEST_ASSET_ETCD"); path != "" {
		return path, nil
	}
	cmd := exec.Command("go", "tool", "-n", "go.etcd.io/etcd/server/v3")
	cmd.Dir, cmd.Stderr = "testdata/etcd", os.Stderr
	cmd.Env = append(os.Environ(), "GOWORK=off")
	out, err := cmd.Output()
	return strings.TrimSpace(string(out)), err
})

// A server is an etcd process on loopback.
type server struct {
	t                  *testing.T
	name, dir          string
	peers              []string
	running            context.Context // ends when the process does
	clientURL, peerURL string
	kill               func()
	client             *clientv3.Client
}

func startServer(t *testing.T) *server { return startCluster(t, 1)[0] }

func startCluster(t *testing.T, size int) []*server {
	urls := freeURLs(t, 2*size)
	members, peers := make([]*server, size), make([]string, size)
	for i := range members {
		members[i] = &server{t: t, name: fmt.Sprint("member", i), dir: t.TempDir(), clientURL: urls[i], peerURL: urls[size+i]}
		peers[i] = members[i].name + "=" + members[i].peerURL
	}
	for _, s := range members {
		s.peers, s.client = peers, s.connect()
		s.launch()
		t.Cleanup(func() { s.kill() })
	}
	for _, s := range members {
		s.awaitServing()
	}
	return members
}

func freeURLs(t *testing.T, n int) []string {
	urls := make([]string, n)
	for i := range urls {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		defer l.Close()
		urls[i] = fmt.Sprint("http://", l.Addr())
	}
	return urls
}

func (s *server) connect() *clientv3.Client {
	eager := backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1, MaxDelay: 20 * time.Millisecond}
	client, err := clientv3.New(clientv3.Config{
		Endpoints:   []string{s.clientURL},
		Logger:      zap.NewNop(),
		DialOptions: []grpc.DialOption{grpc.WithConnectParams(grpc.ConnectParams{Backoff: eager, MinConnectTimeout: 10 * time.Second})},
	})
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = client.Close() })
	return client
}

// launch runs etcd on the server's data.
func (s *server) launch() {
	binary, err := etcdBinary()
	require.NoError(s.t, err, "building etcd; TEST_ASSET_ETCD can name one instead")
	log, err := os.Create(filepath.Join(s.dir, "log"))
	require.NoError(s.t, err)
	defer log.Close()

	heartbeat := 10 // milliseconds
	if len(s.peers) > 1 {
		heartbeat = 200 // or a busy machine causes elections
	}
	cmd := exec.Command(binary, "--name", s.name, "--data-dir", filepath.Join(s.dir, "data"),
		"--listen-client-urls", s.clientURL, "--advertise-client-urls", s.clientURL,
		"--listen-peer-urls", s.peerURL, "--initial-advertise-peer-urls", s.peerURL, "--initial-cluster", strings.Join(s.peers, ","),
		"--heartbeat-interval", fmt.Sprint(heartbeat), "--election-timeout", fmt.Sprint(10*heartbeat), "--log-level", "warn")
	cmd.Stdout, cmd.Stderr = log, log
	require.NoError(s.t, cmd.Start())
	running, exited := context.WithCancel(context.Background())
	go func() {
		defer exited()
		_ = cmd.Wait()
	}()
	s.kill = func() {
		_ = cmd.Process.Kill()
		<-running.Done()
	}
	s.running = running
}

func (s *server) awaitServing() {
	ctx, cancel := context.WithTimeout(s.running, time.Minute)
	defer cancel()
	if _, err := s.client.Get(ctx, "ready"); err != nil {
		out, _ := os.ReadFile(filepath.Join(s.dir, "log"))
		s.t.Fatalf("etcd did not start: %v\n%s", err, out)
	}
}

// restart kills etcd without warning, and starts it again.
func (s *server) restart() {
	s.kill()
	s.launch()
	s.awaitServing()
}
