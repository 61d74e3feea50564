package ledger_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sexton/sexton/retry/ledger"
)

const month = 31 * 24 * time.Hour

// stepClock has the effect on an owner's record of a step of the clock.
func (r *fixture) stepClock(owner string, by time.Duration) {
	r.setRecord("test/"+owner, shiftTimes([]byte(r.record("test/"+owner)), -by))
}

func TestStepBackDoesNotLengthenAWait(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		p.failedCreate("failed", fails(errDown))
		r.stepClock("failed", -month)
		start := time.Now()
		p.failedCreate("failed", fails(errDown))
		r.wantAbout(settle, time.Since(start))
		_, err := p.TryCreate(r.ctx, "failed", vm, "main", r.neverCalled)
		assert.Equal(r, settle, r.pendingFor(err), "nor shorten the next")

		p.tryRelease("releasing")
		advance(time.Second)
		r.stepClock("releasing", -month)
		assert.LessOrEqual(r, p.release("releasing"), settle+slack)

		r.start().crashDuring("crashed", vm, fails(errDown))
		r.stepClock("crashed", -month)
		_ = p.stillReleasing("crashed", timeout)
		p.crash()
		r.wantAbout(settle, r.start().release("crashed")) // a restart does not start it again
	})
}

func TestStepForwardDoesNotEraseATombstoneAtOnce(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		res := p.create("m", vm)
		p.release("m")
		p.release("quiet")
		p.crash()
		r.stepClock("m", 2*month)
		r.stepClock("quiet", 2*month)

		for hour := range 26 { // and short-lived processes do not keep it for ever
			p = r.start()
			advance(time.Hour)
			if hour == 20 {
				_, err := p.try("quiet", vm, r.neverCalled)
				assert.ErrorIs(r, err, ledger.ErrReleased)
				r.createOutsideLedger(res)
			}
			p.crash()
		}
		r.wantNoResources()
		assert.Empty(r, r.record("test/quiet"))
	})
}
