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
	"github.com/sexton/sexton/dependency"
)

const (
	shutdownGrace = 10 * time.Second
	onceAttempts  = 3 // for each machine, in a command that has to end
)

// run makes the machines match a fleet file, once or until ctx ends.
func run(ctx context.Context, path, dir, listen string, once bool) (err error) {
	// Whatever can be refused is refused before a machine is touched.
	file := &fleetFile{path: path}
	first, err := file.read(ctx)
	if !once && errors.Is(err, context.Canceled) {
		return nil
	} else if err != nil {
		return err
	}
	var listener net.Listener
	if listen != "" {
		if listener, err = net.Listen("tcp", listen); err != nil {
			return err
		}
		defer listener.Close()
	}
	s, err := openState(dir, true)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.close()) }()

	if once {
		return withEngine(ctx, fixed(s, first, listener), converge)
	}
	return withEngine(ctx, config{state: s, listener: listener, readFleet: file.read}, nil)
}

// destroy converges on an empty fleet, and then erases the state.
func destroy(ctx context.Context, dir string) (err error) {
	s, err := openState(dir, false)
	if errors.Is(err, errNoState) {
		catacomb.Logger(ctx).Warn("nothing to destroy: the folder is missing or empty", "state", dir)
		return nil
	} else if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.close()) }()

	if err := withEngine(ctx, fixed(s, nil, nil), converge); err != nil {
		return err
	}
	return s.erase()
}

// fixed configures a command that has one fleet to reach.
func fixed(s *state, f fleet, l net.Listener) config {
	read := func(context.Context) (fleet, error) { return f, nil }
	return config{state: s, listener: l, readFleet: read, attempts: onceAttempts}
}

func converge(ctx context.Context, e *dependency.Engine) error {
	p, err := provisionerKey.Get(ctx, e)
	if err == nil {
		err = p.converged(ctx)
	}
	if err != nil && ctx.Err() != nil {
		return errors.New("interrupted: run the command again to finish")
	}
	return err
}

// withEngine runs the manifolds until work returns or, with no work, until ctx ends.
func withEngine(ctx context.Context, cfg config, work func(context.Context, *dependency.Engine) error) error {
	engine, err := dependency.NewEngine(context.WithoutCancel(ctx), dependency.Config{Backoff: quickly})
	if err != nil {
		return err
	}
	manifolds := cfg.manifolds()
	if cfg.listener != nil {
		manifolds = append(manifolds, inspector(cfg.listener, engine))
	}
	if err = engine.Install(manifolds...); err != nil {
		engine.Kill()
	} else if work != nil {
		err = work(ctx, engine)
		engine.Kill()
	}
	return errors.Join(err, catacomb.Await(ctx, engine, shutdownGrace))
}

// inspector serves the worker tree and a liveness probe.
func inspector(l net.Listener, root catacomb.Reporter) dependency.AnyManifold {
	return dependency.Manifold[*http.Server]{
		Key:    "inspector",
		Filter: dependency.Fatal, // the listener would be closed for a second run
		Start: func(ctx context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (*http.Server, error) {
			mux := http.NewServeMux()
			mux.Handle("/", inspect.Handler(root))
			mux.Handle("/healthz", inspect.Live(root, time.Minute))
			server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
			if err := c.OnDying("close", func(context.Context) error { return server.Close() }); err != nil {
				return nil, err
			}
			catacomb.Logger(ctx).Info("serving the worker tree", "url", fmt.Sprintf("http://%s/", l.Addr()))
			return server, c.Keep("serve", func(context.Context) error {
				if err := server.Serve(l); !errors.Is(err, http.ErrServerClosed) {
					return err
				}
				return nil
			})
		},
	}
}
