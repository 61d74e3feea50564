package dependency_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/retry"
)

// quiet keeps the examples' logs out of their output.
var quiet = catacomb.WithLogger(context.Background(), slog.New(slog.DiscardHandler))

func Example() {
	const (
		Token  dependency.Key[string] = "token"
		Client dependency.Key[string] = "client"
	)
	engine, err := dependency.NewEngine(quiet, dependency.Config{Name: "agent"})
	if err != nil {
		log.Fatal(err)
	}

	issued := 0
	err = engine.Install(
		dependency.Manifold[string]{
			Key:    Client,
			Inputs: []dependency.Input{Token},
			Start: func(_ context.Context, c *catacomb.Catacomb, in dependency.Inputs) (string, error) {
				client := "client with " + Token.From(in)
				return client, c.Defer("close", func(context.Context) error {
					fmt.Println("closed", client)
					return nil
				})
			},
		},
		dependency.Manifold[string]{
			Key: Token,
			Start: func(context.Context, *catacomb.Catacomb, dependency.Inputs) (string, error) {
				issued++
				return fmt.Sprint("token ", issued), nil
			},
		},
	)
	if err != nil {
		log.Fatal(err)
	}

	fmt.Println(Client.Get(quiet, engine))
	if err := engine.Restart(Token); err != nil {
		log.Fatal(err)
	}
	fmt.Println(Client.Get(quiet, engine))
	fmt.Println(catacomb.Stop(quiet, engine))
	// Output:
	// client with token 1 <nil>
	// closed client with token 1
	// client with token 2 <nil>
	// closed client with token 2
	// <nil>
}

func ExampleEngine_Ready() {
	const Database dependency.Key[string] = "database"
	err := catacomb.Run(quiet, "app", func(ctx context.Context, c *catacomb.Catacomb) error {
		engine, err := dependency.NewEngine(ctx, dependency.Config{})
		if err != nil {
			return err
		}
		if err := c.Add(engine); err != nil {
			return err
		}
		err = engine.Install(dependency.Manifold[string]{
			Key: Database,
			Start: func(context.Context, *catacomb.Catacomb, dependency.Inputs) (string, error) {
				return "", retry.Permanent(errors.New("wrong password"))
			},
		})
		if err != nil {
			return err
		}
		fmt.Println(engine.Ready(ctx))
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// app/engine: not running: database; database is failed: app/engine/database: wrong password
}

func ExampleSet() {
	err := catacomb.Run(quiet, "app", func(ctx context.Context, c *catacomb.Catacomb) error {
		tenants := dependency.NewSet(dependency.SetConfig[string, int, string]{
			Name: "tenants",
			Start: func(_ context.Context, _ *catacomb.Catacomb, name string, quota int) (string, error) {
				return fmt.Sprintf("%s, with a quota of %d", name, quota), nil
			},
		})
		if err := c.Add(tenants); err != nil {
			return err
		}

		if err := tenants.Sync(map[string]int{"red": 1, "blue": 2}); err != nil {
			return err
		}
		fmt.Println(tenants.Get(ctx, "red"))

		if err := tenants.Sync(map[string]int{"red": 5}); err != nil {
			return err
		}
		fmt.Println(tenants.Get(ctx, "red"))
		_, err := tenants.Get(ctx, "blue")
		fmt.Println(err)
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// red, with a quota of 1 <nil>
	// red, with a quota of 5 <nil>
	// app/tenants: blue is not installed
}
