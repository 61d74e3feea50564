package dependency

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sexton/sexton/retry"
)

func TestPolicyDecidesWhatFollowsAnExit(t *testing.T) {
	p := policy{retry.Backoff{Initial: time.Second, Jitter: retry.NoJitter}, 4}
	now := decision{state: Waiting}
	for name, c := range map[string]struct {
		before failureCounts
		exit   exitInfo
		want   decision
		after  failureCounts
	}{
		"asked to stop":          {failureCounts{failures: 2}, exitInfo{kind: stopped}, now, failureCounts{failures: 2}},
		"first failure":          {failureCounts{}, exitInfo{kind: failed}, decision{BackingOff, time.Second}, failureCounts{failures: 1}},
		"third failure":          {failureCounts{failures: 2}, exitInfo{kind: failed, ran: 59 * time.Second}, decision{BackingOff, 4 * time.Second}, failureCounts{failures: 3}},
		"last attempt":           {failureCounts{failures: 3}, exitInfo{kind: failed}, decision{state: Failed}, failureCounts{failures: 4}},
		"after a steady run":     {failureCounts{failures: 3}, exitInfo{kind: failed, ran: time.Minute}, decision{BackingOff, time.Second}, failureCounts{failures: 1}},
		"with a floor":           {failureCounts{}, exitInfo{kind: failed, minDelay: time.Hour}, decision{BackingOff, time.Hour}, failureCounts{failures: 1}},
		"permanent":              {failureCounts{}, exitInfo{kind: permanent}, decision{state: Failed}, failureCounts{failures: 1}},
		"permanent, but changed": {failureCounts{}, exitInfo{kind: permanent, changed: true}, now, failureCounts{failures: 1}},
		"failed, but restarted":  {failureCounts{failures: 2}, exitInfo{kind: failed, restarted: true}, now, failureCounts{}},
		"missing":                {failureCounts{failures: 1}, exitInfo{kind: missing}, decision{state: Resting}, failureCounts{failures: 1}},
		"uninstalled":            {failureCounts{}, exitInfo{kind: uninstalled, changed: true}, decision{state: Stopped}, failureCounts{}},
		"bounce":                 {failureCounts{}, exitInfo{kind: bounced}, now, failureCounts{bounces: 1}},
		"bounce loop":            {failureCounts{bounces: 11}, exitInfo{kind: bounced}, decision{BackingOff, 2 * time.Second}, failureCounts{bounces: 12}},
		"bounce after a while":   {failureCounts{bounces: 11}, exitInfo{kind: bounced, lived: time.Second}, now, failureCounts{bounces: 1}},
	} {
		v, after := p.next(c.before, c.exit)
		assert.Equal(t, c.want, v, name)
		assert.Equal(t, c.after, after, name)
	}
}
