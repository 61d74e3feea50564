package kube

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/sexton/sexton/catacomb"
)

// This file serves "auth-provider: oidc". client-go's plugin does not suit a program that
// runs for long: it keeps the first tokens that it sees for a server, whichever user they
// belong to and however the file changes, and its refresh has no time limit.

// An oidcAccount is a user in a kubeconfig.
type oidcAccount struct{ kubeconfig, user, issuer, clientID string }

// An oidcLogin has one person's tokens. Its connections share it, since an issuer may
// accept a refresh token only once.
type oidcLogin struct {
	// refreshing is full during a refresh. No two logins have the same one, so
	// reflect.DeepEqual tells them apart here, and never reads what mu guards.
	refreshing chan struct{}
	account    oidcAccount

	mu      sync.Mutex
	loaded  map[string]string // the provider's config, as last read from the kubeconfig
	current map[string]string // the same, after any refreshes since
}

// logins has the latest *oidcLogin of each oidcAccount that has been in the config.
var logins sync.Map

// loadOIDC returns the login in a provider's config. New tokens for the same person
// leave it the same login, and so make no new endpoint.
func loadOIDC(kubeconfig, user string, config map[string]string) *oidcLogin {
	a := oidcAccount{kubeconfig, user, config["idp-issuer-url"], config["client-id"]}
	if l, ok := logins.Load(a); ok && l.(*oidcLogin).reload(config) {
		return l.(*oidcLogin)
	}
	l := &oidcLogin{refreshing: make(chan struct{}, 1), account: a, loaded: config, current: config}
	logins.Store(a, l)
	return l
}

// reload takes the tokens in config, or reports false if they may be someone else's.
func (l *oidcLogin) reload(config map[string]string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	subject := claimsOf(config["id-token"]).Sub
	switch {
	case maps.Equal(config, l.loaded):
	case maps.Equal(config, l.current), subject != "" && subject == claimsOf(l.current["id-token"]).Sub:
		l.loaded, l.current = config, config
	default:
		return false
	}
	return true
}

type claims struct {
	Sub string
	Exp float64
}

// claimsOf checks nothing, which is the server's job. What is no JWT has long expired.
func claimsOf(token string) (c claims) {
	if parts := strings.Split(token, "."); len(parts) == 3 {
		payload, _ := base64.RawURLEncoding.DecodeString(parts[1])
		_ = json.Unmarshal(payload, &c)
	}
	return c
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func (l *oidcLogin) authorize(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		token, err := l.token(r.Context())
		if err != nil {
			return nil, fmt.Errorf("the OIDC login of user %q: %w", l.account.user, err)
		}
		r = r.Clone(r.Context())
		r.Header.Set("Authorization", "Bearer "+token)
		return next.RoundTrip(r)
	})
}

func (l *oidcLogin) token(ctx context.Context) (string, error) {
	select {
	case l.refreshing <- struct{}{}:
		defer func() { <-l.refreshing }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	l.mu.Lock()
	loaded, config := l.loaded, l.current
	l.mu.Unlock()
	if expires := time.Unix(int64(claimsOf(config["id-token"]).Exp), 0); time.Until(expires) > 10*time.Second {
		return config["id-token"], nil
	}

	next, err := refresh(ctx, config)
	if next != nil {
		l.mu.Lock()
		if maps.Equal(l.current, config) { // else someone has logged in meanwhile
			l.current = next
		}
		l.mu.Unlock()
		if err := l.account.save(next, loaded, config); err != nil {
			catacomb.Logger(ctx).Warn("the refreshed OIDC tokens are kept only in memory", "error", err)
		}
	}
	if err != nil {
		return "", fmt.Errorf("its id-token has expired, and was not refreshed: %w", err)
	}
	return next["id-token"], nil
}

// saving keeps two accounts in one kubeconfig from undoing each other's writes.
var saving sync.Mutex

// save writes next to the kubeconfig as kubectl would, since the refresh token there may
// have been used up. It replaces only what was loaded or last saved, never a newer login.
func (a oidcAccount) save(next, loaded, saved map[string]string) error {
	saving.Lock()
	defer saving.Unlock()
	path, err := filepath.EvalSymlinks(a.kubeconfig)
	if err != nil {
		return err
	}
	file, err := clientcmd.LoadFromFile(path)
	if err != nil {
		return err
	}
	user := file.AuthInfos[a.user]
	if user == nil || user.AuthProvider == nil || !maps.Equal(user.AuthProvider.Config, loaded) && !maps.Equal(user.AuthProvider.Config, saved) {
		return nil
	}
	user.AuthProvider.Config = next
	// By renaming, so that half a file is never read.
	if err := clientcmd.WriteToFile(*file, path+".clustercache"); err != nil {
		return err
	}
	return os.Rename(path+".clustercache", path)
}
