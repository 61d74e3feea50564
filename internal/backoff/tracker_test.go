package backoff_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sexton/sexton/internal/backoff"
)

var doubling = backoff.Fields{Initial: time.Second, Max: 5 * time.Second, Jitter: backoff.NoJitter}

func TestDelaysGrowWithEachFailureUntilReset(t *testing.T) {
	var tracker backoff.Tracker
	for _, seconds := range []float64{1, 2, 4, 5, 5} {
		assert.Equal(t, seconds, tracker.Fail(doubling, 0).Seconds())
	}
	assert.Equal(t, 5, tracker.Failures)
	tracker.Reset()
	assert.Equal(t, time.Second, tracker.Fail(doubling, 0))
}

func TestRetryAfterIsAMinimumForOneDelay(t *testing.T) {
	var tracker backoff.Tracker
	assert.Equal(t, time.Hour, tracker.Fail(doubling, time.Hour))
	assert.Equal(t, 2*time.Second, tracker.Fail(doubling, time.Millisecond))
}

func TestOnlyARunThatReachesResetAfterResetsTheCount(t *testing.T) {
	for resetAfter, needed := range map[time.Duration]time.Duration{0: time.Minute, time.Hour: time.Hour} {
		b, tracker := backoff.Fields{ResetAfter: resetAfter}, backoff.Tracker{Failures: 3}
		tracker.Ran(b, needed-1)
		assert.Equal(t, 3, tracker.Failures)
		tracker.Ran(b, needed)
		assert.Zero(t, tracker.Failures)
	}
}

func TestJitterIsAddedAboveRetryAfter(t *testing.T) {
	seconds := make(map[time.Duration]bool)
	for range 1000 {
		delay := new(backoff.Tracker).Fail(backoff.Fields{}, 30*time.Second)
		assert.GreaterOrEqual(t, delay, 30*time.Second)
		seconds[delay.Truncate(time.Second)] = true
	}
	assert.Len(t, seconds, 6, "a fifth of the floor")
}

func TestJitterAboveAHugeRetryAfterDoesNotOverflow(t *testing.T) {
	for _, floor := range []time.Duration{math.MaxInt64, math.MaxInt64 - 1, math.MaxInt64 / 3 * 2} {
		for range 100 {
			assert.GreaterOrEqual(t, new(backoff.Tracker).Fail(backoff.Fields{Jitter: 1}, floor), floor)
		}
	}
}
