// Clustercache caches chosen resources from several Kubernetes clusters, and serves
// them as JSON with each cluster's freshness. It is an example of a controller
// built on Sexton; README.md describes its config, routes and metrics.
//
// Usage:
//
//	clustercache [-config FILE] [-listen ADDR] [-leader-elect]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"k8s.io/klog/v2"

	"github.com/sexton/sexton/catacomb"
)

// grace is how long a shutdown may take before the program names the stuck workers
// and exits. It is less than the 30 s that Kubernetes gives a pod.
const grace = 25 * time.Second

func main() {
	var opts options
	flag.StringVar(&opts.config, "config", "", "the config `file`; without one, a demo on a local control plane")
	listen := flag.String("listen", "127.0.0.1:8080", "the `address` to serve on")
	flag.BoolVar(&opts.leaderElect, "leader-elect", false, "cache only while holding the config's lease")
	flag.Parse()
	if flag.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "clustercache: unexpected argument %q\n", flag.Arg(0))
		flag.Usage()
		os.Exit(2)
	}

	klog.SetSlogLogger(slog.Default())
	if err := run(*listen, opts); err != nil {
		// A worker's error begins with its path, which may begin with this name.
		fmt.Fprintln(os.Stderr, "clustercache:", strings.TrimPrefix(err.Error(), "clustercache: "))
		os.Exit(1)
	}
}

func run(address string, opts options) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the program at once

	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	defer listener.Close()
	if addr, ok := listener.Addr().(*net.TCPAddr); ok && !addr.IP.IsLoopback() {
		slog.Warn("anyone who can reach this address can read the cache", "address", addr)
	}

	var root catacomb.Worker
	if opts.config == "" {
		root, err = startDemo(ctx, listener, opts, os.Stdout)
	} else {
		root, err = startApp(ctx, listener, opts)
	}
	if errors.Is(err, context.Canceled) {
		return nil
	} else if err != nil {
		return err
	}
	return catacomb.Await(ctx, root, grace)
}
