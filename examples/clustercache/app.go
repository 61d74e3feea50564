package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/service"
	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/examples/clustercache/internal/config"
)

type options struct {
	config      string
	leaderElect bool
}

func (o options) load() (config.Config, error) {
	cfg, err := config.Load(o.config)
	if err == nil && o.leaderElect && cfg.Lease == nil {
		err = fmt.Errorf("%s: -leader-elect needs a lease, as in \"lease: {cluster: NAME}\"", o.config)
	}
	return cfg, err
}

// An app is the root of the worker tree. It owns the config, the engine, and the
// HTTP server, which runs outside the engine so that it answers on a standby too.
type app struct {
	catacomb.Catacomb
	config *config.Follower
	engine *dependency.Engine
}

func startApp(ctx context.Context, listener net.Listener, opts options) (*app, error) {
	a := new(app)
	err := catacomb.Invoke(ctx, catacomb.Plan{
		Name: "clustercache",
		Site: &a.Catacomb,
		Work: func(ctx context.Context) error {
			if err := a.assemble(ctx, listener, opts); err != nil {
				return err
			}
			<-ctx.Done()
			return nil
		},
	})
	if err != nil {
		return nil, err
	}
	return a, nil
}

// assemble can return at any step: what it has started stops with the app.
func (a *app) assemble(ctx context.Context, listener net.Listener, opts options) (err error) {
	if a.config, err = config.Follow(ctx, &a.Catacomb, time.Second, opts.load); err != nil {
		return err
	}
	if a.engine, err = dependency.NewEngine(ctx, dependency.Config{Backoff: backoff}); err != nil {
		return err
	}
	if err := a.Add(a.engine); err != nil {
		return err
	}
	if err := a.engine.Install(manifolds(a.config, opts.leaderElect)...); err != nil {
		return err
	}
	catacomb.Logger(ctx).Info("listening", "url", "http://"+listener.Addr().String())
	return service.Serve(&a.Catacomb, service.HTTP{
		Server:   &http.Server{Handler: a.routes(), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute},
		Listener: listener,
		Grace:    3 * time.Second,
		Last:     true, // the probes and the worker tree are needed most when a shutdown is stuck
	})
}
