package bench

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/watcher"
)

// ownWatcher runs w until the benchmark ends.
func ownWatcher(b *testing.B, w *watcher.Watcher[int]) *watcher.Watcher[int] {
	owner := new(catacomb.Catacomb)
	if err := catacomb.Invoke(context.Background(), catacomb.Plan{Name: "owner", Site: owner, Init: []catacomb.Worker{w}}); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() {
		if err := catacomb.Stop(context.Background(), owner); err != nil {
			b.Error(err)
		}
	})
	return w
}

// BenchmarkValueSet sets a value whose watchers are all behind.
func BenchmarkValueSet(b *testing.B) {
	for _, n := range []int{0, 1, 100} {
		b.Run(fmt.Sprint("watchers=", n), func(b *testing.B) {
			var v watcher.Value[int]
			for range n {
				ownWatcher(b, v.Watch("w"))
			}
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				v.Set(i)
			}
		})
	}
}

// BenchmarkHubPublish publishes an event, and reads it from every subscriber.
func BenchmarkHubPublish(b *testing.B) {
	for _, n := range []int{1, 100} {
		b.Run(fmt.Sprint("subscribers=", n), func(b *testing.B) {
			var h watcher.Hub[int]
			var subscribers []<-chan int
			for range n {
				subscribers = append(subscribers, ownWatcher(b, h.Subscribe("w", 16)).Changes())
			}
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				h.Publish(i)
				for _, events := range subscribers {
					<-events
				}
			}
		})
	}
}

// BenchmarkSend passes events to a reader on another goroutine.
func BenchmarkSend(b *testing.B) {
	send := func(merge func(int, int) int) func(*testing.B) {
		return func(b *testing.B) {
			sinks := make(chan *watcher.Sink[int])
			w := ownWatcher(b, watcher.New(watcher.Config[int]{
				Merge:      merge,
				MaxSilence: time.Minute,
				Source: func(ctx context.Context, out *watcher.Sink[int]) error {
					sinks <- out
					<-ctx.Done()
					return nil
				},
			}))
			go func() {
				for err := error(nil); err == nil; {
					_, err = w.Next(b.Context())
				}
			}()
			out := <-sinks
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				if err := out.Send(i); err != nil {
					b.Fatal(err)
				}
			}
		}
	}
	b.Run("sexton/waiting", send(nil))
	b.Run("sexton/merging", send(watcher.Latest[int]))
	b.Run("channel", func(b *testing.B) {
		ctx, events := b.Context(), make(chan int)
		go func() {
			for {
				select {
				case <-events:
				case <-ctx.Done():
					return
				}
			}
		}()
		b.ReportAllocs()
		for i := 0; b.Loop(); i++ {
			select {
			case events <- i:
			case <-ctx.Done():
			}
		}
	})
}
