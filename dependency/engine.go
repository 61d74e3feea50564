package dependency

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/lifecycle"
	"github.com/sexton/sexton/internal/pause"
	"github.com/sexton/sexton/retry"
)

// A Config describes an engine to [NewEngine].
type Config struct {
	// Name is the last part of the engine's path. The default is "engine".
	Name string

	// Backoff is the default for manifolds that set none.
	Backoff retry.Backoff
}

// An Engine keeps manifolds running, each for as long as its inputs are. It is a
// [catacomb.Worker], so a manifold's value can be another engine.
//
// Its methods are safe for concurrent use, also from the code that it runs.
type Engine struct {
	handle
	s        supervisor
	backoff  retry.Backoff
	floors   floors[string] // guarded by s.mu
	onRemove func(*node)    // of every node, and made once
}

// NewEngine starts an engine with no manifolds. It runs until it is killed, ctx
// ends, or a run fails with [Fatal].
func NewEngine(ctx context.Context, cfg Config) (*Engine, error) {
	name := cmp.Or(cfg.Name, "engine")
	if _, err := newPolicy("Config", cfg.Backoff, 0); err != nil {
		return nil, fmt.Errorf("engine %q: %w", name, err)
	}
	if ctx == nil {
		return nil, fmt.Errorf("engine %q: the context is nil", name)
	}
	e := &Engine{backoff: cfg.Backoff}
	e.onRemove = func(n *node) { e.floors.keep(n.name, n.notBefore) }
	e.handle = lifecycle.NewHandle(e, &e.s.c, nil)
	if err := e.s.invoke(ctx, name); err != nil {
		return nil, err
	}
	return e, nil
}

// Kill begins a shutdown, in which dependents stop before their inputs.
func (e *Engine) Kill() { e.s.c.Kill() }

// Wait blocks until every run has ended. It returns a [Fatal] error, and the
// errors from stopping and cleaning up at shutdown.
func (e *Engine) Wait() error { return e.s.withFatal(e.s.c.Wait()) }

// Report has a child for each manifold, in order of name, whose state is a [State].
func (e *Engine) Report() catacomb.Report { return e.s.report() }

// Status returns the status of each manifold, by its key.
func (e *Engine) Status() map[string]Status {
	now := time.Now()
	e.s.mu.Lock()
	defer e.s.mu.Unlock()
	statuses := make(map[string]Status, e.s.installed)
	for name, n := range e.s.nodes {
		if n.visible() {
			statuses[name] = n.status(now)
		}
	}
	return statuses
}

// Install adds all of the manifolds, or none. They may come in any order, and an
// input may be left for a later call. Install refuses a cycle, a key that is
// installed already, and a name that is used with two types. It does not wait.
func (e *Engine) Install(manifolds ...AnyManifold) error {
	defs := make([]*definition, len(manifolds))
	var err error
	for i, m := range manifolds {
		if lifecycle.IsNil(m) {
			err = fmt.Errorf("manifold %d of %d is nil", i+1, len(manifolds))
			break
		}
		if defs[i], err = m.definition(e.backoff); err != nil {
			break
		}
	}
	if err := e.s.lock(); err != nil {
		return err
	}
	defer e.s.unlock()
	var nodes []*node
	if err == nil {
		nodes, err = e.s.install(defs...)
	}
	if err != nil {
		return e.s.errorf("%w", err)
	}
	for _, n := range nodes {
		n.onRemove = e.onRemove
		e.floors.restore(n.name, n)
	}
	return nil
}

// Uninstall removes a manifold, and waits for its dependents and then its run to
// stop. It returns the run's error from stopping. The dependents stay installed,
// and wait for another manifold with that key.
//
// If ctx ends first, Uninstall returns a [*catacomb.StuckError], and the stop continues.
// The run and its dependents would wait for themselves, so they must not call it without
// a deadline; a run removes itself with [ErrUninstall].
func (e *Engine) Uninstall(ctx context.Context, key Input) error {
	s := &e.s
	n, err := e.lockNode(key, (*node).visible)
	if err != nil {
		return err
	}
	r := n.run
	if n.def != nil {
		s.uninstall(n)
	}
	if r == nil {
		s.unlock()
		return nil
	}
	done := r.done.Next()
	s.unlock()

	defer lifecycle.BeginWait(ctx, time.Now(), fmt.Sprintf("waiting for %s to stop in %s", n.name, s.scope.Path())).End()
	select {
	case <-done:
		return r.stopError()
	case <-ctx.Done():
	}
	if stuck := r.stuck(ctx.Err()); !pause.Closed(done) {
		return stuck
	}
	return r.stopError()
}

// Restart stops a manifold, after its dependents, and starts it again with its failure
// count reset. It also restarts one that is [BackingOff], [Resting] or [Failed], and it
// alone overrides a [retry.After].
//
// Restart does not block, and is safe under a lock. Once it has returned,
// [Key.Get] and [Engine.Ready] no longer see the old run.
func (e *Engine) Restart(key Input) error {
	n, err := e.lockNode(key, (*node).isInstalled)
	if err != nil {
		return err
	}
	defer e.s.unlock()
	e.s.restart(n)
	return nil
}

func (n *node) isInstalled() bool { return n.def != nil }

// lockNode returns the key's node with mu held, or an error with mu released.
func (e *Engine) lockNode(key Input, wanted func(*node) bool) (*node, error) {
	if lifecycle.IsNil(key) {
		return nil, errNilKey
	}
	t := key.describe()
	if err := e.s.lock(); err != nil {
		return nil, err
	}
	n, err := e.find(t, wanted)
	if err == nil && n == nil {
		err = e.s.errorf("%q is %w", t.name, ErrNotInstalled)
	}
	if err != nil {
		e.s.mu.Unlock()
	}
	return n, err
}

// find returns the key's node, or nil if there is none that satisfies wanted.
func (e *Engine) find(t typedName, wanted func(*node) bool) (*node, error) {
	n := e.s.nodes[t.name]
	if n == nil || !wanted(n) {
		return nil, nil
	}
	if err := (typedName{n.name, n.typ}).check(t); err != nil {
		return nil, e.s.errorf("%w", err)
	}
	return n, nil
}
