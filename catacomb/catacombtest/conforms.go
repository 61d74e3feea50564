package catacombtest

import (
	"context"
	"errors"
	"fmt"
	"runtime/pprof"
	"sync"
	"testing"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/lifecycle"
	"github.com/sexton/sexton/internal/pause"
	"github.com/sexton/sexton/internal/testutil"
)

const (
	killTimeout = time.Second
	restarts    = 100
	waiters     = 8

	// One worker in every longLifeEvery runs for longLife. The rest are killed at once.
	longLifeEvery = 25
	longLife      = 50 * time.Millisecond
)

// Conforms checks that the workers made by start behave as a [catacomb.Worker]
// must: Kill returns promptly and can be repeated, a killed worker stops without
// an error, concurrent Waits agree, and a hundred restarts leave no goroutine.
//
// Each worker is stopped before the next is made: most at once, and a few after
// running for 50 ms. An inert one is registered.
// Conforms starts no subtests, so it can run in a [testing/synctest] bubble.
func Conforms(t *testing.T, start func(context.Context) (catacomb.Worker, error)) {
	t.Helper()
	conforms(t, start)
}

func conforms(t testing.TB, start func(context.Context) (catacomb.Worker, error)) {
	t.Helper()
	ctx := pprof.WithLabels(checkedContext(t), pprof.Labels(lifecycle.Label, t.Name()))
	for i := range restarts {
		var life time.Duration
		if i%longLifeEvery == longLifeEvery-1 {
			life = longLife
		}
		if err := startAndStop(ctx, start, life); err != nil {
			t.Fatalf("worker %d of %d: %v", i+1, restarts, err)
		}
	}
	if leaks := findLeaks(ctx, nil); leaks != "" {
		t.Errorf("%d restarts left goroutines running:\n%s", restarts, leaks)
	}
}

// startAndStop takes one worker through its life.
func startAndStop(ctx context.Context, start func(context.Context) (catacomb.Worker, error), life time.Duration) error {
	var w catacomb.Worker
	err := within(ctx, testutil.Timeout(), "start", func() (err error) {
		w, err = start(ctx)
		return err
	})
	if err != nil {
		return err
	}
	if lifecycle.IsNil(w) {
		return errors.New("start returned neither a worker nor an error")
	}
	if inert := lifecycle.InertOf(w); inert != nil && inert.Check() != nil {
		owner := new(catacomb.Catacomb)
		if err := catacomb.Invoke(ctx, catacomb.Plan{Name: "conforms", Site: owner, Init: []catacomb.Worker{w}}); err != nil {
			return err
		}
		defer stop(owner) //nolint:errcheck // its error is the worker's, which is checked below
	}
	kill := func() error {
		w.Kill()
		return nil
	}

	results := make([]error, waiters+1)
	var waits sync.WaitGroup
	for i := range waiters {
		waits.Go(func() { results[i] = within(ctx, testutil.Timeout(), "Wait", w.Wait) })
	}
	time.Sleep(life)
	err = within(ctx, killTimeout, "Kill", kill)
	if err == nil {
		err = within(ctx, killTimeout, "a second Kill", kill)
	}
	if err != nil {
		return err
	}
	if err := stop(w); err != nil {
		return fmt.Errorf("after Kill: %w", err)
	}
	waits.Wait()
	if err := within(ctx, killTimeout, "Kill of a dead worker", kill); err != nil {
		return err
	}
	results[waiters] = within(ctx, killTimeout, "Wait", w.Wait)
	for _, result := range results {
		if fmt.Sprint(result) != fmt.Sprint(results[0]) {
			return fmt.Errorf("calls of Wait disagree: one gave %v, and another %v", results[0], result) //nolint:errorlint // either may be nil
		}
	}
	return nil
}

// within calls f on a goroutine that carries the labels of ctx, which a worker
// that takes no context inherits too.
func within(ctx context.Context, limit time.Duration, what string, f func() error) error {
	result := make(chan error, 1)
	go pprof.Do(ctx, pprof.Labels(), func(context.Context) {
		err := fmt.Errorf("%s called runtime.Goexit", what)
		defer func() {
			if v := recover(); v != nil {
				err = fmt.Errorf("%s panicked: %v", what, v)
			}
			result <- err
		}()
		if err = f(); err != nil {
			err = fmt.Errorf("%s: %w", what, err)
		}
	})
	select {
	case err := <-result:
		return err
	case <-pause.After(limit):
		return fmt.Errorf("%s has not returned after %v:\n%s", what, limit, findLeaks(ctx, nil))
	}
}
