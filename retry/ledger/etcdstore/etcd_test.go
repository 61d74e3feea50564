package etcdstore_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/sexton/sexton/catacomb/catacombtest"
	"github.com/sexton/sexton/internal/controlplane"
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
	clientURL, peerURL string
	process            *controlplane.Process
	client             *clientv3.Client
}

func startServer(t *testing.T) *server { return startCluster(t, 1)[0] }

func startCluster(t *testing.T, size int) []*server {
	ports, err := controlplane.FreePorts(2 * size)
	require.NoError(t, err)
	const loopback = "http://127.0.0.1:"
	members, peers := make([]*server, size), make([]string, size)
	for i := range members {
		members[i] = &server{t: t, name: fmt.Sprint("member", i), dir: t.TempDir(), clientURL: loopback + ports[i], peerURL: loopback + ports[size+i]}
		peers[i] = members[i].name + "=" + members[i].peerURL
	}
	for _, s := range members {
		s.peers, s.client = peers, s.connect()
		s.launch()
		t.Cleanup(s.kill)
	}
	for _, s := range members {
		s.awaitServing()
	}
	return members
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

	heartbeat := 10 // milliseconds
	if len(s.peers) > 1 {
		heartbeat = 200 // or a busy machine causes elections
	}
	cmd := exec.Command(binary, "--name", s.name, "--data-dir", filepath.Join(s.dir, "data"),
		"--listen-client-urls", s.clientURL, "--advertise-client-urls", s.clientURL,
		"--listen-peer-urls", s.peerURL, "--initial-advertise-peer-urls", s.peerURL, "--initial-cluster", strings.Join(s.peers, ","),
		"--heartbeat-interval", fmt.Sprint(heartbeat), "--election-timeout", fmt.Sprint(10*heartbeat), "--log-level", "warn")
	s.process, err = controlplane.StartProcess(cmd, filepath.Join(s.dir, "log"))
	require.NoError(s.t, err)
}

func (s *server) kill() {
	s.process.Kill()
	assert.NoError(s.t, s.process.Wait())
}

func (s *server) awaitServing() {
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	_, err := s.client.Get(ctx, "ready")
	require.NoError(s.t, err, "etcd did not start:\n%s", s.process.Log())
}

// restart kills etcd without warning, and starts it again.
func (s *server) restart() {
	s.kill()
	s.launch()
	s.awaitServing()
}
