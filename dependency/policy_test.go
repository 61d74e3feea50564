package dependency

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sexton/sexton/internal/backoff"
	"github.com/sexton/sexton/retry"
)

func failedTimes(n int) failureCounts { return failureCounts{failures: backoff.Tracker{Failures: n}} }

func TestPolicyDecidesWhatFollowsAnExit(t *testing.T) {
	p := policy{backoff.Fields{Initial: time.Second, Jitter: retry.NoJitter}, 4}
	now, floor := decision{state: Waiting}, decision{BackingOff, time.Hour, time.Hour}
	for name, c := range map[string]struct {
		before failureCounts
		exit   exitInfo
		want   decision
		after  failureCounts
	}{
		"asked to stop":          {failedTimes(2), exitInfo{kind: stopped}, now, failedTimes(2)},
		"first failure":          {failureCounts{}, exitInfo{kind: failed}, decision{BackingOff, time.Second, 0}, failedTimes(1)},
		"third failure":          {failedTimes(2), exitInfo{kind: failed, ran: 59 * time.Second}, decision{BackingOff, 4 * time.Second, 0}, failedTimes(3)},
		"last attempt":           {failedTimes(3), exitInfo{kind: failed}, decision{state: Failed}, failedTimes(4)},
		"after a steady run":     {failedTimes(3), exitInfo{kind: failed, ran: time.Minute}, decision{BackingOff, time.Second, 0}, failedTimes(1)},
		"with a floor":           {failureCounts{}, exitInfo{kind: failed, retryAfter: time.Hour}, floor, failedTimes(1)},
		"a floor, but changed":   {failureCounts{}, exitInfo{kind: failed, retryAfter: time.Hour, changed: true}, floor, failedTimes(1)},
		"a floor, but restarted": {failureCounts{}, exitInfo{kind: failed, retryAfter: time.Hour, restarted: true}, now, failureCounts{}},
		"a floor from a stop":    {failureCounts{}, exitInfo{kind: stopped, retryAfter: time.Hour}, floor, failureCounts{}},
		"permanent":              {failureCounts{}, exitInfo{kind: permanent}, decision{state: Failed}, failedTimes(1)},
		"permanent, but changed": {failureCounts{}, exitInfo{kind: permanent, changed: true}, now, failedTimes(1)},
		"fatal, but changed":     {failureCounts{}, exitInfo{kind: fatal, changed: true}, decision{state: Failed}, failedTimes(1)},
		"failed, but restarted":  {failedTimes(2), exitInfo{kind: failed, restarted: true}, now, failureCounts{}},
		"missing":                {failedTimes(1), exitInfo{kind: missing}, decision{state: Resting}, failedTimes(1)},
		"uninstalled":            {failureCounts{}, exitInfo{kind: uninstalled, changed: true}, decision{state: Stopped}, failureCounts{}},
		"bounce":                 {failureCounts{}, exitInfo{kind: bounced}, now, failureCounts{bounces: 1}},
		"bounce loop":            {failureCounts{bounces: 11}, exitInfo{kind: bounced}, decision{BackingOff, 2 * time.Second, 0}, failureCounts{bounces: 12}},
		"bounce after a while":   {failureCounts{bounces: 11}, exitInfo{kind: bounced, lived: time.Second}, now, failureCounts{bounces: 1}},
	} {
		v, after := p.next(c.before, c.exit)
		assert.Equal(t, c.want, v.revised(c.exit), name)
		assert.Equal(t, c.after, after, name)
	}
}
