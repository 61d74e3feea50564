//go:build unix

package main

import (
	"context"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/catacombtest"
	"github.com/sexton/sexton/examples/clustercache/internal/cache"
	"github.com/sexton/sexton/examples/clustercache/internal/kube"
)

// An issuer is a mock OIDC issuer, which accepts each refresh token once.
type issuer struct {
	*httptest.Server
	ca       string // the path of its certificate
	key      *rsa.PrivateKey
	subjects sync.Map // by unused refresh token
	hung     atomic.Int32
	onToken  atomic.Pointer[func(login map[string]string)] // runs once, before an answer is sent
}

var base64URL = base64.RawURLEncoding.EncodeToString

func startIssuer(t *testing.T) *issuer {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	i := &issuer{key: key, ca: filepath.Join(t.TempDir(), "ca.pem")}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /.well-known/openid-configuration", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"issuer": "https://%s", "jwks_uri": "https://%[1]s/keys", "token_endpoint": "https://%[1]s/token"}`, r.Host)
	})
	mux.HandleFunc("GET /keys", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"keys": [{"kty": "RSA", "alg": "RS256", "n": %q, "e": "AQAB"}]}`, base64URL(key.N.Bytes()))
	})
	mux.HandleFunc("POST /token", func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("refresh_token") == "hang" {
			i.hung.Add(1)
			<-r.Context().Done()
			return
		}
		w.Header().Set("Content-Type", "application/json")
		subject, ok := i.subjects.LoadAndDelete(r.FormValue("refresh_token"))
		if !ok {
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprint(w, `{"error": "invalid_grant"}`)
			return
		}
		login := i.login(t, subject.(string), time.Hour)
		if hook := i.onToken.Swap(nil); hook != nil {
			(*hook)(login)
		}
		fmt.Fprintf(w, `{"access_token": "unused", "id_token": %q, "refresh_token": %q}`, login["id-token"], login["refresh-token"])
	})
	i.Server = httptest.NewUnstartedServer(mux)
	i.StartTLS()
	t.Cleanup(i.Close)
	require.NoError(t, os.WriteFile(i.ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: i.Certificate().Raw}), 0o600))
	return i
}

// login returns the config of an auth-provider whose id-token lasts for d.
func (i *issuer) login(t *testing.T, subject string, d time.Duration) map[string]string {
	token := base64URL([]byte(`{"alg": "RS256"}`)) + "." +
		base64URL(fmt.Appendf(nil, `{"iss": %q, "aud": "cache", "sub": %q, "exp": %d}`, i.URL, subject, time.Now().Add(d).Unix()))
	sum := sha256.Sum256([]byte(token))
	signature, err := rsa.SignPKCS1v15(nil, i.key, crypto.SHA256, sum[:])
	assert.NoError(t, err)
	refresh := rand.Text()
	i.subjects.Store(refresh, subject)
	return map[string]string{
		"idp-issuer-url": i.URL, "idp-certificate-authority": i.ca, "client-id": "cache",
		"id-token": token + "." + base64URL(signature), "refresh-token": refresh,
	}
}

// An oidcEnv has an API server that trusts the issuer. The subject "guest" may read the
// ConfigMaps of the namespace.
type oidcEnv struct {
	*issuer
	cluster   clientcmdapi.Cluster
	namespace string
}

// write makes a kubeconfig with a context for each login, by renaming.
func (env oidcEnv) write(t *testing.T, path string, logins map[string]map[string]string) {
	contexts := map[string]kube.Endpoint{}
	for name, login := range logins {
		user := clientcmdapi.AuthInfo{AuthProvider: &clientcmdapi.AuthProviderConfig{Name: "oidc", Config: login}}
		contexts[name] = kube.Endpoint{Cluster: env.cluster, User: user}
	}
	require.NoError(t, kube.WriteKubeconfig(path+".new", contexts))
	require.NoError(t, os.Rename(path+".new", path))
}

// start runs the app with the clusters a and b, which use the contexts named.
func (env oidcEnv) start(t *testing.T, kubeconfig, a, b string) instance {
	config := filepath.Join(t.TempDir(), "config.yaml")
	rewrite(t, config, `
kubeconfig: %s
clusters:
- {name: a, context: %s, namespace: %s, resources: [v1/configmaps]}
- {name: b, context: %s, namespace: %[3]s, resources: [v1/configmaps]}`, kubeconfig, a, env.namespace, b)
	return startInstance(catacombtest.Context(t), t, options{config: config})
}

func (env oidcEnv) expectUnusedToken(t *testing.T, kubeconfig string) {
	t.Helper()
	saved, err := clientcmd.LoadFromFile(kubeconfig)
	require.NoError(t, err)
	_, unused := env.subjects.Load(saved.AuthInfos["one"].AuthProvider.Config["refresh-token"])
	assert.True(t, unused, "the kubeconfig has a refresh token that works")
}

func loadEndpoint(t *testing.T, kubeconfig, context string) kube.Endpoint {
	k, err := kube.LoadKubeconfig(kubeconfig)
	require.NoError(t, err)
	e, err := k.Endpoint(context)
	require.NoError(t, err)
	return e
}

func testOIDC(t *testing.T, shared *testEnv) {
	env := oidcEnv{issuer: startIssuer(t), namespace: shared.namespace(t, "a")}
	shared.allow(t, env.namespace, "read", configMaps, "list, watch")
	server, err := shared.plane.NewAPIServer(shared.ctx,
		"--oidc-issuer-url="+env.URL, "--oidc-ca-file="+env.ca, "--oidc-client-id=cache", "--oidc-username-prefix=-")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.Kill()) })
	env.cluster = shared.endpoint(server, "").Cluster
	const a, b, fresh = "/clusters/a/v1/configmaps", "/clusters/b/v1/configmaps", `"fresh":true`
	type logins = map[string]map[string]string

	t.Run("EachUserHasTheirOwnAndANewLoginIsFollowed", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "kubeconfig")
		env.write(t, path, logins{"one": env.login(t, "guest", time.Hour), "two": env.login(t, "stranger", time.Hour)})
		s := env.start(t, path, "one", "two")
		s.await(t, a, http.StatusOK, fresh, `"name":"a"`)
		s.await(t, b, http.StatusServiceUnavailable, "forbidden", "stranger")

		env.write(t, path, logins{"one": env.login(t, "stranger", time.Hour), "two": env.login(t, "guest", time.Hour)})
		s.await(t, a, http.StatusServiceUnavailable, "forbidden", "stranger")
		s.await(t, b, http.StatusOK, fresh)
	})
	for name, without := range map[string]string{"AnExpiredToken": "", "OnlyARefreshToken": "id-token"} {
		t.Run("ARefreshIsSharedAndSavedAndInvalidatesNothing/"+name, func(t *testing.T) {
			path, expired := filepath.Join(t.TempDir(), "kubeconfig"), env.login(t, "guest", -time.Hour)
			delete(expired, without)
			env.write(t, path, logins{"one": expired})
			before := loadEndpoint(t, path, "one")
			s := env.start(t, path, "one", "one")
			s.await(t, a, http.StatusOK, fresh)
			s.await(t, b, http.StatusOK, fresh)
			assert.Equal(t, before, loadEndpoint(t, path, "one"))
			env.expectUnusedToken(t, path)
		})
	}
	t.Run("OnlyALoginOfTheSameSubjectKeepsTheEndpoint", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "kubeconfig")
		logIn := func(subject, without string) kube.Endpoint {
			login := env.login(t, subject, time.Hour)
			delete(login, without)
			env.write(t, path, logins{"one": login})
			return loadEndpoint(t, path, "one")
		}
		assert.Equal(t, logIn("guest", ""), logIn("guest", ""))
		assert.NotEqual(t, logIn("guest", "id-token"), logIn("stranger", "id-token"))
	})
	t.Run("ARotatedTokenIsKeptThoughTheRequestFails", func(t *testing.T) {
		ctx, giveUp := context.WithCancel(t.Context())
		defer giveUp()
		for _, fault := range []func(map[string]string){
			func(login map[string]string) { delete(login, "id-token") },
			func(map[string]string) { giveUp(); time.Sleep(100 * time.Millisecond) }, // for a client to hang up
		} {
			path := filepath.Join(t.TempDir(), "kubeconfig")
			env.write(t, path, logins{"one": env.login(t, "guest", -time.Hour)})
			client := connect(t, loadEndpoint(t, path, "one"))
			env.onToken.Store(&fault)
			assert.Error(t, client.Ready(ctx))
			env.expectUnusedToken(t, path)
			assert.NoError(t, client.Ready(t.Context()))
		}
	})
	t.Run("TokensThatCannotBeSavedAreKept", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "kubeconfig")
		env.write(t, path, logins{"one": env.login(t, "guest", -time.Hour)})
		require.NoError(t, os.Mkdir(path+".clustercache", 0o700)) // unlike a file mode, this stops root too
		for range 2 {
			assert.NoError(t, connect(t, loadEndpoint(t, path, "one")).Ready(t.Context()))
		}
	})
	t.Run("ALoginThatHasRunOutSaysWhyUntilItIsRenewed", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "kubeconfig")
		revoked, bare := env.login(t, "guest", -time.Hour), env.login(t, "guest", -time.Hour)
		revoked["refresh-token"], bare["refresh-token"] = "revoked", ""
		env.write(t, path, logins{"one": revoked, "two": bare})
		s := env.start(t, path, "one", "two")
		s.await(t, a, http.StatusServiceUnavailable, "id-token has expired", "invalid_grant")
		s.await(t, b, http.StatusServiceUnavailable, "id-token has expired", "no refresh-token")

		env.write(t, path, logins{"one": env.login(t, "guest", time.Hour), "two": bare})
		s.await(t, a, http.StatusOK, fresh)
	})
	t.Run("StoppingOutlastsAnIssuerThatHangs", func(t *testing.T) {
		path, login := filepath.Join(t.TempDir(), "kubeconfig"), env.login(t, "guest", -time.Hour)
		login["refresh-token"] = "hang"
		env.write(t, path, logins{"one": login})
		c := newCache(catacombtest.Context(t), t, map[string]cache.Spec{"a": spec(loadEndpoint(t, path, "one"), env.namespace, configMaps)})
		eventually(t, func(t *assert.CollectT) { assert.Positive(t, env.hung.Load()) })
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		defer cancel()
		assert.NoError(t, catacomb.Stop(ctx, c))
	})
}
