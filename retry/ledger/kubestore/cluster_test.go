package kubestore_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/catacombtest"
	"github.com/sexton/sexton/internal/controlplane"
	"github.com/sexton/sexton/retry/ledger"
)

func TestMain(m *testing.M) { catacombtest.Main(m) }

// A cluster is a real API server. Its clients have only the rights that doc.go asks for.
type cluster struct {
	plane  *controlplane.Plane
	server *controlplane.APIServer
}

func startCluster(t testing.TB) cluster {
	plane := controlplane.ForTest(t)
	return cluster{plane, plane.Server}
}

func (c cluster) namespace(t testing.TB) string {
	doc, err := os.ReadFile("doc.go")
	require.NoError(t, err)
	rules := regexp.MustCompile(`\[\{apiGroups.*`).Find(doc)
	namespace, err := c.server.NewNamespace(t.Context(), "  "+string(rules))
	require.NoError(t, err)
	return namespace
}

func (c cluster) connect(t testing.TB, namespace string, edits ...func(*rest.Config)) corev1.ConfigMapInterface {
	cfg := &rest.Config{
		Host:            c.server.URL,
		BearerToken:     c.plane.UserToken,
		TLSClientConfig: rest.TLSClientConfig{CAData: c.plane.CA},
		QPS:             -1,
	}
	for _, edit := range edits {
		edit(cfg)
	}
	client, err := corev1.NewForConfig(cfg)
	require.NoError(t, err)
	return client.ConfigMaps(namespace)
}

// open returns a client for a new namespace.
func (c cluster) open(t testing.TB, edits ...func(*rest.Config)) corev1.ConfigMapInterface {
	return c.connect(t, c.namespace(t), edits...)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// intercept makes a client send its requests through f.
func intercept(f func(*http.Request, http.RoundTripper) (*http.Response, error)) func(*rest.Config) {
	return func(cfg *rest.Config) {
		cfg.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return roundTripper(func(r *http.Request) (*http.Response, error) { return f(r, next) })
		})
	}
}

// put writes key whatever its revision, and returns the new one.
func put(t testing.TB, s ledger.Store, key, value string) int64 {
	require.NoError(t, s.Swap(t.Context(), key, get(t, s, key).Rev, []byte(value)))
	return get(t, s, key).Rev
}

func get(t testing.TB, s ledger.Store, key string) ledger.Entry {
	e, err := s.Get(t.Context(), key)
	require.NoError(t, err)
	return e
}

func scan(ctx context.Context, s ledger.Store) (keys []string, _ error) {
	for e, err := range s.Scan(ctx, "") {
		if err != nil {
			return nil, err
		}
		keys = append(keys, e.Key)
	}
	return keys, nil
}

func keys(t testing.TB, s ledger.Store) []string {
	keys, err := scan(t.Context(), s)
	require.NoError(t, err)
	return keys
}

// forEachOwner calls f for n owners, atOnce at a time.
func forEachOwner(n, atOnce int, f func(owner string) error) error {
	var g errgroup.Group
	g.SetLimit(atOnce)
	for i := range n {
		g.Go(func() error { return f(fmt.Sprintf("machine-%05d", i)) })
	}
	return g.Wait()
}

// withLedger runs a ledger for as long as use does, as one run of a program would.
func withLedger(ctx context.Context, cfg ledger.Config, use func(context.Context, *ledger.Ledger) error) error {
	return catacomb.Run(ctx, "replica", func(ctx context.Context, c *catacomb.Catacomb) error {
		l := ledger.New(cfg)
		if err := c.Add(l); err != nil {
			return err
		}
		return use(ctx, l)
	})
}
