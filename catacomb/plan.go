package catacomb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/sexton/sexton/internal/core"
)

// A Plan describes a worker to [Invoke].
type Plan struct {
	// Name is the last part of the worker's path. The default is the file and
	// line that called Invoke.
	Name string

	// Site is the catacomb that will run the plan. It is required.
	Site *Catacomb

	// Work runs on a goroutine of its own, with a context that ends when the
	// catacomb starts dying. If it is nil, the catacomb lives until it is killed.
	Work func(ctx context.Context) error

	// Init are children to take, as by [Catacomb.Add], before Work starts.
	Init []Worker

	// CleanupTimeout ends the context of each OnDying hook and each Defer.
	// The default is 30 s.
	CleanupTimeout time.Duration
}

const defaultCleanupTimeout = 30 * time.Second

// Invoke starts a plan, which runs until it ends by itself, is killed, or ctx
// ends. It returns nil only if the plan will run: a site that was killed gives
// [ErrDying], and a context that has ended gives its error.
//
// Invoke takes the workers of plan.Init even if it fails. They have then
// stopped before it returns, but for any that gave [ErrOwned].
func Invoke(ctx context.Context, plan Plan) error {
	if plan.Name == "" {
		plan.Name = callerLine()
	}
	return invoke(ctx, &plan, nil)
}

// Run runs work in a new catacomb, and returns when that is dead.
//
// Unlike [Catacomb.Wait], it returns nil only if work and its jobs finished. If
// they were cut short it returns the context's error, or [ErrDying] if that was
// by [Catacomb.Kill].
func Run(ctx context.Context, name string, work func(ctx context.Context, c *Catacomb) error) error {
	if name == "" {
		name = callerLine()
	}
	if work == nil {
		return fmt.Errorf("catacomb %q: Run needs work to do", name)
	}
	c := new(Catacomb)
	c.waiters.Add(1)
	plan := Plan{Name: name, Site: c, Work: func(ctx context.Context) error { return work(ctx, c) }}
	if err := invoke(ctx, &plan, nil); err != nil {
		return err
	}
	err := c.Wait()
	switch {
	case c.cut == nil || is(err, c.cut):
		return err
	case err != nil:
		return &core.Failure{Errs: []error{err, c.cut}}
	case is(c.errs.interrupted, c.cut):
		return c.errs.interrupted
	}
	return c.cut
}

// callerLine returns the line that called its caller.
func callerLine() string {
	var pc [1]uintptr
	runtime.Callers(3, pc[:])
	return core.Line(pc[0])
}

// invoke is Invoke. If refusal is set, it only stops the workers of plan.Init,
// and returns refusal with whatever went wrong in that.
func invoke(ctx context.Context, plan *Plan, refusal error) error {
	c := plan.Site
	switch {
	case ctx == nil:
		return refuse(context.Background(), fmt.Errorf("catacomb %q: the context is nil", plan.Name), plan.Init...)
	case c == nil:
		return refuse(ctx, fmt.Errorf("catacomb %q: Plan.Site is nil", plan.Name), plan.Init...)
	}
	if err := c.begin(ctx, plan); err != nil {
		return refuse(ctx, err, plan.Init...)
	}
	if refusal != nil {
		c.Kill()
	} else if c.noticeContext() {
		refusal = c.notStarted()
	}

	failed := plan.CleanupTimeout < 0
	if failed {
		c.Fail(fmt.Errorf("Plan.CleanupTimeout is negative: %v", plan.CleanupTimeout))
	}
	for i, w := range plan.Init {
		// An inert worker does not start under an owner that is dying by now,
		// which is no fault of the plan.
		if _, err := c.adopt(w, false); err != nil && err != ErrDying { //nolint:errorlint // a wrapped one is the worker's own
			failed = true
			if refusal == nil {
				err = fmt.Errorf("Plan.Init[%d]: %w", i, err)
			}
			c.Fail(err)
		}
	}
	if refusal == nil && !failed {
		c.start(plan.Work)
		return nil
	}

	c.waiters.Add(1)
	defer c.waiters.Add(-1)
	c.releaseInvocation()
	c.release()
	err := c.Wait()
	switch {
	case c.errs.failed() && refusal == nil:
		return err
	case c.errs.failed():
		return errors.Join(refusal, err)
	}
	return cmp.Or(refusal, c.notStarted())
}

func (c *Catacomb) notStarted() error {
	return fmt.Errorf("%s: not started: %w", c.scope.path, cmp.Or(c.ctx.Err(), ErrDying))
}

// refuse stops workers that were handed over in a call that fails with err.
// They go to a catacomb of their own, so that they are killed together, and
// their errors, panics and delays are treated as any child's.
func refuse(ctx context.Context, err error, workers ...Worker) error {
	if len(workers) == 0 {
		return err
	}
	if inv, ok := ctx.(*core.Invocation); ok {
		ctx = inv.Context
	}
	return invoke(ctx, &Plan{Name: "refused", Site: new(Catacomb), Init: workers}, err)
}

// begin brings c to life, with a hold that start or release must end.
func (c *Catacomb) begin(ctx context.Context, plan *Plan) error {
	inv, _ := ctx.(*core.Invocation)
	if inv != nil {
		ctx = inv.Context
	}
	above := scopeOf(ctx)

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.invoked.Load() {
		return fmt.Errorf("catacomb %q: Plan.Site has been invoked already, as %q", plan.Name, c.scope.path)
	}
	c.ctx = ctx
	ctx, c.cancel = context.WithCancel(ctx)
	c.scope.init(ctx, c, above, plan.Name)
	c.group.Path = c.scope.path
	if above != nil {
		c.launches = above.c.launches
	} else {
		c.launches = core.Launches(c.ctx)
	}
	c.timeout = cmp.Or(max(plan.CleanupTimeout, 0), defaultCleanupTimeout)
	if c.phase != alive {
		c.cancel()
		c.invoked.Store(true)
		refusal := fmt.Errorf("%s: not started: it was killed: %w", c.scope.path, ErrDying)
		return errors.Join(append([]error{refusal}, c.errs.causes...)...)
	}

	c.since = time.Now()
	c.pending, c.jobs = 1, 1
	if inv != nil {
		inv.Scope, c.onDying = &c.scope, inv.OnDying
		if c.held = inv.Hold; c.held {
			c.pending++
			c.jobs++
		}
	}
	c.invoked.Store(true)
	if above != nil {
		c.joinGuardian(above, inv)
	}
	if c.ctx.Done() != nil {
		c.unwatch = context.AfterFunc(c.ctx, func() { c.noticeContext() })
	}
	return nil
}

// start ends begin's hold, and runs f if there is one.
func (c *Catacomb) start(f func(context.Context) error) {
	if f == nil {
		c.release()
		return
	}
	c.work.owner, c.work.scope = c, &c.scope
	c.mu.Lock()
	c.enlist(&c.work)
	c.pending--
	c.mu.Unlock()
	c.work.launch(f, (*member).settle)
}
