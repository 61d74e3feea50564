package pause_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"go.uber.org/goleak"

	"github.com/sexton/sexton/internal/pause"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// With time.After, this crashes the race detector within a few runs.
func TestExpiredWaitsAreSafeInManyGoroutinesAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		var wg sync.WaitGroup
		for range 8 {
			wg.Go(func() {
				for range 5000 {
					<-pause.After(0)
					<-pause.Until(start)
				}
			})
		}
		wg.Wait()
		assert.Zero(t, time.Since(start))
	})
}

func TestAfterFuncAndResetNeverArmATimerThatIsDue(t *testing.T) {
	for d, want := range map[time.Duration]time.Duration{-time.Hour: 1, 0: 1, time.Hour: time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			start, rang := time.Now(), make(chan time.Time)
			timer := pause.AfterFunc(d, func() { rang <- time.Now() })
			assert.Equal(t, want, (<-rang).Sub(start))
			assert.False(t, pause.Reset(timer, time.Minute))
			assert.True(t, pause.Reset(timer, d))
			assert.Equal(t, 2*want, (<-rang).Sub(start))
		})
	}
}

// Package context is used as it is, because it ends such a context without a timer.
func TestADeadlineThatHasPassedNeedsNoTimer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 0)
		defer cancel()
		assert.ErrorIs(t, ctx.Err(), context.DeadlineExceeded)
	})
}

func TestUntilWaitsForADeadlineIfThereIsOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		select {
		case <-pause.Until(time.Time{}):
		case <-pause.Until(start.Add(time.Hour)):
		}
		assert.Equal(t, time.Hour, time.Since(start))
	})
}

func TestSleepReturnsAfterItsDelayOrWhenStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, stop := time.Now(), make(chan struct{})
		time.AfterFunc(90*time.Second, func() { close(stop) })
		assert.True(t, pause.Sleep(-time.Second, stop))
		assert.True(t, pause.Sleep(time.Minute, stop))
		assert.False(t, pause.Sleep(time.Minute, stop))
		assert.False(t, pause.Sleep(0, stop))
		assert.Equal(t, 90*time.Second, time.Since(start))
	})
}
