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

// Dice are one goroutine's luck. Shared ones would need a lock, which would hide
// races from the detector.
type dice struct {
	*rand.Rand
	*world
	fatal bool // it may stop its engine or set
}

func (w *world) dice(stream uint64) dice {
	return dice{Rand: rand.New(rand.NewPCG(w.seed, stream)), world: w}
}

// fork returns dice for another goroutine.
func (d dice) fork() dice {
	d.Rand = rand.New(rand.NewPCG(d.Uint64(), d.Uint64()))
	return d
}

// chance is true once in n times, and never in a calm.
func (d dice) chance(n int) bool { return !d.calm.Load() && d.IntN(n) == 0 }

// mishap goes wrong once in n times, in any way that a worker can.
func (d dice) mishap(n int) error {
	if !d.chance(n) {
		return nil
	}
	switch d.IntN(40) {
	case 0, 1:
		d.panics.Add(1)
		panic(errInjected)
	case 2:
		d.panics.Add(1)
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
		if d.fatal {
			return dependency.Fatal(errInjected)
		}
	}
	// Errors that differ fill whatever remembers them.
	return fmt.Errorf("%w: request %d", errInjected, d.Uint32())
}

// nap waits for a few ticks.
func (d dice) nap(ctx context.Context) error {
	n := 1 + d.IntN(3)
	if d.calm.Load() {
		n = 50
	}
	return sleep(ctx, time.Duration(n)*tick)
}

// repeat calls step between naps, until ctx ends or there is a mishap.
func (d dice) repeat(ctx context.Context, odds int, step func() error) error {
	for {
		if err := step(); err != nil {
			return err
		}
		if err := d.nap(ctx); err != nil {
			return err
		}
		if err := d.mishap(odds); err != nil {
			return err
		}
	}
}

// task returns work that does nothing until it has a mishap.
func (d dice) task(odds int) func(context.Context) error {
	d = d.fork()
	return func(ctx context.Context) error {
		defer d.hold("task")()
		return d.repeat(ctx, odds, func() error { return nil })
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	if !pause.Sleep(d, ctx.Done()) {
		return ctx.Err()
	}
	return nil
}
