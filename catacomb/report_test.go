package catacomb_test

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
)

// A reporter is a foreign worker with a Report method.
type reporter struct {
	*foreign
	report func() catacomb.Report
}

func (r *reporter) Report() catacomb.Report { return r.report() }

func hanging(g gate, calls *atomic.Int32) *reporter {
	return &reporter{newForeign(), func() catacomb.Report {
		calls.Add(1)
		<-g
		return catacomb.Report{Status: "back"}
	}}
}

func TestReportShowsTheTreeWithEachOnesStatus(t *testing.T) {
	bubble(t, func(f *fixture) {
		w := f.root(newForeign(), &reporter{newForeign(), func() catacomb.Report {
			return catacomb.Report{Name: "pool", Inputs: []string{"db"}, Details: map[string]any{"size": 3}}
		}})
		catacomb.SetStatus(w.ctx, "serving")
		require.NoError(f, f.child(w, "child", idle).Keep("poll", func(ctx context.Context) error {
			catacomb.SetStatus(ctx, "page 2")
			return idle(ctx)
		}))
		require.Equal(f, "running", state(w))
		assert.Equal(f, `root [running] serving
├─ catacomb_test.foreign [running]
├─ pool [running] (needs db) size=3
└─ child [running]
   └─ poll [running] page 2`, w.Report().String())
		assert.NoError(f, stop(w))
	})
}

func TestReportFollowsTheStateAndTheFailureSoFar(t *testing.T) {
	bubble(t, func(f *fixture) {
		g := make(gate)
		w := f.start(f.ctx, "root", g.block)
		for _, step := range []struct {
			do         func()
			state, err string
		}{
			{func() {}, "running", ""},
			{func() { w.Fail(errBoom) }, "dying", "root: boom"},
			{func() { close(g) }, "dead", "root: boom"},
		} {
			since := time.Now()
			step.do()
			time.Sleep(time.Second)
			assert.Equal(f, catacomb.Report{Name: "root", State: step.state, Since: since, Error: step.err}, w.Report())
		}
	})
}

func TestReportWaitsASecondInAllAndAsksEachReporterOnce(t *testing.T) {
	bubble(t, func(f *fixture) {
		var calls atomic.Int32
		g, w := make(gate), f.root()
		mid := f.child(w, "mid", idle)
		leaf := f.child(mid, "leaf", idle)
		require.NoError(f, errors.Join(w.Add(hanging(g, &calls)), mid.Add(hanging(g, &calls)), leaf.Add(hanging(g, &calls))))
		require.NoError(f, w.Add(&reporter{newForeign(), func() catacomb.Report { return catacomb.Report{Name: "prompt"} }}))

		var wg sync.WaitGroup
		for i := range 10 {
			wg.Go(func() {
				time.Sleep(time.Duration(i) * 200 * time.Millisecond)
				began := time.Now()
				assert.Equal(f, `root [running]
├─ mid [running]
│  ├─ leaf [running]
│  │  └─ catacomb_test.reporter [running] noAnswer=its Report method has not returned
│  └─ catacomb_test.reporter [running] noAnswer=its Report method has not returned
├─ catacomb_test.reporter [running] noAnswer=its Report method has not returned
└─ prompt [running]`, w.Report().String())
				assert.LessOrEqual(f, time.Since(began), time.Second)
			})
		}
		wg.Wait()
		assert.EqualValues(f, 3, calls.Load())

		close(g)
		require.Equal(f, "running", state(w))
		assert.NotContains(f, w.Report().String(), "noAnswer")
		assert.NoError(f, stop(w))
	})
}

// A locked is a worker whose Report needs what its Work is holding.
type locked struct {
	catacomb.Catacomb
	lock gate
}

func (l *locked) Report() catacomb.Report {
	<-l.lock
	return l.Catacomb.Report()
}

func TestReportSeesPastAWorkerThatIsDeadlocked(t *testing.T) {
	bubble(t, func(f *fixture) {
		l := &locked{lock: make(gate)}
		require.NoError(f, catacomb.Invoke(f.ctx, catacomb.Plan{Name: "locked", Site: &l.Catacomb}))
		require.NoError(f, l.Keep("loop", idle))
		w := f.root(l)
		assert.Regexp(f, `locked \[running\] noAnswer=.*\n +└─ loop`, w.Report())
		assert.NoError(f, stop(w), "a Report that hangs does not hold the shutdown up")
		close(l.lock)
	})
}

func TestAReporterThatPanicsFailsNobody(t *testing.T) {
	bubble(t, func(f *fixture) {
		w := f.root(&reporter{newForeign(), func() catacomb.Report { panic(errBoom) }})
		assert.Contains(f, w.Report().String(), "its Report method failed: panic: boom")
		assert.NoError(f, stop(w))
	})
}

func TestReportAsJSON(t *testing.T) {
	text, err := json.Marshal(catacomb.Report{
		Name: "a", State: "dying", Since: time.Unix(0, 0).UTC(), Status: "s", Error: "e",
		Inputs: []string{"i"}, Details: map[string]any{"n": 1}, Children: []catacomb.Report{{Name: "b", State: "inert"}},
	})
	require.NoError(t, err)
	assert.JSONEq(t, `{"name":"a","state":"dying","since":"1970-01-01T00:00:00Z","status":"s","error":"e",
		"inputs":["i"],"details":{"n":1},"children":[{"name":"b","state":"inert"}]}`, string(text))
}

func TestReportDrawsEachWorkerOnOneLine(t *testing.T) {
	assert.Equal(t, `a\x1b error: x\ny`, catacomb.Report{Name: "a\x1b", Error: "x\ny"}.String())
}

// A cheerful worker says that it is running, whatever has happened.
type cheerful struct{ catacomb.Catacomb }

func (*cheerful) Report() catacomb.Report { return catacomb.Report{State: "serving"} }

func TestAChildsOwnStateCannotHideItsDying(t *testing.T) {
	bubble(t, func(f *fixture) {
		g, w := make(gate), new(cheerful)
		require.NoError(f, catacomb.Invoke(f.ctx, catacomb.Plan{Name: "child", Site: &w.Catacomb, Work: g.block}))
		root := f.root(w)
		assert.Equal(f, "serving", root.Report().Children[0].State)

		w.Kill()
		killed := time.Now()
		time.Sleep(time.Second)
		assert.Equal(f, catacomb.Report{Name: "child", State: "dying", Since: killed}, root.Report().Children[0])
		close(g)
		assert.NoError(f, stop(root))
	})
}

func TestAChildIsDyingUntilItsOwnWaitReturns(t *testing.T) {
	bubble(t, func(f *fixture) {
		g := make(gate)
		w := f.override(f.ctx, &overrider{onWait: func(error) error { return g.block(f.ctx) }}, idle)
		root := f.root(w)
		w.Kill()
		<-w.Dead()
		assert.Equal(f, "dying", root.Report().Children[0].State)
		close(g)
		assert.NoError(f, stop(root))
	})
}

// A machine has a state of its own, and the rest of its report is its catacomb's.
type machine struct{ catacomb.Catacomb }

func (m *machine) Report() catacomb.Report {
	r := m.Catacomb.Report()
	r.State = "stopping"
	return r
}

func TestAWorkerThatCallsItselfStoppingHasNotBeenSoSinceItStarted(t *testing.T) {
	bubble(t, func(f *fixture) {
		m := new(machine)
		require.NoError(f, catacomb.Invoke(f.ctx, catacomb.Plan{Name: "vm", Site: &m.Catacomb}))
		root := f.root(m)
		assert.Equal(f, catacomb.Report{Name: "vm", State: "stopping"}, root.Report().Children[0])
		assert.NoError(f, stop(root))
	})
}
