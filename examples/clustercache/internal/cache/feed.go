package cache

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/examples/clustercache/internal/kube"
	"github.com/sexton/sexton/retry"
)

var errWatchEnded = errors.New("the watch ended and cannot be resumed")

// shortWatch is longer than any sleep of the reflector's between two watches.
const shortWatch = 2 * time.Second

// A feed is one life of a reflector: a list, and then watches for as long as each
// can take up where the last left off. It stands on both sides of the reflector,
// as its source and its store, to learn when the data is fresh.
type feed struct {
	*store
	api dynamic.ResourceInterface

	listed, watching atomic.Bool
	synced           chan struct{} // has a value once both are true

	// The last watch: when it was opened, and from which resource version.
	opened time.Time
	from   string
}

// startFeed returns when the store is fresh. Both of its waits are named, so a
// resource that never syncs is in the log and the report, with the reason.
func startFeed(ctx context.Context, c *catacomb.Catacomb, client *kube.Client, s *store, backoff retry.Backoff) error {
	s.cluster.update(func() { s.starts++ })
	name := s.resource.String()
	f := &feed{store: s, api: client.Resource(s.resource.GVR()), synced: make(chan struct{}, 1)}

	err := retry.Until(ctx, "discovery of "+name, retry.Wait{
		Backoff:        backoff,
		AttemptTimeout: 30 * time.Second,
		OnProgress:     func(p retry.Progress) { s.setFault(p.Reason) },
	}, func(ctx context.Context) (bool, string, error) {
		namespaced, err := client.Namespaced(ctx, s.resource)
		if namespaced {
			f.api = client.Resource(s.resource.GVR()).Namespace(s.cluster.spec.Namespace)
		}
		return true, "", err
	})
	if err != nil {
		return err
	}

	const listing = "listing its objects"
	s.setFault(listing)
	if err := c.Keep("reflector", f.run); err != nil {
		return err
	}
	return retry.Until(ctx, "sync of "+name, retry.Wait{Wake: f.synced}, func(context.Context) (bool, string, error) {
		return f.listed.Load() && f.watching.Load(), listing, nil
	})
}

// run calls ListAndWatch once, where the reflector's Run would loop. That makes a
// failure the set's to count, report and back off from.
func (f *feed) run(ctx context.Context) error {
	fault := "reconnecting"
	defer func() { f.setFault(fault) }()

	logger := logr.FromSlogHandler(catacomb.Logger(ctx).Handler())
	source := &toolscache.ListWatch{ListWithContextFunc: f.list, WatchFuncWithContext: f.watch}
	reflector := toolscache.NewReflectorWithOptions(source, &unstructured.Unstructured{}, f, toolscache.ReflectorOptions{
		Name:            f.resource.String(),
		TypeDescription: f.resource.String(),
		// One of the reflector's sleeps ignores the context, so keep them all short.
		Backoff: &wait.Backoff{Duration: 500 * time.Millisecond, Jitter: 1},
	})
	err := reflector.ListAndWatchWithContext(logr.NewContext(ctx, logger))
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err == nil {
		err = errWatchEnded
	}
	fault = err.Error()
	return err
}

func (f *feed) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	f.watching.Store(false) // any watch before this was a streaming list that failed
	if options.ResourceVersion == "0" {
		// That lets the server answer from a cache of any age, even older than ours.
		options.ResourceVersion = ""
	}
	return f.api.List(ctx, options)
}

func (f *feed) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	// The reflector would reopen for ever a watch that ends with a 429 in its stream,
	// or that client-go made up for a broken connection.
	if f.listed.Load() && options.ResourceVersion == f.from && time.Since(f.opened) < shortWatch {
		return nil, errWatchEnded
	}
	f.cluster.update(func() { f.state.reopening = time.Now() })
	w, err := f.api.Watch(ctx, options)
	if err != nil {
		// Hide the cause. The reflector would retry a refused connection or a 429 for
		// ever, in silence, and the data would pass for fresh.
		return nil, errors.New("failed to watch: " + err.Error())
	}
	f.opened, f.from = time.Now(), options.ResourceVersion
	f.reached(&f.watching)
	return w, nil
}

func (f *feed) Replace(items []any, version string) error {
	err := f.store.Replace(items, version)
	if err == nil {
		f.reached(&f.listed)
	}
	return err
}

// reached records a list or a watch. A streaming list gives the watch first.
func (f *feed) reached(step *atomic.Bool) {
	step.Store(true)
	if f.listed.Load() && f.watching.Load() {
		f.cluster.update(func() { f.state = feedState{} })
		select {
		case f.synced <- struct{}{}:
		default:
		}
	}
}
