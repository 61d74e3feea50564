package ledger

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// A bubble's wall clock cannot step, so this is tested on its own.
func TestStepInARunningProcessRestartsTheClocksProbation(t *testing.T) {
	const day, retain = 24 * time.Hour, 30 * 24 * time.Hour
	start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	var c steadyClock
	c.observe(start, 0)
	c.observe(start.Add(9*day+time.Second), 9*day)
	assert.Equal(t, start.Add(day), c.trustedFrom(retain), "drift is no step")
	c.observe(start.Add(90*day), time.Hour)
	assert.Equal(t, start.Add(91*day), c.trustedFrom(retain))
	assert.Equal(t, start.Add(90*day+time.Hour), c.trustedFrom(time.Hour))
}
