package catacomb_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sexton/sexton/catacomb"
)

// A Counter is a worker, because it embeds Catacomb.
type Counter struct {
	catacomb.Catacomb
	Numbers chan int
}

func NewCounter(ctx context.Context) (*Counter, error) {
	c := &Counter{Numbers: make(chan int)}
	if err := catacomb.Invoke(ctx, catacomb.Plan{Name: "counter", Site: &c.Catacomb, Work: c.loop}); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Counter) loop(ctx context.Context) error {
	for n := 1; ; n++ {
		select {
		case c.Numbers <- n:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func Example() {
	ctx := context.Background()
	counter, err := NewCounter(ctx)
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(<-counter.Numbers, <-counter.Numbers)
	fmt.Println(catacomb.Stop(ctx, counter))
	// Output:
	// 1 2
	// <nil>
}

// The first failure stops the other jobs, and the error says where it came from.
func ExampleRun() {
	err := catacomb.Run(context.Background(), "deploy", func(_ context.Context, c *catacomb.Catacomb) error {
		if err := c.Go("east", func(ctx context.Context) error {
			<-ctx.Done()
			return ctx.Err()
		}); err != nil {
			return err
		}
		return c.Go("west", func(context.Context) error { return errors.New("out of quota") })
	})
	fmt.Println(err)
	// Output: deploy/west: out of quota
}

// A child stops with its owner, and shows in its report.
func ExampleCatacomb_Add() {
	err := catacomb.Run(context.Background(), "app", func(ctx context.Context, c *catacomb.Catacomb) error {
		counter, err := NewCounter(ctx)
		if err != nil {
			return err
		}
		if err := c.Add(counter); err != nil {
			return err
		}
		catacomb.SetStatus(ctx, fmt.Sprint("read ", <-counter.Numbers))
		fmt.Println(c.Report())
		return nil
	})
	fmt.Println(err)
	// Output:
	// app [running] read 1
	// └─ counter [running]
	// <nil>
}

// A service that returns while it is still wanted is a failure.
func ExampleCatacomb_Keep() {
	err := catacomb.Run(context.Background(), "app", func(ctx context.Context, c *catacomb.Catacomb) error {
		if err := c.Keep("heartbeat", func(context.Context) error { return nil }); err != nil {
			return err
		}
		<-ctx.Done()
		return nil
	})
	fmt.Println(err)
	// Output: app/heartbeat: ended while still wanted
}

// A hook stops what ignores its context, and a cleanup runs once all has stopped.
func ExampleCatacomb_OnDying() {
	closed := make(chan struct{})
	serve := func(context.Context) error {
		<-closed
		fmt.Println("server stopped")
		return nil
	}
	shutdown := func(context.Context) error {
		close(closed)
		return nil
	}
	closeDB := func(context.Context) error {
		fmt.Println("database closed")
		return nil
	}

	err := catacomb.Run(context.Background(), "app", func(_ context.Context, c *catacomb.Catacomb) error {
		return errors.Join(c.Defer("db", closeDB), c.OnDying("shutdown", shutdown), c.Keep("serve", serve))
	})
	fmt.Println(err)
	// Output:
	// server stopped
	// database closed
	// <nil>
}

func ExampleAwait() {
	// In a main function, this comes from signal.NotifyContext.
	ctx, interrupt := context.WithCancel(context.Background())
	defer interrupt()

	counter, err := NewCounter(ctx)
	if err != nil {
		fmt.Println(err)
		return
	}
	interrupt()
	fmt.Println(catacomb.Await(ctx, counter, 30*time.Second))
	// Output: <nil>
}

func ExampleStuckError() {
	flushing, never := make(chan struct{}), make(chan struct{})
	defer close(never)
	var c catacomb.Catacomb
	err := catacomb.Invoke(context.Background(), catacomb.Plan{Name: "writer", Site: &c, Work: func(ctx context.Context) error {
		catacomb.SetStatus(ctx, "flushing")
		close(flushing)
		<-never
		return nil
	}})
	if err != nil {
		fmt.Println(err)
		return
	}
	<-flushing

	ctx, cancel := context.WithTimeout(context.Background(), time.Millisecond)
	defer cancel()
	if stuck, ok := errors.AsType[*catacomb.StuckError](catacomb.Stop(ctx, &c)); ok {
		fmt.Println(stuck.Workers[0].Path, "is", stuck.Workers[0].Status)
	}
	// Output: writer is flushing
}

func ExampleWithObserver() {
	ctx := catacomb.WithObserver(context.Background(), func(e catacomb.Event) {
		fmt.Println(e.Group, e.Kind, e.Err)
	})
	_ = catacomb.Run(ctx, "migrate", func(context.Context, *catacomb.Catacomb) error {
		return errors.New("no such table")
	})
	// Output:
	// migrate started <nil>
	// migrate failed migrate: no such table
}
