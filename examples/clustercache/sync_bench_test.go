//go:build unix

package main

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/connrotation"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/examples/clustercache/internal/cache"
)

const benchObjects = 10_000

// BenchmarkSync fills the cache and a bare informer in turn, from one server, each
// on a new connection. It reports the medians of the time to sync and of the heap
// held afterwards, and the cache's figures over the informer's.
func BenchmarkSync(b *testing.B) {
	env := newTestEnv(b)
	namespace := env.namespace(b)
	env.populate(b, namespace)
	ctx := catacomb.WithLogger(b.Context(), slog.New(slog.DiscardHandler))

	candidates := []*candidate{{name: "cache", sync: env.syncCache}, {name: "informer", sync: env.syncInformer}}
	ours, bare := candidates[0], candidates[1]
	env.syncInformer(ctx, b, namespace)() // so that neither pays for the server's first list
	for b.Loop() {
		for _, s := range candidates {
			s.measure(ctx, b, namespace)
		}
		slices.Reverse(candidates)
	}

	b.ReportMetric(0, "ns/op")
	for _, s := range candidates {
		b.ReportMetric(median(s.seconds)*1e3, s.name+"-ms")
		b.ReportMetric(median(s.bytes)/1e6, s.name+"-MB")
	}
	b.ReportMetric(median(ours.seconds)/median(bare.seconds), "time-ratio")
	b.ReportMetric(median(ours.bytes)/median(bare.bytes), "heap-ratio")
}

type candidate struct {
	name           string
	sync           func(ctx context.Context, b *testing.B, namespace string) (stop func())
	seconds, bytes []float64
}

func (s *candidate) measure(ctx context.Context, b *testing.B, namespace string) {
	before, began := heap(), time.Now()
	stop := s.sync(ctx, b, namespace)
	s.seconds = append(s.seconds, time.Since(began).Seconds())
	held := heap() - before
	s.bytes = append(s.bytes, held)
	stop()

	// The runtime can keep a stopped timer until it is due, and with it all the objects.
	// The next candidate would then seem to need no memory.
	freed := func() bool { return heap()-before < held/10 }
	require.Eventually(b, freed, time.Minute, 100*time.Millisecond, "the %s's objects were not freed", s.name)
}

func (env *testEnv) syncCache(ctx context.Context, b *testing.B, namespace string) (stop func()) {
	c, err := cache.New(ctx, backoff)
	require.NoError(b, err)
	changes := c.Watch("benchmark")
	require.NoError(b, c.Add(changes))
	require.NoError(b, c.Apply(map[string]cache.Spec{"bench": spec(env.admin, namespace, configMaps)}))
	for !c.Status()[0].Fresh {
		_, err := changes.Next(ctx)
		require.NoError(b, err)
	}
	require.Equal(b, benchObjects, c.Status()[0].Resources[0].Objects)
	return func() { require.NoError(b, catacomb.Stop(ctx, c)) }
}

// syncInformer is client-go alone, with no handler and no index.
func (env *testEnv) syncInformer(ctx context.Context, b *testing.B, namespace string) (stop func()) {
	dialer := connrotation.NewDialer(new(net.Dialer).DialContext)
	client, err := dynamic.NewForConfig(&rest.Config{
		Host:            env.admin.Cluster.Server,
		BearerToken:     env.admin.User.Token,
		TLSClientConfig: rest.TLSClientConfig{CAData: env.admin.Cluster.CertificateAuthorityData},
		Dial:            dialer.DialContext,
	})
	require.NoError(b, err)
	api := client.Resource(configMaps.GVR()).Namespace(namespace)
	informer := toolscache.NewSharedInformer(&toolscache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (apiruntime.Object, error) {
			return api.List(ctx, options)
		},
		WatchFuncWithContext: api.Watch,
	}, &unstructured.Unstructured{}, 0)

	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { informer.RunWithContext(ctx) })
	<-informer.HasSyncedChecker().Done() // WaitForCacheSync would add up to 100 ms of polling
	return func() {
		require.Len(b, informer.GetStore().ListKeys(), benchObjects)
		cancel()
		running.Wait()
		dialer.CloseAll()
	}
}

func (env *testEnv) populate(b *testing.B, namespace string) {
	var writers errgroup.Group
	writers.SetLimit(16)
	for i := range benchObjects {
		writers.Go(func() error {
			object := &unstructured.Unstructured{Object: map[string]any{"data": map[string]any{"settings": strings.Repeat("x", 256)}}}
			object.SetName(fmt.Sprint("object-", i))
			object.SetLabels(map[string]string{"app": "benchmark"})
			_, err := env.api(configMaps, namespace).Create(env.ctx, object, metav1.CreateOptions{})
			return err
		})
	}
	require.NoError(b, writers.Wait())
}

func heap() float64 {
	runtime.GC()
	runtime.GC() // the first only moves pooled buffers aside
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
