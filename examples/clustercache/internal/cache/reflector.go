package cache

import (
	"context"
	"errors"
	"sync"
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

// shortWatch exceeds the reflector's longest sleep between two watches.
const shortWatch = 2 * time.Second

// A reflectorRun is one run of a reflector: a list, and then watches for as long as
// each can resume from the last. It wraps both the reflector's source and its store,
// in order to learn when the data is fresh.
type reflectorRun struct {
	*store
	api dynamic.ResourceInterface

	listed, watching atomic.Bool
	synced           chan struct{} // has a value once both are true

	streamed bool           // a streaming list has been tried
	relay    sync.WaitGroup // its goroutine

	// The last watch: when it was opened, and from which resource version.
	opened time.Time
	from   string
}

// startReflector returns when the store is fresh. Both of its waits are named, so a
// resource that never syncs is in the log and the report, with the reason.
func startReflector(ctx context.Context, c *catacomb.Catacomb, client *kube.Client, s *store, backoff retry.Backoff) error {
	s.cluster.update(func() { s.starts++ })
	name := s.resource.String()
	r := &reflectorRun{store: s, api: client.Resource(s.resource.GVR()), synced: make(chan struct{}, 1)}

	err := retry.Until(ctx, "discovery of "+name, retry.Wait{
		Backoff:        backoff,
		AttemptTimeout: 30 * time.Second,
		OnProgress:     func(p retry.Progress) { s.setStale(p.Reason) },
	}, func(ctx context.Context) (bool, string, error) {
		namespaced, err := client.Namespaced(ctx, s.resource)
		if namespaced {
			r.api = client.Resource(s.resource.GVR()).Namespace(s.cluster.spec.Namespace)
		}
		return true, "", err
	})
	if err != nil {
		return err
	}

	const listing = "listing its objects"
	s.setStale(listing)
	if err := c.Keep("reflector", r.run); err != nil {
		return err
	}
	return retry.Until(ctx, "sync of "+name, retry.Wait{Wake: r.synced}, func(context.Context) (bool, string, error) {
		return r.listed.Load() && r.watching.Load(), listing, nil
	})
}

// run calls ListAndWatch once, where the reflector's Run would loop, so that the set
// counts and reports each failure and backs off.
func (r *reflectorRun) run(ctx context.Context) error {
	staleReason := "reconnecting"
	defer func() { r.setStale(staleReason) }()
	defer r.relay.Wait()

	logger := logr.FromSlogHandler(catacomb.Logger(ctx).Handler())
	source := &toolscache.ListWatch{ListWithContextFunc: r.list, WatchFuncWithContext: r.watch}
	reflector := toolscache.NewReflectorWithOptions(source, &unstructured.Unstructured{}, r, toolscache.ReflectorOptions{
		Name:            r.resource.String(),
		TypeDescription: r.resource.String(),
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
	staleReason = err.Error()
	return err
}

func (r *reflectorRun) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	r.watching.Store(false) // any watch before this was a streaming list that failed
	if options.ResourceVersion == "0" {
		// Version "0" lets the server answer from a cache of any age, even older than ours.
		options.ResourceVersion = ""
	}
	return r.api.List(ctx, options)
}

func (r *reflectorRun) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	// The reflector would endlessly reopen a watch that ends with a 429 in its stream,
	// or the empty watch that client-go returns for a broken connection.
	if r.listed.Load() && options.ResourceVersion == r.from && time.Since(r.opened) < shortWatch {
		return nil, errWatchEnded
	}
	r.cluster.update(func() { r.state.reopening = time.Now() })
	open := r.api.Watch
	if options.SendInitialEvents != nil {
		open = r.stream
	}
	w, err := open(ctx, options)
	if err != nil {
		// Do not wrap the cause: the reflector would silently retry a refused connection or
		// a 429 for ever, and the data would still look fresh.
		return nil, errors.New("failed to watch: " + err.Error())
	}
	r.opened, r.from = time.Now(), options.ResourceVersion
	r.recordStep(&r.watching)
	return w, nil
}

func (r *reflectorRun) Replace(items []any, version string) error {
	err := r.store.Replace(items, version)
	if err == nil {
		r.recordStep(&r.listed)
	}
	return err
}

// recordStep records a list or a watch. A streaming list opens the watch first.
func (r *reflectorRun) recordStep(step *atomic.Bool) {
	step.Store(true)
	if r.listed.Load() && r.watching.Load() {
		r.cluster.update(func() { r.state = watchState{} })
		select {
		case r.synced <- struct{}{}:
		default:
		}
	}
}
