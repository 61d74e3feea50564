package soak_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"time"

	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/internal/pause"
	"github.com/sexton/sexton/retry"
)

var errInjected = errors.New("injected")

// Every delay is a whole number of ticks. The simulated clock moves only when
// everything is blocked, so goroutines race only if they wake at one instant.
const tick = time.Millisecond

var backoff = retry.Backoff{Initial: tick, Max: 4 * tick, Jitter: retry.NoJitter, ResetAfter: 10 * tick}

// An injector makes random faults for one goroutine. A shared one would need a lock,
// which would hide races from the detector.
type injector struct {
	*rand.Rand
	*system
	fatal bool // it may return a Fatal error
}

func (sys *system) newInjector(stream uint64) injector {
	return injector{Rand: rand.New(rand.NewPCG(sys.seed, stream)), system: sys}
}

// fork returns an injector for another goroutine.
func (inj injector) fork() injector {
	inj.Rand = rand.New(rand.NewPCG(inj.Uint64(), inj.Uint64()))
	return inj
}

// chance is true once in n times, and never while faults are off.
func (inj injector) chance(n int) bool { return !inj.faultsOff.Load() && inj.IntN(n) == 0 }

// maybeFail fails once in n times, in any of the ways that a worker can.
func (inj injector) maybeFail(n int) error {
	if !inj.chance(n) {
		return nil
	}
	switch inj.IntN(40) {
	case 0, 1:
		inj.panics.Add(1)
		panic(errInjected)
	case 2:
		inj.panics.Add(1)
		runtime.Goexit()
	case 3, 4:
		return dependency.ErrBounce
	case 5:
		return dependency.ErrMissing
	case 6:
		return dependency.ErrUninstall
	case 7:
		return retry.Permanent(errInjected)
	case 8:
		return retry.After(5*tick, errInjected)
	case 9, 10, 11:
		if inj.fatal {
			return dependency.Fatal(errInjected)
		}
	}
	// Unique errors expose any cache of errors that grows without bound.
	return fmt.Errorf("%w: request %d", errInjected, inj.Uint32())
}

// sleepBriefly waits for a few ticks.
func (inj injector) sleepBriefly(ctx context.Context) error {
	n := 1 + inj.IntN(3)
	if inj.faultsOff.Load() {
		n = 50
	}
	return sleep(ctx, time.Duration(n)*tick)
}

// repeat calls step every few ticks, until ctx ends or a fault is injected.
func (inj injector) repeat(ctx context.Context, odds int, step func() error) error {
	for {
		if err := step(); err != nil {
			return err
		}
		if err := inj.sleepBriefly(ctx); err != nil {
			return err
		}
		if err := inj.maybeFail(odds); err != nil {
			return err
		}
	}
}

// task returns a function that does nothing until a fault is injected.
func (inj injector) task(odds int) func(context.Context) error {
	inj = inj.fork()
	return func(ctx context.Context) error {
		defer inj.acquire("task")()
		return inj.repeat(ctx, odds, func() error { return nil })
	}
}

func sleep(ctx context.Context, delay time.Duration) error {
	if !pause.Sleep(delay, ctx.Done()) {
		return ctx.Err()
	}
	return nil
}
