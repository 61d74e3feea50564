package catacomb

import (
	"context"
	"fmt"
	"runtime"
	"time"

	"github.com/sexton/sexton/internal/lifecycle"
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

// Invoke starts a plan, which runs until it ends by itself, is killed, or ctx
// ends. It returns nil only if the plan will run: a site that was killed gives
// [ErrDying], and a context that has ended gives its error.
//
// Invoke takes the workers of plan.Init even if it fails. They have then
// stopped before it returns, but for any that gave [ErrOwned].
func Invoke(ctx context.Context, plan Plan) error {
	opts := lifecycle.Options{Name: plan.Name, Work: plan.Work, CleanupTimeout: plan.CleanupTimeout}
	if opts.Name == "" {
		opts.Name = callerLine()
	}
	for _, w := range plan.Init {
		opts.Init = append(opts.Init, w)
	}
	if plan.Site == nil {
		return lifecycle.Refuse(ctx, fmt.Errorf("catacomb %q: Plan.Site is nil", opts.Name), opts.Init...)
	}
	return lifecycle.Invoke(ctx, plan.Site, opts)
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
	return lifecycle.Run(ctx, c, lifecycle.Options{Name: name, Work: func(ctx context.Context) error { return work(ctx, c) }})
}

// callerLine returns the line that called its caller.
func callerLine() string {
	var pc [1]uintptr
	runtime.Callers(3, pc[:])
	return lifecycle.Line(pc[0])
}
