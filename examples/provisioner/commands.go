//go:build linux || darwin

package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/inspect"
	"github.com/sexton/sexton/catacomb/service"
	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/examples/provisioner/internal/cloud"
	"github.com/sexton/sexton/examples/provisioner/internal/fleet"
	"github.com/sexton/sexton/examples/provisioner/internal/state"
)

const (
	shutdownGrace = 10 * time.Second
	onceAttempts  = 3 // for each machine, in run -once and destroy
)

// run makes the machines match a fleet file, once or until ctx ends.
func run(ctx context.Context, path, dir, listen string, once bool) (err error) {
	// Check the file, the address and the folder before touching any machine.
	file := &fleet.File{Path: path}
	first, err := file.Read(ctx)
	if err != nil {
		return err
	}
	var listener net.Listener
	if listen != "" {
		if listener, err = net.Listen("tcp", listen); err != nil {
			return err
		}
		defer listener.Close()
	}
	s, err := state.Open(dir, true)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()

	if once {
		return withEngine(ctx, fixedConfig(s, first).manifolds(), listener, converge)
	}
	return withEngine(ctx, config{state: s, readFleet: file.Read}.manifolds(), listener, nil)
}

// destroy converges on an empty fleet, and then erases the state.
func destroy(ctx context.Context, dir string) (err error) {
	s, err := state.Open(dir, false)
	if errors.Is(err, state.ErrNone) {
		catacomb.Logger(ctx).Warn("nothing to destroy: the folder is missing or empty", "state", dir)
		return nil
	} else if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()

	if err := withEngine(ctx, fixedConfig(s, nil).manifolds(), nil, converge); err != nil {
		return err
	}
	return s.Erase()
}

// fixedConfig configures a command whose fleet does not change.
func fixedConfig(s *state.Folder, f fleet.Fleet) config {
	read := func(context.Context) (fleet.Fleet, error) { return f, nil }
	return config{state: s, readFleet: read, attempts: onceAttempts}
}

// converge waits until the machines match the fleet, through any outage.
func converge(ctx context.Context, e *dependency.Engine) error {
	for {
		p, err := provisionerKey.Get(ctx, e)
		if err != nil {
			return err
		}
		// Retry if the provisioner was stopped meanwhile, or a machine failed only because of an outage.
		if err := p.converged(ctx); !errors.Is(err, catacomb.ErrDying) && !errors.Is(err, cloud.ErrOutage) {
			return err
		}
		if err := e.Restart(provisionerKey); err != nil {
			return err
		}
	}
}

// withEngine runs the manifolds until work returns or, with no work, until ctx ends.
// Given a listener, it serves the worker tree there.
func withEngine(ctx context.Context, manifolds []dependency.AnyManifold, l net.Listener,
	work func(context.Context, *dependency.Engine) error,
) error {
	engine, err := dependency.NewEngine(context.WithoutCancel(ctx), dependency.Config{Backoff: quickBackoff})
	if err != nil {
		return err
	}
	// The engine and the server share an owner, so that the server can outlast the engine.
	root := new(catacomb.Catacomb)
	plan := catacomb.Plan{Name: "main", Site: root, Init: []catacomb.Worker{engine}}
	if err := catacomb.Invoke(context.WithoutCancel(ctx), plan); err != nil {
		return err
	}
	if err = engine.Install(manifolds...); err == nil && l != nil {
		err = serve(ctx, root, l, engine)
	}
	if err != nil {
		root.Kill()
	} else if work != nil {
		err = work(ctx, engine)
		root.Kill()
	}
	return errors.Join(err, catacomb.Await(ctx, root, shutdownGrace))
}

// serve serves an engine's worker tree and a liveness probe, until all else of c's has stopped.
func serve(ctx context.Context, c *catacomb.Catacomb, l net.Listener, e *dependency.Engine) error {
	mux := http.NewServeMux()
	mux.Handle("/", inspect.Handler(e))
	mux.Handle("/healthz", inspect.Live(e, time.Minute))
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	if err := service.Serve(c, service.HTTP{Server: server, Listener: l, Grace: time.Second, Last: true}); err != nil {
		return err
	}
	catacomb.Logger(ctx).Info("serving the worker tree", "url", fmt.Sprintf("http://%s/", l.Addr()))
	return nil
}
