package kubestore_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/sexton/sexton/catacomb/catacombtest"
	"github.com/sexton/sexton/retry/ledger"
	"github.com/sexton/sexton/retry/ledger/kubestore"
	"github.com/sexton/sexton/retry/ledger/ledgertest"
)

// TestOnARealServer has the others as subtests, so that they share a control plane.
func TestOnARealServer(t *testing.T) {
	c := startCluster(t)
	for _, test := range []struct {
		name string
		run  func(*testing.T, cluster)
	}{
		{"Conformance", testConformance},
		{"ALedgerReleasesWhatAnEarlierOneCreated", testLedger},
		{"AnyKeyAndValueFitUpToOneMiB", testSizes},
		{"RewritingAValueGivesANewRevision", testSameValue},
		{"WritingADeletedKeyIsAConflict", testDeleted},
		{"StoresShareANamespace", testSharing},
		{"TheStoredFormatIsAsDocumented", testFormat},
		{"ADamagedRecordIsAnError", testDamage},
		{"NoReadAllowsAnOldAnswer", testFreshReads},
		{"ARepeatedWriteIsNoConflict", testRepeat},
		{"AFailureIsNeitherAbsenceNorConflict", testFailures},
		{"AScanGoesOnWhenItsListExpires", testExpiry},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, c) })
	}
}

func testConformance(t *testing.T, c cluster) {
	ledgertest.TestStore(t, func(t *testing.T) ledger.Store { return kubestore.New(c.open(t), "test") })
}

func testLedger(t *testing.T, c cluster) {
	// The connection is the client's, even if a worker's request happened to open it.
	ctx, client, cloud := catacombtest.Context(t, "readLoop"), c.open(t), ledgertest.NewProvider(1)
	config := func() ledger.Config {
		return ledger.Config{ID: "test", Store: kubestore.New(client, "test"), Kinds: cloud.Kinds(10*time.Millisecond, time.Minute)}
	}
	for range 2 {
		require.NoError(t, withLedger(ctx, config(), func(ctx context.Context, l *ledger.Ledger) error {
			return forEachOwner(20, 20, func(owner string) error {
				_, err := l.Create(ctx, owner, ledgertest.VM, "main", cloud.Create)
				return err
			})
		}))
		require.Len(t, cloud.Resources(""), 20)
	}
	require.NoError(t, withLedger(ctx, config(), func(ctx context.Context, l *ledger.Ledger) error {
		return forEachOwner(20, 20, func(owner string) error { return l.Release(ctx, owner) })
	}))
	assert.Empty(t, cloud.Resources(""))
}

func testSizes(t *testing.T, c cluster) {
	const mib = 1 << 20
	for _, contentType := range []string{"application/json", "application/vnd.kubernetes.protobuf"} {
		s := kubestore.New(c.open(t, func(cfg *rest.Config) { cfg.ContentType = contentType }), strings.Repeat("n", 63))
		for key, value := range map[string]string{
			strings.Repeat("Long/", 1000): "",
			"\xff\x00":                    "\xc3\x28",
			"text":                        strings.Repeat("é", (mib-4)/2),
			"zeros":                       strings.Repeat("\x00", mib-5),
		} {
			put(t, s, key, value)
			require.True(t, value == string(get(t, s, key).Value), "%.20q", key)
		}
		assert.Len(t, keys(t, s), 4)

		rev := put(t, s, "k", "kept")
		assert.ErrorContains(t, s.Swap(t.Context(), "k", rev, make([]byte, mib)), "holds 1 MiB")
		assert.ErrorContains(t, s.Swap(t.Context(), "", 0, []byte("v")), "empty key")
		assert.Equal(t, ledger.Entry{Key: "k", Value: []byte("kept"), Rev: rev}, get(t, s, "k"))
	}
}

func testSameValue(t *testing.T, c cluster) {
	s := kubestore.New(c.open(t), "test")
	for range 3 {
		old := put(t, s, "k", "v")
		require.NoError(t, s.Swap(t.Context(), "k", old, []byte("v")))
		require.ErrorIs(t, s.Swap(t.Context(), "k", old, []byte("v")), ledger.ErrConflict)
	}
}

func testDeleted(t *testing.T, c cluster) {
	s := kubestore.New(c.open(t), "test")
	rev := put(t, s, "k", "v")
	require.NoError(t, s.Swap(t.Context(), "k", rev, nil))
	assert.ErrorIs(t, s.Swap(t.Context(), "k", rev, []byte("w")), ledger.ErrConflict)
	assert.ErrorIs(t, s.Swap(t.Context(), "k", rev, nil), ledger.ErrConflict)
	assert.ErrorIs(t, s.Swap(t.Context(), "k", -1, []byte("w")), ledger.ErrConflict)
	assert.Empty(t, keys(t, s))
}

func testSharing(t *testing.T, c cluster) {
	client := c.open(t)
	a, b := kubestore.New(client, "a"), kubestore.New(client, "a-b")
	put(t, a, "k", "of a")
	copied := only(t, client)
	copied.ObjectMeta = metav1.ObjectMeta{Name: copied.Name + "-copy", Labels: copied.Labels}
	for _, cm := range []*v1.ConfigMap{copied, {ObjectMeta: metav1.ObjectMeta{Name: "a-settings"}}} {
		_, err := client.Create(t.Context(), cm, metav1.CreateOptions{})
		require.NoError(t, err)
	}
	put(t, b, "k", "of b")
	put(t, b, "l", "of b")

	assert.Equal(t, "of a", string(get(t, a, "k").Value))
	assert.Equal(t, []string{"k"}, keys(t, a))
	assert.Equal(t, []string{"k", "l"}, keys(t, b))
}

// only returns the one ConfigMap of a namespace.
func only(t *testing.T, client corev1.ConfigMapInterface) *v1.ConfigMap {
	list, err := client.List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	require.Len(t, list.Items, 1)
	return &list.Items[0]
}

// Programs in use have stored this, so it must stay readable.
func testFormat(t *testing.T, c cluster) {
	namespace := c.namespace(t)
	_, err := c.server.Do(t.Context(), http.MethodPost, "/api/v1/namespaces/"+namespace+"/configmaps", `
metadata:
  name: machines-2c70e12b7a0646f92279f427c7b38e7334d8e538
  labels: {sexton-store: machines}
  annotations: {sexton-format: "1", sexton-replaces: "4711"}
data: {key: key, value: value}`)
	require.NoError(t, err)
	client := c.connect(t, namespace)
	s := kubestore.New(client, "machines")
	assert.Equal(t, "value", string(get(t, s, "key").Value))

	old := only(t, client)
	put(t, s, "key", "\xff")
	cm := only(t, client)
	assert.Equal(t, old.Labels, cm.Labels)
	assert.Equal(t, map[string]string{"sexton-format": "1", "sexton-replaces": old.ResourceVersion}, cm.Annotations)
	assert.Equal(t, map[string]string{"key": "key"}, cm.Data)
	assert.Equal(t, map[string][]byte{"value": {0xff}}, cm.BinaryData)
}

func testDamage(t *testing.T, c cluster) {
	for want, damage := range map[string]func(*v1.ConfigMap){
		"lacks the label":            func(cm *v1.ConfigMap) { cm.Labels = nil },
		`sexton-format is "2"`:       func(cm *v1.ConfigMap) { cm.Annotations["sexton-format"] = "2" },
		"lacks its key or its value": func(cm *v1.ConfigMap) { delete(cm.Data, "value") },
		"not that of its key":        func(cm *v1.ConfigMap) { cm.Data["key"] = "other" },
	} {
		client := c.open(t)
		s := kubestore.New(client, "test")
		put(t, s, "k", "v")
		cm := only(t, client)
		damage(cm)
		_, err := client.Update(t.Context(), cm, metav1.UpdateOptions{})
		require.NoError(t, err)

		_, err = s.Get(t.Context(), "k")
		assert.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, cm.Name)
		if cm.Labels != nil {
			_, err = scan(t.Context(), s)
			assert.ErrorContains(t, err, want)
		}
	}
}

// With any resourceVersion in a read, the server may answer from a cache that lags.
func testFreshReads(t *testing.T, c cluster) {
	reads := 0
	s := kubestore.New(c.open(t, intercept(func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		reads++
		assert.NotContains(t, r.URL.Query(), "resourceVersion")
		return next.RoundTrip(r)
	})), "test")
	for range 2 {
		get(t, s, "k")
		keys(t, s)
	}
	assert.Equal(t, 4, reads, "each read asks the server")
}

func answer(r *http.Request, code int, header http.Header) *http.Response {
	header.Set("Content-Type", "text/plain")
	return &http.Response{Request: r, StatusCode: code, Header: header, Body: io.NopCloser(strings.NewReader("from a proxy"))}
}

func testRepeat(t *testing.T, c cluster) {
	lose := false
	s := kubestore.New(c.open(t, intercept(func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		response, err := next.RoundTrip(r)
		if !lose || err != nil {
			return response, err
		}
		lose = false
		return answer(r, http.StatusGatewayTimeout, http.Header{"Retry-After": {"0"}}), response.Body.Close()
	})), "test")
	for _, value := range [][]byte{[]byte("created"), []byte("updated"), nil} {
		rev := get(t, s, "k").Rev
		lose = true
		assert.ErrorContains(t, s.Swap(t.Context(), "k", rev, value), "may have taken effect")
		assert.Equal(t, value, get(t, s, "k").Value)
	}
}

// assertFails checks that each kind of call fails, with want in its error.
func assertFails(t *testing.T, s ledger.Store, want string) {
	t.Helper()
	ctx := t.Context()
	_, getErr := s.Get(ctx, "k")
	_, scanErr := scan(ctx, s)
	v := []byte("v")
	for i, err := range []error{getErr, scanErr, s.Swap(ctx, "k", 0, v), s.Swap(ctx, "k", 1, v), s.Swap(ctx, "k", 0, nil), s.Swap(ctx, "k", 1, nil)} {
		assert.ErrorContains(t, err, want, "call %d", i)
		assert.NotErrorIs(t, err, ledger.ErrConflict, "call %d", i)
	}
}

func testFailures(t *testing.T, c cluster) {
	assertFails(t, kubestore.New(c.connect(t, "default"), "test"), "forbidden")
	assertFails(t, kubestore.New(c.open(t, intercept(func(r *http.Request, _ http.RoundTripper) (*http.Response, error) {
		return answer(r, http.StatusNotFound, http.Header{}), nil
	})), "test"), "could not find")

	admin := func(cfg *rest.Config) { cfg.BearerToken = c.plane.AdminToken }
	err := kubestore.New(c.connect(t, "missing", admin), "test").Swap(t.Context(), "k", 0, []byte("v"))
	assert.ErrorContains(t, err, `namespaces "missing" not found`)
}

// A slowLister asks for short pages, and does not return the first until the server
// has compacted its revision away.
type slowLister struct {
	corev1.ConfigMapInterface
	t    *testing.T
	once sync.Once
}

func (l *slowLister) List(ctx context.Context, options metav1.ListOptions) (*v1.ConfigMapList, error) {
	assert.Positive(l.t, options.Limit)
	options.Limit = 3
	page, err := l.ConfigMapInterface.List(ctx, options)
	l.once.Do(func() {
		require.NoError(l.t, err)
		options.Continue = page.Continue
		require.Eventually(l.t, func() bool {
			_, _ = l.Create(ctx, &v1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "other-"}}, metav1.CreateOptions{})
			_, err := l.ConfigMapInterface.List(ctx, options)
			return apierrors.IsResourceExpired(err)
		}, time.Minute, 200*time.Millisecond)
	})
	return page, err
}

func testExpiry(t *testing.T, c cluster) {
	var err error
	c.server, err = c.plane.NewAPIServer(t.Context(), "--etcd-compaction-interval=1s", "--watch-cache=false")
	require.NoError(t, err)
	client := c.open(t)
	want := strings.Split("abcdefghij", "")
	for _, key := range want {
		put(t, kubestore.New(client, "test"), key, "v")
	}
	assert.Equal(t, want, keys(t, kubestore.New(&slowLister{ConfigMapInterface: client, t: t}, "test")))

	require.NoError(t, c.server.Kill())
	assertFails(t, kubestore.New(client, "test"), "kubestore: ")
}

func TestBadArgumentsAreErrors(t *testing.T) {
	assertFails(t, kubestore.New(nil, "test"), "no client")
	assertFails(t, new(kubestore.Store), "no client")
	unused := struct{ corev1.ConfigMapInterface }{}
	for _, name := range []string{"", "Upper", "a/b", "a,b=c", "a-", strings.Repeat("n", 64)} {
		assertFails(t, kubestore.New(unused, name), "1 to 63 lower-case")
	}
}
