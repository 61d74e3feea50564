package inspect

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/lockorder"
)

// A real Stuck would leave goroutines behind for good, so this one is made up.
func TestStuckIsCriticalAndMarksTheRunThatItWasFoundIn(t *testing.T) {
	found := time.Now()
	locks := lockState{violations: []violation{
		{lockorder.Violation{Kind: lockorder.Inversion}, false},
		{lockorder.Violation{Kind: lockorder.Stuck, Locks: []string{"main.Store"}, Workers: []string{"app/close", "app/restarted"}, Time: found}, true},
	}}
	snap := snapshot{at: found.Add(time.Minute), report: catacomb.Report{Name: "app", State: "running", Children: []catacomb.Report{
		{Name: "close", State: "running", Since: found.Add(-time.Hour)},
		{Name: "restarted", State: "running", Since: found.Add(time.Second)},
	}}}
	v := &view{tree: snap.tree()}
	v.diagnose(locks)
	v.groups, v.violations = findGroups(v.nodes), rankViolations(locks.violations)

	assert.Equal(t, []Problem{{
		Kind: "deadlocked", Severity: "critical", Path: "app/close", Since: found,
		Reason: "can never wake: main.Store; in app/close, app/restarted",
	}}, flatten(v.groups))
	headline, class := v.headline()
	assert.Equal(t, "Stuck goroutines in 1 worker, 1 lock violation", headline)
	assert.Equal(t, "critical", class)

	var p page
	v.addViolations(&p, v.violations)
	require.Len(t, p.Violations, 2)
	assert.Equal(t, "Stuck", p.Violations[0].Kind)
	assert.Contains(t, p.Violations[0].Facts, "1m 0s ago")

	assert.Len(t, livenessFailures(snap, locks, time.Hour, snap.at).reasons, 1)
	leak := lockState{violations: []violation{{lockorder.Violation{Kind: lockorder.Stuck}, true}}}
	assert.Empty(t, livenessFailures(snap, leak, time.Hour, snap.at).reasons)
}
