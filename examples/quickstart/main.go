// Quickstart runs two workers in an engine. A connection fails twice and is retried,
// a scaler that needs it follows a setting, and both stop cleanly, in order.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/retry"
	"github.com/sexton/sexton/watcher"
)

// A key names a worker, and gives the type of what it offers to others.
const (
	cloud  dependency.Key[string]   = "cloud"
	scaler dependency.Key[struct{}] = "scaler"
)

func main() {
	if err := catacomb.Run(context.Background(), "app", run); err != nil {
		log.Fatal(err)
	}
	fmt.Println("stopped") // and so has all that run gave to app
}

func run(ctx context.Context, app *catacomb.Catacomb) error {
	engine, err := dependency.NewEngine(ctx, dependency.Config{Backoff: retry.Backoff{Initial: 500 * time.Millisecond}})
	if err != nil {
		return err
	}
	if err := app.Add(engine); err != nil {
		return err
	}

	var replicas watcher.Value[int]
	replicas.Set(1)
	if err := engine.Install(connect(), scale(&replicas)); err != nil {
		return err
	}
	if err := engine.Ready(ctx); err != nil { // it waits through the failures
		return err
	}
	replicas.Set(3)
	time.Sleep(time.Second) // a real program waits for a signal here
	return nil
}

// connect describes a worker that fails twice. The engine logs that, and backs off.
func connect() dependency.Manifold[string] {
	attempts := 0
	return dependency.Manifold[string]{
		Key: cloud,
		Start: func(_ context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (string, error) {
			if attempts++; attempts < 3 {
				return "", errors.New("connection refused")
			}
			fmt.Println("connected on attempt", attempts)
			return "eu-west", c.Defer("disconnect", func(context.Context) error {
				fmt.Println("disconnected") // only once the scaler has stopped
				return nil
			})
		},
	}
}

// scale describes a worker that runs while the cloud is connected.
func scale(replicas *watcher.Value[int]) dependency.Manifold[struct{}] {
	return dependency.Manifold[struct{}]{
		Key:    scaler,
		Inputs: []dependency.Input{cloud},
		Start: func(ctx context.Context, c *catacomb.Catacomb, in dependency.Inputs) (struct{}, error) {
			// Follow gives the watcher to c, so it stops with this run of the worker.
			return struct{}{}, watcher.Follow(ctx, c, replicas.Watch("replicas"), func(_ context.Context, n int) error {
				fmt.Println("scaling", cloud.From(in), "to", n)
				return nil
			})
		},
	}
}
