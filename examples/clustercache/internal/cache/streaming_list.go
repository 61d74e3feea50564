package cache

import (
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// A streaming list is a watch that starts with every object, and marks their end with a
// bookmark. A proxy or an extension server may cut it, or never send the bookmark.
const (
	// streamSilence is how long the next object or the bookmark may take.
	streamSilence = 10 * time.Second

	// streamLimit ends a list that new objects keep from ever falling silent.
	streamLimit = 2 * time.Minute
)

var errStreamFailed = errors.New("the streaming list did not finish")

// stream allows a run one streaming list, and ends it if it stalls. The reflector would
// wait for ever, and opens another at once when one ends early. Refusing the second
// makes it fall back to a plain list.
func (r *reflectorRun) stream(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	if r.streamed {
		return nil, errStreamFailed
	}
	r.streamed = true

	ctx, cancel := context.WithCancel(ctx)
	giveUp := time.Now().Add(streamLimit)
	stall := time.AfterFunc(streamSilence, cancel)
	in, err := r.api.Watch(ctx, options)
	if err != nil {
		stall.Stop()
		cancel()
		return nil, err
	}
	out := &relayedWatch{events: make(chan watch.Event), stop: cancel}
	r.relay.Go(func() {
		defer close(out.events)
		defer in.Stop()
		defer stall.Stop()
		for listing := true; ; {
			var event watch.Event
			var open bool
			select {
			case event, open = <-in.ResultChan():
			case <-ctx.Done():
			}
			switch {
			case !open:
				return
			case listing && endsList(event):
				listing = false
				stall.Stop()
			case listing && event.Type == watch.Added && time.Now().Before(giveUp):
				stall.Reset(streamSilence)
			}
			select {
			case out.events <- event:
			case <-ctx.Done():
				return
			}
		}
	})
	return out, nil
}

func endsList(event watch.Event) bool {
	o, ok := event.Object.(metav1.Object)
	return ok && event.Type == watch.Bookmark && o.GetAnnotations()[metav1.InitialEventsAnnotationKey] == "true"
}

type relayedWatch struct {
	events chan watch.Event
	stop   context.CancelFunc
}

func (w *relayedWatch) ResultChan() <-chan watch.Event { return w.events }
func (w *relayedWatch) Stop()                          { w.stop() }
