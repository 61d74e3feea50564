// Demo shows the operator at work, on a control plane and an EC2 that it starts on
// loopback and removes afterwards. It takes about a minute.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/examples/operator/internal/local"
)

func main() {
	log.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := catacomb.Run(catacomb.WithLogger(ctx, slog.New(slog.DiscardHandler)), "demo", run)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, c *catacomb.Catacomb) error {
	if err := local.Installed(); err != nil {
		return err
	}
	fmt.Println("Starting etcd, kube-apiserver and moto, and building the operator.")
	cluster, err := local.Start(ctx)
	if err != nil {
		return err
	}
	if err := c.Defer("cluster", func(context.Context) error { return cluster.Close() }); err != nil {
		return err
	}
	command := local.Command{Path: cluster.Plane.Path("operator"), Args: []string{"-settle=3s", "-timeout=20s", "-poll=2s"}}
	build := exec.CommandContext(ctx, "go", "build", "-o", command.Path, "github.com/sexton/sexton/examples/operator")
	if out, err := build.CombinedOutput(); err != nil {
		return errors.Join(err, errors.New(string(out)))
	}
	replica, err := cluster.StartReplica(ctx, "operator", command)
	if err != nil {
		return err
	}
	if err := c.Add(replica); err != nil {
		return err
	}
	fmt.Printf("\nMeanwhile:\n  kubectl --kubeconfig %s get machines\n  %s/\n  %s/metrics\n", cluster.Plane.Server.AdminKubeconfig, replica.PageURL, replica.MetricsURL)
	return (&tour{cluster: cluster, operator: replica}).run(ctx)
}
