package retry_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/testutil"
	"github.com/sexton/sexton/retry"
)

func TestNoAttemptIsMadeOnceTheContextHasEnded(t *testing.T) {
	eachLoop(t, func(t *testing.T, ctx context.Context, loop loopFunc) {
		ctx, cancel := context.WithCancel(ctx)
		cancel()
		assert.EqualError(t, loop(ctx, 0, returns(nil)), "volume: gave up after 0 attempts in 0s: context canceled")
	})
}

func TestSuccessCountsEvenIfItIsLate(t *testing.T) {
	eachLoop(t, func(t *testing.T, ctx context.Context, loop loopFunc) {
		assert.NoError(t, loop(ctx, time.Minute, hangs(func(error) error { return nil })))
	})
}

func TestTimeoutKeepsTheLastRealReason(t *testing.T) {
	for name, second := range map[string]op{
		"in a delay":   returns(errRefused),
		"bare":         hangs(asIs),
		"wrapped":      hangs(func(err error) error { return fmt.Errorf("GET /volumes: %w", err) }),
		"as text":      hangs(func(err error) error { return errors.New("rpc error: " + err.Error()) }),
		"on a socket":  hangs(func(error) error { return fmt.Errorf("read: %w", os.ErrDeadlineExceeded) }),
		"as Permanent": hangs(retry.Permanent),
	} {
		t.Run(name, func(t *testing.T) {
			eachLoop(t, func(t *testing.T, ctx context.Context, loop loopFunc) {
				e := gaveUp(t, loop(ctx, 10*time.Second, script(returns(errRefused), second)))
				assert.Equal(t, "connection refused", e.Reason)
				assert.Same(t, errRefused, e.Last)
				assert.Equal(t, context.DeadlineExceeded, e.Cause)
				assert.Equal(t, 10*time.Second, e.Elapsed)
			})
		})
	}
}

func TestAnAttemptThatTimesOutKeepsTheReasonBeforeIt(t *testing.T) {
	bubble(t, func(t *testing.T, ctx context.Context, _ *testutil.LogRecorder) {
		steps := func() op { return script(returns(errQuota), returns(errRefused), hangs(asIs)) }
		for _, err := range []error{
			retry.Do(ctx, "volume", retry.Policy{Attempts: 5, AttemptTimeout: time.Second}, steps()),
			retry.Until(ctx, "volume", retry.Wait{Timeout: time.Minute, AttemptTimeout: time.Second}, succeeds(steps())),
		} {
			assert.Equal(t, "context deadline exceeded; before that: connection refused", gaveUp(t, err).Reason)
			assert.Equal(t, context.DeadlineExceeded, gaveUp(t, err).Last)
		}
	})
}

func TestARealReasonThatComesLateIsTheLast(t *testing.T) {
	eachLoop(t, func(t *testing.T, ctx context.Context, loop loopFunc) {
		e := gaveUp(t, loop(ctx, time.Minute, script(returns(errRefused), hangs(func(error) error { return errQuota }))))
		assert.Same(t, errQuota, e.Last)
		assert.Equal(t, context.DeadlineExceeded, e.Cause)
	})
}

func TestAnOnlyAttemptSaysWhatWasCutShort(t *testing.T) {
	eachLoop(t, func(t *testing.T, ctx context.Context, loop loopFunc) {
		err := loop(ctx, time.Minute, hangs(func(err error) error { return fmt.Errorf("GET /volumes: %w", err) }))
		assert.EqualError(t, err, "volume: gave up after 1 attempt in 1m0s: GET /volumes: context deadline exceeded")
	})
}

func TestPermanentThatArrivesWithATimeoutIsTheCauseAndIsConsumed(t *testing.T) {
	eachLoop(t, func(t *testing.T, ctx context.Context, loop loopFunc) {
		err := loop(ctx, time.Minute, hangs(func(error) error { return retry.Permanent(errQuota) }))
		assert.ErrorIs(t, gaveUp(t, err).Cause, errQuota)
		assert.False(t, retry.IsPermanent(err))

		err = loop(ctx, time.Minute, hangs(func(err error) error { return errors.Join(err, retry.Permanent(errQuota)) }))
		assert.ErrorIs(t, gaveUp(t, err).Cause, errQuota)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.False(t, retry.IsPermanent(err))
	})
}

// killRetrying returns the result of a worker that is killed in depth loops, whose
// first attempt failed and whose second is last.
func killRetrying(t *testing.T, ctx context.Context, loop loopFunc, depth int, last op) (wait, returned error) {
	work := script(returns(errRefused), last)
	for range depth {
		inner := work
		work = func(ctx context.Context) error { return loop(ctx, time.Hour, inner) }
	}
	c := start(t, ctx, func(ctx context.Context) error {
		returned = work(ctx)
		return returned
	})
	advance(2500 * time.Millisecond)
	c.Kill()
	wait = c.Wait()
	return wait, returned
}

func TestAWorkerKilledWhileRetryingEndsCleanly(t *testing.T) {
	eachLoop(t, func(t *testing.T, ctx context.Context, loop loopFunc) {
		for name, last := range map[string]op{
			"in a delay":    returns(errRefused),
			"in an attempt": hangs(asIs),
			"with ErrDying": hangs(func(error) error { return catacomb.ErrDying }),
			"with both":     hangs(func(err error) error { return errors.Join(err, catacomb.ErrDying) }),
			"as text":       hangs(func(err error) error { return errors.New("rpc error: " + err.Error()) }),
		} {
			for depth := 1; depth <= 3; depth++ {
				wait, returned := killRetrying(t, ctx, loop, depth, last)
				assert.NoError(t, wait, "%s, %d deep", name, depth)
				assert.ErrorIs(t, returned, context.Canceled, "%s, %d deep", name, depth)
				assert.ErrorIs(t, returned, errRefused, "%s, %d deep", name, depth)
				assert.ErrorContains(t, returned, "connection refused", "%s, %d deep", name, depth)
			}
		}
	})
}

func TestKillingNeverHidesAFailure(t *testing.T) {
	eachLoop(t, func(t *testing.T, ctx context.Context, loop loopFunc) {
		for name, last := range map[string]op{
			"joined":             hangs(func(err error) error { return errors.Join(err, errQuota) }),
			"joined to ErrDying": hangs(func(error) error { return errors.Join(catacomb.ErrDying, errQuota) }),
			"a panic":            hangs(func(error) error { return &catacomb.PanicError{Value: errQuota} }),
			"a stuck worker":     hangs(func(err error) error { return &catacomb.StuckError{Cause: err} }),
			"a failed worker": func(ctx context.Context) error {
				<-ctx.Done()
				return catacomb.Run(context.WithoutCancel(ctx), "step", func(context.Context, *catacomb.Catacomb) error { return errQuota })
			},
			"a failed cleanup": func(ctx context.Context) error {
				return catacomb.Run(ctx, "step", func(ctx context.Context, c *catacomb.Catacomb) error {
					return errors.Join(c.Defer("undo", returns(errQuota)), hangs(asIs)(ctx))
				})
			},
		} {
			for depth := 1; depth <= 3; depth++ {
				wait, _ := killRetrying(t, ctx, loop, depth, last)
				assert.True(t, errors.Is(wait, errQuota) || errors.As(wait, new(*catacomb.StuckError)), "%s, %d deep: %v", name, depth, wait)
			}
		}
	})
}

func TestKillingDoesNotHideAPermanentError(t *testing.T) {
	eachLoop(t, func(t *testing.T, ctx context.Context, loop loopFunc) {
		wait, _ := killRetrying(t, ctx, loop, 1, hangs(func(error) error { return retry.Permanent(errQuota) }))
		assert.ErrorIs(t, wait, errQuota)
	})
}

func TestAJoinedErrorIsTheWholeCause(t *testing.T) {
	eachLoop(t, func(t *testing.T, ctx context.Context, loop loopFunc) {
		joined := errors.Join(context.DeadlineExceeded, errQuota)
		e := gaveUp(t, loop(ctx, time.Minute, script(returns(errRefused), hangs(func(error) error { return joined }))))
		assert.Same(t, joined, e.Cause)
		assert.Same(t, errRefused, e.Last)
	})
}

func TestAnInnerLoopHasTheLatestReason(t *testing.T) {
	eachLoop(t, func(t *testing.T, ctx context.Context, loop loopFunc) {
		inner := func(c cond) op {
			return func(ctx context.Context) error { return retry.Until(ctx, "disk", retry.Wait{}, c) }
		}
		err := loop(ctx, time.Minute, script(returns(errRefused), inner(never("detaching"))))
		assert.Equal(t, "disk: detaching", gaveUp(t, err).Reason)

		err = loop(ctx, time.Minute, script(returns(errRefused), inner(succeeds(hangs(asIs)))))
		assert.Equal(t, "connection refused", gaveUp(t, err).Reason, "unless it has none")
	})
}

func TestTheCauseOfACancellationIsNoReason(t *testing.T) {
	eachLoop(t, func(t *testing.T, ctx context.Context, loop loopFunc) {
		ctx, cancel := context.WithCancelCause(ctx)
		defer time.AfterFunc(time.Minute, func() { cancel(fmt.Errorf("signal: %w", os.ErrClosed)) }).Stop()
		e := gaveUp(t, loop(ctx, 0, script(returns(errRefused), hangs(func(error) error { return context.Cause(ctx) }))))
		assert.Same(t, errRefused, e.Last)
		assert.Equal(t, context.Canceled, e.Cause)
	})
}

// detached has lost its parent's cancellation, but kept its deadline.
type detached struct{ context.Context }

func (detached) Done() <-chan struct{} { return nil }
func (detached) Err() error            { return nil }

func TestADeadlineThatEndsNothingDoesNotHang(t *testing.T) {
	eachLoop(t, func(t *testing.T, ctx context.Context, loop loopFunc) {
		ctx, cancel := context.WithTimeout(ctx, -time.Second)
		defer cancel()
		for _, timeout := range []time.Duration{0, time.Minute} {
			assert.NoError(t, loop(detached{ctx}, timeout, script(returns(errRefused), returns(nil))))
		}
	})
}

// Contexts are cancelled one at a time, so an attempt can notice a shutdown first.
func TestAShutdownIsNotTakenForTheLastFailure(t *testing.T) {
	bubble(t, func(t *testing.T, ctx context.Context, _ *testutil.LogRecorder) {
		for range 50 {
			c := start(t, ctx, nil)
			owner := make(chan context.Context)
			require.NoError(t, c.Go("context", func(ctx context.Context) error {
				owner <- ctx
				return nil
			}))
			shared := <-owner
			for range 10 {
				require.NoError(t, c.Add(start(t, shared, func(ctx context.Context) error {
					return retry.Do(ctx, "read", retry.Policy{Attempts: 1}, func(context.Context) error {
						<-shared.Done()
						return catacomb.ErrDying
					})
				})))
			}
			advance(0)
			require.NoError(t, catacomb.Stop(ctx, c))
		}
	})
}
