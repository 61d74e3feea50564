package dependency

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sexton/sexton/retry"
)

func TestWhatFollowsAnEnding(t *testing.T) {
	p := policy{retry.Backoff{Initial: time.Second, Jitter: retry.NoJitter}, 4}
	now := verdict{state: Waiting}
	for name, c := range map[string]struct {
		before  tally
		ending  ending
		verdict verdict
		after   tally
	}{
		"asked to stop":          {tally{failures: 2}, ending{cause: stopped}, now, tally{failures: 2}},
		"first failure":          {tally{}, ending{cause: failed}, verdict{BackingOff, time.Second}, tally{failures: 1}},
		"third failure":          {tally{failures: 2}, ending{cause: failed, ran: 59 * time.Second}, verdict{BackingOff, 4 * time.Second}, tally{failures: 3}},
		"last attempt":           {tally{failures: 3}, ending{cause: failed}, verdict{state: Failed}, tally{failures: 4}},
		"after a steady run":     {tally{failures: 3}, ending{cause: failed, ran: time.Minute}, verdict{BackingOff, time.Second}, tally{failures: 1}},
		"with a floor":           {tally{}, ending{cause: failed, floor: time.Hour}, verdict{BackingOff, time.Hour}, tally{failures: 1}},
		"permanent":              {tally{}, ending{cause: permanent}, verdict{state: Failed}, tally{failures: 1}},
		"permanent, but changed": {tally{}, ending{cause: permanent, changed: true}, now, tally{failures: 1}},
		"failed, but restarted":  {tally{failures: 2}, ending{cause: failed, restarted: true}, now, tally{}},
		"missing":                {tally{failures: 1}, ending{cause: missing}, verdict{state: Resting}, tally{failures: 1}},
		"uninstalled":            {tally{}, ending{cause: uninstalled, changed: true}, verdict{state: Stopped}, tally{}},
		"bounce":                 {tally{}, ending{cause: bounced}, now, tally{bounces: 1}},
		"bounce loop":            {tally{bounces: 11}, ending{cause: bounced}, verdict{BackingOff, 2 * time.Second}, tally{bounces: 12}},
		"bounce after a while":   {tally{bounces: 11}, ending{cause: bounced, lived: time.Second}, now, tally{bounces: 1}},
	} {
		v, after := p.next(c.before, c.ending)
		assert.Equal(t, c.verdict, v, name)
		assert.Equal(t, c.after, after, name)
	}
}
