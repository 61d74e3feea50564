package cache

import (
	"context"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/sexton/sexton/catacomb/catacombtest"
	"github.com/sexton/sexton/examples/clustercache/internal/kube"
	"github.com/sexton/sexton/watcher"
)

func object(n int) *unstructured.Unstructured {
	o := new(unstructured.Unstructured)
	o.SetName(strconv.Itoa(n))
	o.SetResourceVersion(strconv.Itoa(n + 1))
	return o
}

// A streamResult is the state of a reflector some time after its server began a streaming list.
type streamResult struct {
	fresh                   bool
	streams, lists, objects int
}

// runStream has serve answer each streaming list, until that is stopped.
func runStream(t *testing.T, d time.Duration, serve func(*watch.RaceFreeFakeWatcher)) (result streamResult) {
	ctx, c := catacombtest.Owner(t)
	api := &stubAPI{watch: func() watch.Interface { return watch.NewRaceFreeFake() }}
	api.stream = func(ctx context.Context) (watch.Interface, error) {
		result.streams++
		if serve == nil { // not even the headers come
			<-ctx.Done()
			return nil, ctx.Err()
		}
		time.Sleep(3 * time.Millisecond)
		w := watch.NewRaceFreeFake()
		return w, c.Go("server", func(context.Context) error { serve(w); return nil })
	}
	s := newCluster("a", Spec{Resources: []kube.Resource{pods}}, new(watcher.Value[struct{}])).stores[pods]
	ctx, cancel := context.WithCancel(ctx)
	time.AfterFunc(d, func() {
		s.cluster.update(func() { result.fresh, result.objects = s.state == watchState{}, len(s.objects) })
		cancel()
	})
	require.ErrorIs(t, (&reflectorRun{store: s, api: api}).run(ctx), context.Canceled)
	result.lists = len(api.lists)
	return result
}

// trickle sends an event each second, for ever.
func trickle(kind watch.EventType) func(*watch.RaceFreeFakeWatcher) {
	return func(w *watch.RaceFreeFakeWatcher) {
		for n := 0; !w.IsStopped(); n++ {
			w.Action(kind, object(n))
			time.Sleep(time.Second)
		}
	}
}

func TestAStreamingListThatDoesNotFinishFallsBackToAPlainOne(t *testing.T) {
	for name, test := range map[string]struct {
		within time.Duration
		serve  func(*watch.RaceFreeFakeWatcher)
	}{
		"it ends early":        {time.Second, func(w *watch.RaceFreeFakeWatcher) { w.Add(object(1)); w.Stop() }},
		"it expires":           {time.Second, func(w *watch.RaceFreeFakeWatcher) { w.Error(&apierrors.NewResourceExpired("too old").ErrStatus) }},
		"it is throttled":      {2 * time.Second, func(w *watch.RaceFreeFakeWatcher) { w.Error(&apierrors.NewTooManyRequests("busy", 1).ErrStatus) }},
		"it never opens":       {11 * time.Second, nil},
		"it falls silent":      {11 * time.Second, func(w *watch.RaceFreeFakeWatcher) { w.Add(object(1)) }},
		"only changes follow":  {11 * time.Second, trickle(watch.Modified)},
		"only other bookmarks": {11 * time.Second, trickle(watch.Bookmark)},
		"new objects follow":   {131 * time.Second, trickle(watch.Added)},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				assert.Equal(t, streamResult{fresh: true, streams: 1, lists: 1}, runStream(t, test.within, test.serve))
			})
		})
	}
}

func TestASlowStreamingListFinishesAndGoesOnAsTheWatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		result := runStream(t, time.Hour, func(w *watch.RaceFreeFakeWatcher) {
			for n := range 10 {
				w.Add(object(n))
				time.Sleep(9 * time.Second)
			}
			end := object(10)
			end.SetAnnotations(map[string]string{metav1.InitialEventsAnnotationKey: "true"})
			w.Action(watch.Bookmark, end)
			for n := range 2 {
				time.Sleep(10 * time.Minute)
				w.Add(object(11 + n))
			}
		})
		assert.Equal(t, streamResult{fresh: true, streams: 1, objects: 12}, result)
	})
}
