package dependency_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/internal/lifecycle"
)

func TestStatesAreThoseThatReadersOfReportsKnow(t *testing.T) {
	for state, known := range map[dependency.State]string{
		dependency.Waiting:    lifecycle.StateWaiting,
		dependency.Starting:   lifecycle.StateStarting,
		dependency.Running:    lifecycle.StateRunning,
		dependency.Stopping:   lifecycle.StateStopping,
		dependency.BackingOff: lifecycle.StateBackingOff,
		dependency.Resting:    lifecycle.StateResting,
		dependency.Failed:     lifecycle.StateFailed,
		dependency.Stopped:    lifecycle.StateStopped,
	} {
		assert.Equal(t, known, string(state))
	}
}
