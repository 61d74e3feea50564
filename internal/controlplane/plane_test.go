package controlplane

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

// asParent, in the environment, makes the test binary start a plane, print its
// addresses, and wait to be killed.
const asParent = "CONTROLPLANE_TEST_AS_PARENT"

func TestMain(m *testing.M) {
	if os.Getenv(asParent) == "" {
		goleak.VerifyTestMain(m)
	}
	p, err := Start(context.Background())
	if err != nil {
		panic(err)
	}
	fmt.Println(strings.TrimPrefix(p.etcdURL, "http://"), strings.TrimPrefix(p.Server.URL, "https://"))
	<-p.etcd.Dead()
}

func TestTheUserHasOnlyItsRoleAcrossARestart(t *testing.T) {
	p, ctx := ForTest(t), t.Context()
	s := p.Server
	namespace, err := s.NewNamespace(ctx, `- {apiGroups: [""], resources: [configmaps], verbs: [list]}`)
	require.NoError(t, err)
	check := func() {
		_, err := s.send(ctx, p.UserToken, http.MethodGet, "/api/v1/namespaces/"+namespace+"/configmaps", "")
		require.NoError(t, err)
		_, err = s.send(ctx, p.UserToken, http.MethodGet, "/api/v1/namespaces/default/configmaps", "")
		require.ErrorContains(t, err, "403 Forbidden")
	}
	check()

	require.NoError(t, s.Kill())
	_, err = s.Do(ctx, http.MethodGet, "/readyz", "")
	require.ErrorContains(t, err, "refused")
	require.NoError(t, s.Start(ctx))
	check()

	require.NoError(t, p.Close())
	assert.NoDirExists(t, p.dir)
	assert.ErrorContains(t, s.Start(ctx), "closed")
}

func TestTheServersDieWithAKilledParent(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux offers this")
	}
	if _, err := Find(); err != nil {
		Missing(t, err)
	}
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), asParent+"=1", "TMPDIR="+t.TempDir())
	parent, err := StartProcess(cmd, filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	defer parent.Kill()
	require.Eventually(t, func() bool { return strings.HasSuffix(parent.Log(), "\n") }, 3*time.Minute, 50*time.Millisecond)
	addresses := strings.Fields(parent.Log())
	require.Len(t, addresses, 2)

	listening := func(address string) bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	}
	require.True(t, listening(addresses[0]) && listening(addresses[1]))
	parent.Kill()
	require.NoError(t, parent.Wait())
	assert.Eventually(t, func() bool { return !listening(addresses[0]) && !listening(addresses[1]) }, time.Minute, 50*time.Millisecond)
}

func TestAServerThatFailsIsReportedWithItsLog(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("it needs a shell")
	}
	broken, scratch := filepath.Join(t.TempDir(), "broken"), t.TempDir()
	require.NoError(t, os.WriteFile(broken, []byte("#!/bin/sh\necho no such flag\nexit 2\n"), 0o700))
	t.Setenv("TEST_ASSET_ETCD", broken)
	t.Setenv("TEST_ASSET_KUBE_APISERVER", broken)
	t.Setenv("TMPDIR", scratch)
	_, err := Start(t.Context())
	require.ErrorContains(t, err, "no such flag")
	left, err := os.ReadDir(scratch)
	require.NoError(t, err)
	assert.Empty(t, left)
}

// An outcome is a TB that records how it was ended.
type outcome struct {
	TB
	ended chan string
}

func (o outcome) Skip(args ...any)  { o.end("skip: ", args) }
func (o outcome) Fatal(args ...any) { o.end("fail: ", args) }

func (o outcome) end(how string, args []any) {
	o.ended <- how + fmt.Sprint(args...)
	runtime.Goexit()
}

func TestWithoutTheProgramsATestSkipsOrFailsInCI(t *testing.T) {
	for _, name := range []string{"PATH", "KUBEBUILDER_ASSETS", "TEST_ASSET_ETCD", "TEST_ASSET_KUBE_APISERVER"} {
		t.Setenv(name, "")
	}
	for ci, want := range map[string]string{"": "skip", "true": "fail"} {
		t.Setenv("CI", ci)
		o := outcome{t, make(chan string)}
		go ForTest(o)
		assert.Regexp(t, `(?s)^`+want+`: .*install-control-plane\.sh`, <-o.ended)
	}
}
