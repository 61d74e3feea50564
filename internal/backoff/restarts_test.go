package backoff

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// A history feeds runs to a Restarts, one straight after another.
type history struct {
	Restarts
	now time.Time
}

func newHistory() *history { return &history{now: time.Unix(0, 0)} }

func (h *history) fail(runs ...time.Duration) *history {
	for _, ran := range runs {
		h.now = h.now.Add(ran)
		h.Failed(Fields{}, h.now, ran, "failure")
	}
	return h
}

func (h *history) change(runs ...time.Duration) *history {
	for _, ran := range runs {
		h.now = h.now.Add(ran)
		h.Changed(Fields{}, h.now, ran, "change")
	}
	return h
}

func (h *history) after(up time.Duration) Series {
	s, _ := h.Current(Fields{}, h.now.Add(up), up)
	return s
}

func times(n int, runs ...time.Duration) []time.Duration { return slices.Repeat(runs, n) }

func TestFailuresAreASeriesHoweverLongEachRunLasts(t *testing.T) {
	for _, ran := range []time.Duration{0, 12 * time.Second, 90 * time.Second, time.Hour, 24 * time.Hour} {
		h := newHistory().fail(ran, ran)
		assert.Zero(t, h.after(0), "two runs of %v", ran)
		h.fail(ran)
		assert.Equal(t, Series{3, time.Unix(0, 0).Add(ran), "failure"}, h.after(2*ran))
		assert.Zero(t, h.after(max(time.Minute, 3*ran)), "runs of %v, and then a long one", ran)
	}
}

func TestFailuresInBurstsAreOneSeries(t *testing.T) {
	h := newHistory().fail(times(4, time.Hour, 0, 0)...)
	assert.NotZero(t, h.after(time.Hour))
}

func TestReloadsDoNotHideFailures(t *testing.T) {
	h := newHistory()
	for range 3 {
		h.change(times(5, 10*time.Minute)...).fail(time.Second)
	}
	assert.Equal(t, "failure", h.change(times(4, 10*time.Minute)...).after(time.Minute).Cause)
	assert.Zero(t, h.change(times(12, 10*time.Minute)...).after(0))
}

func TestAnOutageIsOverAfterResetAfter(t *testing.T) {
	h := newHistory().fail(48*time.Hour, 0, 0, 0)
	assert.Equal(t, 4, h.after(59*time.Second).Count)
	assert.Zero(t, h.after(time.Minute))
	assert.Zero(t, h.fail(time.Hour).after(0), "a later failure begins a new series")
}

func TestFailuresWeeksApartAreNoSeries(t *testing.T) {
	assert.Zero(t, newHistory().fail(times(10, 14*24*time.Hour)...).after(0))
}

func TestChangesAreASeriesOnlyIfTheyKeepComing(t *testing.T) {
	for name, c := range map[string]struct {
		runs []time.Duration
		want int
	}{
		"a few at start-up": {times(10, time.Millisecond), 0},
		"a few edits":       {times(4, 20*time.Second), 0},
		"regular reloads":   {times(100, 5*time.Minute), 0},
		"regular bursts":    {times(100, time.Hour, time.Second, time.Second), 0},
		"a tight loop":      {times(20, time.Millisecond), 20},
		"a slow loop":       {times(6, 90*time.Second), 6},
	} {
		h := newHistory().change(c.runs...)
		assert.Equal(t, c.want, h.after(c.runs[0]).Count, name)
		assert.Zero(t, h.after(5*time.Minute), name)
	}
	assert.Zero(t, newHistory().change(times(30, time.Second)...).change(2*time.Minute).after(0), "the series was over")
}
