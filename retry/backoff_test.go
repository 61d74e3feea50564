package retry_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sexton/sexton/retry"
)

func TestDelaysGrowFromInitialToMax(t *testing.T) {
	const ms, s = time.Millisecond, time.Second
	for name, tc := range map[string]struct {
		backoff retry.Backoff
		want    map[int]time.Duration
	}{
		"defaults":        {retry.Backoff{}, map[int]time.Duration{-1: 100 * ms, 0: 100 * ms, 1: 100 * ms, 2: 200 * ms, 10: 51200 * ms, 11: time.Minute}},
		"all set":         {retry.Backoff{Initial: s, Factor: 3, Max: 10 * s}, map[int]time.Duration{1: s, 2: 3 * s, 3: 9 * s, 4: 10 * s}},
		"constant":        {retry.Backoff{Initial: s, Factor: 1}, map[int]time.Duration{1: s, math.MaxInt: s}},
		"a long Initial":  {retry.Backoff{Initial: time.Hour}, map[int]time.Duration{1: time.Hour, 2: time.Hour}},
		"a short Max":     {retry.Backoff{Max: ms}, map[int]time.Duration{1: ms, 2: ms}},
		"bad is as unset": {retry.Backoff{Initial: -s, Max: -s, Factor: 0.5}, map[int]time.Duration{1: 100 * ms, 2: 200 * ms, 99: time.Minute}},
	} {
		tc.backoff.Jitter = retry.NoJitter
		for failures, want := range tc.want {
			assert.Equal(t, want, tc.backoff.Delay(failures), "%s, after %d", name, failures)
		}
	}
}

func TestJitterOnlyShortens(t *testing.T) {
	for jitter, floor := range map[float64]time.Duration{0: 800 * time.Millisecond, 0.5: 500 * time.Millisecond} {
		least, most := time.Hour, time.Duration(0)
		for range 2000 {
			d := retry.Backoff{Initial: time.Second, Jitter: jitter}.Delay(1)
			least, most = min(least, d), max(most, d)
		}
		assert.GreaterOrEqual(t, least, floor)
		assert.Less(t, least, floor+50*time.Millisecond)
		assert.LessOrEqual(t, most, time.Second)
		assert.Greater(t, most, 950*time.Millisecond)
	}
}

// Juju's delay went negative after about 120 failures, and the worker spun.
func TestDelayNeverOverflows(t *testing.T) {
	counts := []int{math.MinInt, 1 << 20, math.MaxInt32, math.MaxInt}
	for n := range 200 {
		counts = append(counts, n)
	}
	for _, limit := range []time.Duration{1, time.Minute, math.MaxInt64 - 1, math.MaxInt64} {
		for _, initial := range []time.Duration{0, 1, limit} {
			for _, factor := range []float64{0, 1, 1.2, 1e300, math.Inf(1), math.NaN()} {
				for _, jitter := range []float64{0, 1, retry.NoJitter, math.NaN()} {
					b := retry.Backoff{Initial: initial, Max: limit, Factor: factor, Jitter: jitter}
					for _, n := range counts {
						if d := b.Delay(n); d <= 0 || d > limit {
							t.Fatalf("%+v: Delay(%d) = %v", b, n, d)
						}
					}
				}
			}
		}
	}
}
