package kubelease_test

import (
	"context"
	"crypto/rand"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/dependency/kubelease"
)

// Every replica runs this, and only the leader starts the controller.
func Example() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	cfg, err := rest.InClusterConfig()
	if err != nil {
		log.Fatal(err)
	}
	lease := kubelease.Config{
		Client:    coordinationv1.NewForConfigOrDie(cfg),
		Namespace: "my-operator",
		Name:      "leader",
		Identity:  os.Getenv("HOSTNAME") + "_" + rand.Text(),
	}

	const leader dependency.Key[struct{}] = "lease"
	engine, err := dependency.NewEngine(ctx, dependency.Config{})
	if err != nil {
		log.Fatal(err)
	}
	err = engine.Install(dependency.Manifold[struct{}]{
		Key: leader,
		Start: func(ctx context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (struct{}, error) {
			return struct{}{}, kubelease.Acquire(ctx, c, lease)
		},
	}, dependency.Manifold[struct{}]{
		Key:    "controller",
		Inputs: []dependency.Input{leader},
		Start: func(_ context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (struct{}, error) {
			return struct{}{}, c.Keep("reconcile", func(ctx context.Context) error {
				<-ctx.Done() // the leader's work goes here
				return nil
			})
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	if err := catacomb.Await(ctx, engine, 25*time.Second); err != nil {
		log.Fatal(err)
	}
}
