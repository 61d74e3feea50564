package catacomb

import (
	"context"
	"log/slog"
	"runtime/pprof"
	"sync"
	"sync/atomic"

	"gopkg.in/tomb.v2"

	"github.com/sexton/sexton/internal/core"
)

// A grave is how a catacomb's end is made known. Its tomb holds the two channels
// and the final error. User code never runs under tomb.Go, which would never
// finish after a runtime.Goexit.
//
// A tomb needs its channels and a goroutine in order to die, which is a quarter
// of the cost of a short life. So it is not used until there is an error to hold,
// or somebody asks for a channel.
type grave struct {
	tomb   tomb.Tomb
	inUse  atomic.Bool // set under mu
	closed sync.Cond   // on mu: the phase has become dead
}

// tomb returns the tomb, having brought it up to date with c's phase.
func (c *Catacomb) tomb() *tomb.Tomb {
	g := &c.grave
	if g.inUse.Load() {
		return &g.tomb
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !g.inUse.Load() {
		switch c.phase {
		case dead:
			g.tomb.Go(func() error { return nil })
			<-g.tomb.Dead()
		case draining, cleaning:
			g.tomb.Kill(nil)
		}
		g.inUse.Store(true)
	}
	return &g.tomb
}

// closeGrave is called with mu held, as the phase becomes dead.
func (c *Catacomb) closeGrave() {
	g := &c.grave
	if g.inUse.Load() || c.errs.failed() || c.errs.expired {
		g.tomb.Kill(nil)
		g.tomb.Go(c.bury)
		g.inUse.Store(true)
	} else if c.reaper != nil {
		c.reaper.died(false)
	}
	g.closed.Broadcast()
}

// awaitDeath blocks until c is dead, and returns its error.
func (c *Catacomb) awaitDeath() error {
	g := &c.grave
	c.mu.Lock()
	if g.closed.L == nil {
		g.closed.L = &c.mu
	}
	for c.phase != dead {
		g.closed.Wait()
	}
	inUse := g.inUse.Load()
	c.mu.Unlock()
	if inUse {
		return g.tomb.Wait()
	}
	return nil
}

// bury is the tomb's only goroutine. Dead is closed when it returns.
func (c *Catacomb) bury() error {
	c.mu.Lock()
	errs, reaper, invoked := c.errs, c.reaper, c.invoked.Load()
	c.mu.Unlock()

	err := errs.result()
	if !invoked {
		return err
	}
	pprof.SetGoroutineLabels(&c.scope)
	if m := c.parent.Load(); errs.failed() && m != nil && m.role == ward && c.waiters.Load() == 0 {
		c.logUnowned(err)
	}
	if reaper != nil {
		reaper.died(err != nil)
	}
	return err
}

// logUnowned is guarded, because a log handler is user code and this is the
// tomb's goroutine.
func (c *Catacomb) logUnowned(err error) {
	_ = guarded(&c.scope, func(ctx context.Context) error {
		core.Log(ctx, slog.LevelError, "worker failed, and nobody owns it or waits for it", "error", err)
		return nil
	})
}
