package watcher_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/retry"
	"github.com/sexton/sexton/watcher"
)

func Example() {
	readLeader := func(context.Context) (string, error) { return "node-2", nil }

	err := catacomb.Run(context.Background(), "follower", func(ctx context.Context, c *catacomb.Catacomb) error {
		leaders := watcher.New(watcher.Config[string]{
			Name:   "leader",
			Source: watcher.Poll(time.Second, readLeader, func(a, b string) bool { return a == b }),
			Merge:  watcher.Latest[string], // a struct literal needs the type argument
		})
		if err := c.Add(leaders); err != nil {
			return err
		}
		leader, err := leaders.Next(ctx)
		fmt.Println("following", leader)
		return err
	})
	fmt.Println(err)
	// Output:
	// following node-2
	// <nil>
}

// A watcher that nobody has taken has started nothing, and says so when it is read.
func Example_unregistered() {
	var profiles watcher.Value[[]string]
	_, err := profiles.Watch("profiles").Next(context.Background())
	fmt.Println(err)
	// Output:
	// watcher "profiles" (made at example_test.go:40) is not registered: pass it to Plan.Init or Catacomb.Add of a Sexton catacomb; another library's cannot start it
}

// A source of state starts every run with the whole of it, so the reader learns
// of the machine that went while the connection was down.
func ExampleConfig_reconnect() {
	type machines = watcher.Delta[string, string]
	lists := []map[string]string{{"db": "up", "web": "up"}, {"web": "up"}}
	source := func(ctx context.Context, out *watcher.Sink[machines]) error {
		if err := out.Send(machines{Reset: true, Set: lists[0]}); err != nil {
			return err
		}
		if lists = lists[1:]; len(lists) > 0 {
			return errors.New("connection reset")
		}
		<-ctx.Done()
		return ctx.Err()
	}

	quiet := catacomb.WithLogger(context.Background(), slog.New(slog.DiscardHandler))
	err := catacomb.Run(quiet, "cache", func(ctx context.Context, c *catacomb.Catacomb) error {
		w := watcher.New(watcher.Config[machines]{
			Name:       "machines",
			Source:     source,
			Reconnect:  &retry.Backoff{Initial: time.Millisecond},
			MaxSilence: time.Minute,
		})
		if err := c.Add(w); err != nil {
			return err
		}
		for range 2 {
			select {
			case delta := <-w.Changes():
				fmt.Println(delta.Set)
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	})
	fmt.Println(err)
	// Output:
	// map[db:up web:up]
	// map[web:up]
	// <nil>
}

func ExampleMergeDelta() {
	type delta = watcher.Delta[string, int]
	var pending delta
	pending = watcher.MergeDelta(pending, delta{Set: map[string]int{"db": 1, "web": 1}})
	pending = watcher.MergeDelta(pending, delta{Set: map[string]int{"web": 2}})
	pending = watcher.MergeDelta(pending, delta{Gone: map[string]struct{}{"db": {}}})
	fmt.Printf("%+v\n", pending)
	// Output:
	// {Reset:false Set:map[web:2] Gone:map[db:{}]}
}

func ExampleValue() {
	var replicas watcher.Value[int]
	replicas.Set(1)

	_ = catacomb.Run(context.Background(), "scaler", func(ctx context.Context, c *catacomb.Catacomb) error {
		w := replicas.Watch("replicas")
		if err := c.Add(w); err != nil {
			return err
		}
		fmt.Println(w.Next(ctx))
		replicas.Set(2)
		replicas.Set(3)
		fmt.Println(w.Next(ctx))
		return nil
	})
	// Output:
	// 1 <nil>
	// 3 <nil>
}

// A subscriber that falls behind gets what was buffered, and then an error.
func ExampleHub() {
	var audit watcher.Hub[string]

	err := catacomb.Run(context.Background(), "auditor", func(ctx context.Context, c *catacomb.Catacomb) error {
		w := audit.Subscribe("audit", 2)
		if err := c.Add(w); err != nil {
			return err
		}
		audit.Publish("created")
		audit.Publish("started")
		audit.Publish("stopped")
		for {
			event, err := w.Next(ctx)
			if err != nil {
				return err
			}
			fmt.Println(event)
		}
	})
	fmt.Println(err)
	// Output:
	// created
	// started
	// auditor/audit: subscriber's buffer overflowed: it holds 2 events
}

// podWatch has the shape of client-go's watch.Interface.
type podWatch struct{ events chan string }

func (p podWatch) ResultChan() <-chan string { return p.events }
func (p podWatch) Stop()                     { fmt.Println("stopped") }

// A watch that the server closes is an error, and not a stream of zero values.
func ExampleFromStream() {
	open := func(context.Context) (podWatch, error) {
		p := podWatch{make(chan string)}
		close(p.events)
		return p, nil
	}
	err := catacomb.Run(context.Background(), "cache", func(ctx context.Context, c *catacomb.Catacomb) error {
		pods := watcher.New(watcher.Config[string]{Name: "pods", Source: watcher.FromStream(open)})
		if err := c.Add(pods); err != nil {
			return err
		}
		_, err := pods.Next(ctx)
		return err
	})
	fmt.Println(err)
	// Output:
	// stopped
	// cache/pods: the stream ended while still wanted
}

func ExampleFollow() {
	var replicas watcher.Value[int]
	replicas.Set(3)
	err := catacomb.Run(context.Background(), "app", func(ctx context.Context, c *catacomb.Catacomb) error {
		err := watcher.Follow(ctx, c, replicas.Watch("replicas"), func(_ context.Context, n int) error {
			fmt.Println("scaling to", n)
			return nil
		})
		fmt.Println("started")
		return err
	})
	fmt.Println(err)
	// Output:
	// scaling to 3
	// started
	// <nil>
}
