//go:build unix

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb/catacombtest"
	"github.com/sexton/sexton/examples/clustercache/internal/kube"
	"github.com/sexton/sexton/internal/controlplane"
)

// newConfig writes a config, beside a kubeconfig with the contexts admin and guest.
func (env *testEnv) newConfig(t *testing.T, format string, args ...any) string {
	dir := t.TempDir()
	contexts := map[string]kube.Endpoint{"admin": env.admin, "guest": env.guest}
	require.NoError(t, kube.WriteKubeconfig(filepath.Join(dir, "kubeconfig"), contexts))
	path := filepath.Join(dir, "config.yaml")
	rewrite(t, path, format, args...)
	return path
}

func rewrite(t *testing.T, path, format string, args ...any) {
	require.NoError(t, os.WriteFile(path+".new", fmt.Appendf(nil, format, args...), 0o600))
	require.NoError(t, os.Rename(path+".new", path))
}

// An instance is the URL of a running clustercache.
type instance string

func listen(t *testing.T) (net.Listener, instance) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener, instance("http://" + listener.Addr().String())
}

// startInstance runs the app in this process.
func startInstance(ctx context.Context, t *testing.T, opts options) instance {
	listener, s := listen(t)
	a, err := startApp(ctx, listener, opts)
	require.NoError(t, err)
	catacombtest.Own(t, a)
	return s
}

// startProgram runs clustercache in a process of its own, with no settings from
// this one's environment.
func startProgram(t *testing.T, environ []string, args ...string) *controlplane.Process {
	program, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.Command(program, append([]string{"-listen", "127.0.0.1:0"}, args...)...)
	cmd.Env = append(environ, asProgram+"=1", "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	p, err := controlplane.StartProcess(cmd, filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	catacombtest.Own(t, p)
	return p
}

func startReplica(t *testing.T, config string) (*controlplane.Process, instance) {
	p := startProgram(t, nil, "-config", config, "-leader-elect")
	return p, instance(awaitLog(t, p, `listening .*url=(\S+)`)[1])
}

func awaitLog(t *testing.T, p *controlplane.Process, pattern string) []string {
	t.Helper()
	re := regexp.MustCompile(pattern)
	eventually(t, func(t *assert.CollectT) { assert.Regexp(t, re, p.Log()) })
	return re.FindStringSubmatch(p.Log())
}

// expect checks the code of an answer, and that its body contains each of want.
func (s instance) expect(t require.TestingT, path string, code int, want ...string) string {
	if t, ok := t.(testing.TB); ok {
		t.Helper()
	}
	got, body, err := get(context.Background(), string(s)+path)
	require.NoError(t, err)
	require.Equal(t, code, got, "%s: %s", path, body)
	for _, text := range want {
		require.Contains(t, body, text)
	}
	return body
}

func (s instance) await(t *testing.T, path string, code int, want ...string) {
	t.Helper()
	eventually(t, func(t *assert.CollectT) { s.expect(t, path, code, want...) })
}

func decode[T any](t require.TestingT, body string) (v T) {
	require.NoError(t, json.Unmarshal([]byte(body), &v))
	return v
}
