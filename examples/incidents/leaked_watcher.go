package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/retry"
	"github.com/sexton/sexton/watcher"
)

// A provisioner's task was handed three watchers, and listed two in its plan. When
// its cloud credentials went bad it was restarted for ever, and each restart left
// a watcher behind. So did each constructor that failed halfway.
//
// Both variants make both mistakes. On Sexton a watcher does nothing until it has an
// owner, so nothing can leak, and reading it returns an error that names it. The
// task fails with that error each time, before it can try its credentials.
type leakedWatcher struct{ restarts int }

var errCredentials = errors.New("cloud credentials are not valid")

// lookUpZones is a step of the constructor, which fails every tenth time.
func lookUpZones(start int) error {
	if start%10 == 1 {
		return errors.New("cannot look up zones")
	}
	return nil
}

func (l leakedWatcher) written(ctx context.Context) (result, error) {
	ctx, exit := context.WithCancel(ctx) // stands for the exit of the process
	defer exit()
	log, logs := newLog()

	watch := func(ctx context.Context) (changes chan struct{}, stop func()) {
		ctx, stop = context.WithCancel(ctx)
		changes = make(chan struct{}, 1)
		go func() {
			changes <- struct{}{}
			<-ctx.Done()
		}()
		return changes, stop
	}
	task := func(ctx context.Context, start int) error {
		machines, stopMachines := watch(ctx)
		retries, stopRetries := watch(ctx)
		profiles, _ := watch(ctx)
		if err := lookUpZones(start); err != nil {
			return err // all three are left running
		}
		defer stopMachines()
		defer stopRetries() // the bug: profiles is left out
		<-machines
		<-retries
		<-profiles
		return errCredentials
	}

	var r leakResult
	r.leaked = leakedBy(ctx, func(ctx context.Context) {
		for r.starts < l.restarts {
			r.starts++
			r.last = task(ctx, r.starts)
			log.Error("provisioner failed", "error", r.last)
			time.Sleep(time.Millisecond)
		}
	})
	r.logged = len(logs.find(""))
	return r, nil
}

func (l leakedWatcher) sexton(ctx context.Context) (result, error) {
	log, logs := newLog()
	ctx = catacomb.WithLogger(ctx, log)

	source := func(ctx context.Context, out *watcher.Sink[struct{}]) error {
		if err := out.Send(struct{}{}); err != nil {
			return err
		}
		<-ctx.Done()
		return ctx.Err()
	}
	var r leakResult
	task := func(ctx context.Context, _ *catacomb.Catacomb, _ dependency.Inputs) (*catacomb.Catacomb, error) {
		r.starts++
		machines := watcher.New(watcher.Config[struct{}]{Name: "machines", Source: source})
		retries := watcher.New(watcher.Config[struct{}]{Name: "retries", Source: source})
		profiles := watcher.New(watcher.Config[struct{}]{Name: "profiles", Source: source})
		if err := lookUpZones(r.starts); err != nil {
			return nil, err // none of the three has started
		}
		site := new(catacomb.Catacomb)
		return site, catacomb.Invoke(ctx, catacomb.Plan{
			Name: "task",
			Site: site,
			Init: []catacomb.Worker{machines, retries}, // the bug: profiles is left out
			Work: func(ctx context.Context) error {
				for _, w := range []*watcher.Watcher[struct{}]{machines, retries, profiles} {
					if _, err := w.Next(ctx); err != nil {
						return err
					}
				}
				return errCredentials
			},
		})
	}

	// The engine is still running when the goroutines are counted, as it would be in
	// production, so its own goroutines would count as leaks.
	var engine *dependency.Engine
	var err error
	r.leaked = leakedBy(ctx, func(ctx context.Context) {
		if engine, err = dependency.NewEngine(ctx, dependency.Config{}); err != nil {
			return
		}
		err = engine.Install(dependency.Manifold[*catacomb.Catacomb]{
			Key:      "provisioner",
			Start:    task,
			Backoff:  retry.Backoff{Max: time.Millisecond},
			Attempts: l.restarts,
		})
		for err == nil && engine.Status()["provisioner"].State != dependency.Failed {
			time.Sleep(10 * time.Millisecond)
		}
	})
	if engine == nil {
		return nil, err
	}
	r.last, r.logged = engine.Status()["provisioner"].LastError, len(logs.find(""))
	return r, errors.Join(err, catacomb.Stop(ctx, engine))
}

type leakResult struct {
	starts, leaked, logged int
	last                   error
}

func (r leakResult) reproduced() bool { return r.leaked > 0 }

func (r leakResult) String() string {
	return fmt.Sprintf("%d goroutines leaked in %d starts, %d lines logged", r.leaked, r.starts, r.logged) + quote(fmt.Sprint(r.last))
}
