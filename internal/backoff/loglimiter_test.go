package backoff_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sexton/sexton/internal/backoff"
)

var began = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// day returns the minutes that are logged, of a day with a reason in each.
func day(reason func(minute int) string) (logged []int) {
	limiter := backoff.LogLimiter{First: time.Minute, Max: time.Hour}
	for minute := range 24 * 60 {
		if ok, _ := limiter.Allow(began.Add(time.Duration(minute)*time.Minute), reason(minute)); ok {
			logged = append(logged, minute)
		}
	}
	return logged
}

func TestOneReasonIsLoggedAtIntervalsThatDoubleToMax(t *testing.T) {
	assert.Equal(t, []int{0, 1, 3, 7, 15, 31, 63, 123, 183}, day(func(int) string { return "down" })[:9])
}

func TestNoiseIsLoggedAFewDozenTimesADay(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for name, reason := range map[string]func(int) string{
		"request ids":     func(minute int) string { return fmt.Sprint(minute) },
		"two in turn":     func(minute int) string { return fmt.Sprint(minute % 2) },
		"three at random": func(int) string { return fmt.Sprint(rng.IntN(3)) },
	} {
		assert.InDelta(t, 36, len(day(reason)), 12, name)
	}
}

func TestAChangeFromALastingReasonIsAlwaysLogged(t *testing.T) {
	logged := day(func(minute int) string { return fmt.Sprint(minute / 20) })
	for minute := 0; minute < 24*60; minute += 20 {
		assert.Contains(t, logged, minute)
	}
}

func TestAStableReasonRefillsTheBurst(t *testing.T) {
	logged := day(func(minute int) string {
		if minute < 100 || minute >= 1000 {
			return fmt.Sprint(minute)
		}
		return "down"
	})
	assert.Subset(t, logged, []int{1000, 1001, 1002, 1009})
}

func TestSkippedCallsAreCountedUntilReset(t *testing.T) {
	limiter := backoff.LogLimiter{First: time.Minute, Max: time.Hour}
	for range 4 {
		limiter.Allow(began, "down")
	}
	ok, skipped := limiter.Allow(limiter.Next(), "down")
	assert.True(t, ok)
	assert.Equal(t, 3, skipped)
	limiter.Reset()
	assert.Equal(t, backoff.LogLimiter{First: time.Minute, Max: time.Hour}, limiter)
}
