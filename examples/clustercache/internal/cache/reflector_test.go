package cache

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"github.com/sexton/sexton/catacomb/catacombtest"
	"github.com/sexton/sexton/examples/clustercache/internal/kube"
	"github.com/sexton/sexton/retry"
	"github.com/sexton/sexton/watcher"
	"github.com/sexton/sexton/watcher/watchertest"
)

var pods = kube.Resource{Version: "v1", Resource: "pods"}

// A stubAPI lists no objects, and without stream has no streaming lists.
type stubAPI struct {
	dynamic.ResourceInterface
	watch  func() watch.Interface
	stream func(context.Context) (watch.Interface, error)
	lists  []metav1.ListOptions
}

func (s *stubAPI) List(_ context.Context, options metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	s.lists = append(s.lists, options)
	list := new(unstructured.UnstructuredList)
	list.SetResourceVersion("7")
	return list, nil
}

func (s *stubAPI) Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	if options.SendInitialEvents != nil && s.stream != nil {
		return s.stream(ctx)
	} else if options.SendInitialEvents != nil {
		return nil, apierrors.NewBadRequest("no streaming lists")
	}
	return s.watch(), nil
}

// runReflector runs a reflector for at most a minute.
func runReflector(t *testing.T, api *stubAPI) error {
	cl := newCluster("a", Spec{Resources: []kube.Resource{pods}}, new(watcher.Value[struct{}]))
	ctx, cancel := context.WithTimeout(catacombtest.Context(t), time.Minute)
	defer cancel()
	return (&reflectorRun{store: cl.stores[pods], api: api}).run(ctx)
}

func TestAListIsNeverFromAnOldCacheOfTheServers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := &stubAPI{watch: watch.NewEmptyWatch}
		require.Error(t, runReflector(t, api))
		require.Len(t, api.lists, 1)
		assert.Empty(t, api.lists[0].ResourceVersion)
	})
}

func TestAWatchThatOpensButNeverWorksEndsTheReflector(t *testing.T) {
	for name, open := range map[string]func() watch.Interface{
		"a 429 in the stream": func() watch.Interface {
			w := watch.NewRaceFreeFake()
			w.Error(&apierrors.NewTooManyRequests("busy", 1).ErrStatus)
			return w
		},
		"a broken connection": func() watch.Interface {
			time.Sleep(10 * time.Second) // client-go's own retries
			return watch.NewEmptyWatch()
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			assert.ErrorIs(t, runReflector(t, &stubAPI{watch: open}), errWatchEnded, name)
		})
	}
}

func TestAnIdleWatchThatIsCutIsResumed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := &stubAPI{watch: func() watch.Interface {
			w := watch.NewRaceFreeFake()
			time.AfterFunc(7*time.Second, w.Stop)
			return w
		}}
		assert.ErrorIs(t, runReflector(t, api), context.DeadlineExceeded)
		assert.Len(t, api.lists, 1)
	})
}

func TestWatchersAreNotifiedWhenAHungProbeMakesDataStale(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, err := New(catacombtest.Context(t), retry.Backoff{})
		require.NoError(t, err)
		catacombtest.Own(t, c)
		cl := newCluster("a", Spec{}, &c.changed) // it has no workers, as if they hung
		cl.probeState = probeState{lastSuccess: time.Now()}
		c.mu.Lock()
		c.clusters = map[string]*cluster{"a": cl}
		c.mu.Unlock()
		time.Sleep(2 * time.Second)

		changes := c.Watch("test")
		catacombtest.Own(t, changes)
		watchertest.Next(t, changes)
		watchertest.Quiet(t, changes, 10*time.Second)
		watchertest.Next(t, changes)
		assert.False(t, c.Status()[0].Fresh)
		assert.LessOrEqual(t, time.Since(cl.probeState.lastSuccess), 15*time.Second)
	})
}
