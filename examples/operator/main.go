// Operator is a controller-runtime operator whose Machine resource is an EC2
// network interface and an instance. See README.md, or run ./demo.
package main

import (
	"context"
	"errors"
	"flag"
	"log/slog"
	"os"
	"time"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/go-logr/logr"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/sexton/sexton/examples/operator/internal/cloud"
)

// controller-runtime adds -kubeconfig.
var (
	realAWS     = flag.Bool("aws", false, "use the real AWS account that the environment names")
	ec2URL      = flag.String("ec2", "", "use the local EC2 at this `URL`, with dummy credentials")
	ledgerID    = flag.String("id", "machines", "the tag of this installation's resources: unique in the account, and never changed")
	namespace   = flag.String("namespace", "machine-operator", "where the lease and the ledger are kept")
	metricsAddr = flag.String("metrics", ":8080", "the `address` of /metrics and /livez")
	pageAddr    = flag.String("page", "127.0.0.1:8081", "the `address` of the inspect page, which has no authentication")
	settle      = flag.Duration("settle", time.Minute, "the longest that EC2 takes to list a change")
	timeout     = flag.Duration("timeout", time.Minute, "the limit on each call to EC2")
	poll        = flag.Duration("poll", time.Minute, "how often to look for terminated instances and for orphans")
)

func main() {
	flag.Parse()
	ctrl.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))
	if err := run(ctrl.SetupSignalHandler()); err != nil {
		slog.Error("the operator failed", "error", err)
		os.Exit(1)
	}
}

func connectEC2(ctx context.Context) (*ec2.Client, error) {
	switch {
	case flag.NArg() > 0 || *realAWS == (*ec2URL != ""):
		return nil, errors.New("give either -aws or -ec2, and no arguments; for a tour that needs neither, use go run ./demo")
	case *realAWS:
		cfg, err := config.LoadDefaultConfig(ctx)
		return ec2.NewFromConfig(cfg, cloud.NoRetries), err
	}
	return cloud.LocalClient(*ec2URL), nil
}
