package catacomb_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/dependency"
)

// A jujuWorker is a foreign worker with the Report method of juju/worker.
type jujuWorker struct {
	*foreign
	report func() map[string]any
}

func (w *jujuWorker) Report() map[string]any { return w.report() }

// owners each return a root that has w somewhere beneath it.
var owners = map[string]func(f *fixture, w catacomb.Worker) *worker{
	"child": func(f *fixture, w catacomb.Worker) *worker { return f.root(w) },
	"manifold": func(f *fixture, w catacomb.Worker) *worker {
		engine, err := dependency.NewEngine(f.ctx, dependency.Config{})
		require.NoError(f, err)
		require.NoError(f, engine.Install(dependency.Manifold[catacomb.Worker]{
			Key:   "old",
			Start: func(context.Context, *catacomb.Catacomb, dependency.Inputs) (catacomb.Worker, error) { return w, nil },
		}))
		return f.root(engine)
	},
	"member": func(f *fixture, w catacomb.Worker) *worker {
		set := dependency.NewSet(dependency.SetConfig[string, int, catacomb.Worker]{
			Start: func(context.Context, *catacomb.Catacomb, string, int) (catacomb.Worker, error) { return w, nil },
		})
		root := f.root(set)
		require.NoError(f, set.Put("old", 0))
		return root
	},
}

// innermost returns the report at the end of root's first branch.
func innermost(root *worker) catacomb.Report {
	synctest.Wait()
	r := root.Report()
	for len(r.Children) > 0 {
		r = r.Children[0]
	}
	return r
}

func TestAMapFromReportIsShownAsDetails(t *testing.T) {
	each(t, owners, func(f *fixture, own func(*fixture, catacomb.Worker) *worker) {
		kept := map[string]any{"state": "started", "units": map[string]any{"web/0": 2}}
		root := own(f, &jujuWorker{newForeign(), func() map[string]any { return kept }})
		r := innermost(root)
		assert.Equal(f, catacomb.Report{Name: "catacomb_test.jujuWorker", State: "running", Since: time.Now(), Details: kept}, r)
		clear(r.Details)
		assert.Len(f, kept, 2, "the worker's own map is not handed out")
		assert.NoError(f, stop(root))
	})
}

func TestAMapReportThatBlocksIsAskedOnceAndHoldsNobodyUp(t *testing.T) {
	each(t, owners, func(f *fixture, own func(*fixture, catacomb.Worker) *worker) {
		var calls atomic.Int32
		g, began := make(gate), time.Now()
		defer close(g)
		root := own(f, &jujuWorker{newForeign(), func() map[string]any {
			calls.Add(1)
			<-g
			return nil
		}})
		for range 3 {
			assert.Equal(f, map[string]any{"noAnswer": "its Report method has not returned"}, innermost(root).Details)
		}
		assert.NoError(f, stop(root))
		assert.Less(f, time.Since(began), time.Second)
		assert.EqualValues(f, 1, calls.Load())
	})
}

func TestAMapReportThatPanicsFailsNobody(t *testing.T) {
	each(t, owners, func(f *fixture, own func(*fixture, catacomb.Worker) *worker) {
		root := own(f, &jujuWorker{newForeign(), func() map[string]any { panic(errBoom) }})
		assert.Equal(f, map[string]any{"noAnswer": "its Report method failed: panic: boom"}, innermost(root).Details)
		assert.NoError(f, stop(root))
	})
}

// A halfMoved worker has changed catacombs, and kept its Report method.
type halfMoved struct{ catacomb.Catacomb }

func (*halfMoved) Report() map[string]any { return map[string]any{"units": 3} }

func TestAMapReportDoesNotHideWhatItsCatacombOwns(t *testing.T) {
	bubble(t, func(f *fixture) {
		w := new(halfMoved)
		require.NoError(f, catacomb.Invoke(f.ctx, catacomb.Plan{Name: "uniter", Site: &w.Catacomb}))
		require.NoError(f, w.Keep("hooks", idle))
		root := f.root(w)
		assert.Equal(f, `root [running]
└─ uniter [running] units=3
   └─ hooks [running]`, root.Report().String())
		assert.NoError(f, stop(root))
	})
}
