package catacomb_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/dependency"
)

func TestAWorkerThatFailsOnItsWayToAnOwnerIsNotLoggedAsUnowned(t *testing.T) {
	each(t, map[string]func(w, early *worker) error{
		"Add":  func(w, early *worker) error { return errors.Join(w.Add(early), w.Wait()) },
		"Wait": func(_, early *worker) error { return early.Wait() },
	}, func(f *fixture, take func(w, early *worker) error) {
		w := f.root()
		early := f.start(w.ctx, "early", returning(errBoom))
		time.Sleep(500 * time.Millisecond)
		assert.ErrorIs(f, take(w, early), errBoom)
		time.Sleep(time.Hour)
		_ = stop(w)
		assert.Empty(f, f.log.Entries())
	})
}

func TestACleanupsWorkerIsLoggedAsUnownedOnlyIfItIsLeft(t *testing.T) {
	each(t, map[string]bool{"waited for": true, "left": false}, func(f *fixture, waits bool) {
		w := f.root()
		require.NoError(f, w.Defer("flush", func(ctx context.Context) error {
			early := f.start(ctx, "early", returning(errBoom))
			if time.Sleep(time.Millisecond); waits {
				assert.ErrorIs(f, early.Wait(), errBoom)
			}
			return nil
		}))
		began := time.Now()
		assert.NoError(f, stop(w))
		assert.Equal(f, time.Millisecond, time.Since(began))
		assert.Equal(f, waits, len(f.log.Find("nobody owns it")) == 0)
	})
}

func TestAnUnownedFailureIsLoggedWhileItsContextsOwnerRuns(t *testing.T) {
	bubble(t, func(f *fixture) {
		w := f.root()
		f.start(w.ctx, "lost", returning(errBoom)) //lostworker:ignore it is left as an implicit child
		time.Sleep(2 * time.Second)
		assert.Len(f, f.log.Find("nobody owns it"), 1)
		assert.NoError(f, stop(w))
	})
}

func TestAWorkerThatStartIsAboutToReturnIsNotLoggedAsUnowned(t *testing.T) {
	type start struct {
		takes          time.Duration
		returns, found bool
	}
	each(t, map[string]start{
		"returned":    {takes: 30 * time.Second, returns: true},
		"dropped":     {takes: 30 * time.Second, found: true},
		"never taken": {takes: time.Hour, returns: true, found: true},
	}, func(f *fixture, s start) {
		e, err := dependency.NewEngine(f.ctx, dependency.Config{})
		require.NoError(f, err)
		require.NoError(f, e.Install(dependency.Manifold[*worker]{Key: "m", Attempts: 1,
			Start: func(ctx context.Context, _ *catacomb.Catacomb, _ dependency.Inputs) (*worker, error) {
				w := f.start(ctx, "early", returning(errBoom))
				if time.Sleep(s.takes); !s.returns {
					return nil, nil
				}
				return w, nil
			}}))
		time.Sleep(10 * time.Minute)
		assert.Equal(f, s.found, len(f.log.Find("nobody owns it")) > 0)
		time.Sleep(time.Hour)
		assert.NoError(f, stop(e))
	})
}

func TestAChildThatAnotherContextStopsIsLogged(t *testing.T) {
	bubble(t, func(f *fixture) {
		w := f.root()
		ctx, cancel := context.WithCancelCause(w.ctx)
		require.NoError(f, w.Add(f.start(ctx, "informer", idle)))
		cancel(errors.New("the request is over"))

		assert.NoError(f, stop(f.child(w, "killed", idle)))
		f.child(w, "finished", returning(nil))
		f.child(w, "stops with its owner", idle)
		scoped, end := context.WithCancel(w.ctx)
		f.start(scoped, "implicit", idle) //lostworker:ignore it is left as an implicit child
		end()
		assert.Equal(f, "running", state(w))
		assert.NoError(f, stop(w))

		require.Len(f, f.log.Entries(), 1)
		assert.Equal(f, map[string]string{"worker": "root/informer", "owner": "root", "reason": "the request is over"}, f.log.Entries()[0].Attrs)
	})
}

// A blockingError is one whose Error method waits for a gate.
type blockingError struct{ gate }

func (e blockingError) Error() string {
	<-e.gate
	return "at last"
}

func TestAnErrorMethodThatBlocksDoesNotHangAReport(t *testing.T) {
	bubble(t, func(f *fixture) {
		g, w := make(gate), f.root()
		f.child(w, "hung", g.block).Fail(blockingError{g})
		f.child(w, "plain", g.block).Fail(errBoom)
		began := time.Now()
		for range 100 {
			r := w.Report()
			require.Equal(f, "(its Error method has not returned)", r.Children[0].Error)
			require.Equal(f, "root/plain: boom", r.Children[1].Error)
		}
		assert.Less(f, time.Since(began), time.Second)
		assert.Equal(f, 2, f.goroutines()["root/hung"], "Work, and one call of Error")
		close(g)
		assert.Error(f, stop(w))
	})
}

func TestAReportMethodsPanicWhoseTextBlocksDoesNotHangAReport(t *testing.T) {
	bubble(t, func(f *fixture) {
		g := make(gate)
		w := f.root(&reporter{newForeign(), func() catacomb.Report { panic(blockingError{g}) }})
		time.AfterFunc(time.Minute, func() { close(g) })
		began := time.Now()
		assert.Contains(f, w.Report().Children[0].Details, "noAnswer")
		assert.Less(f, time.Since(began), time.Second)
		<-g
		assert.NoError(f, stop(w))
	})
}

func TestATypedNilErrorPanicsNowhere(t *testing.T) {
	var typedNil error = (*fs.PathError)(nil)
	bubble(t, func(f *fixture) {
		g, w := make(gate), f.root()
		require.NoError(f, errors.Join(w.Go("slow", g.block), w.Defer("cleanup", returning(typedNil)), w.Go("job", returning(typedNil))))
		synctest.Wait()
		assert.Equal(f, "root/job: <nil>", w.Report().Error)
		assert.Contains(f, stuck(f, w).Error(), "root/job: <nil>")
		close(g)
		assert.EqualError(f, w.Wait(), "root/job: <nil>; also root/cleanup: <nil>")
		w.Fail(typedNil)
		assert.Len(f, f.log.Find("error after the worker stopped"), 1)
	})
}

func TestAForeignWorkerThatIsSlowToStopIsLoggedAndShown(t *testing.T) {
	each(t, map[string]func(context.Context, catacomb.Worker) error{
		"Stop": catacomb.Stop,
		"Await": func(ctx context.Context, w catacomb.Worker) error {
			ctx, cancel := context.WithCancel(ctx)
			cancel()
			return catacomb.Await(ctx, w, 0)
		},
	}, func(f *fixture, call func(context.Context, catacomb.Worker) error) {
		alien := newForeign()
		alien.ignoresKill = true
		w := f.start(f.ctx, "root", func(ctx context.Context) error { return call(ctx, alien) })
		time.Sleep(time.Minute)
		assert.Equal(f, "stopping root/catacomb_test.foreign", w.Report().Status)
		require.Len(f, f.log.Find("slow to stop"), 1)
		assert.Contains(f, f.log.Find("slow to stop")[0].Attrs["stack"], "(*foreign).Wait")
		alien.end(nil)
		assert.NoError(f, w.Wait())
	})
}

// A slowReporter takes a moment to add to its catacomb's report.
type slowReporter struct{ catacomb.Catacomb }

func (w *slowReporter) Report() catacomb.Report {
	time.Sleep(time.Millisecond)
	return w.Catacomb.Report()
}

func TestADeepTreeAnswersAndOnlyItsHungLeafDoesNot(t *testing.T) {
	bubble(t, func(f *fixture) {
		g := make(gate)
		var top catacomb.Worker = &reporter{newForeign(), func() catacomb.Report { <-g; return catacomb.Report{} }}
		for range 300 {
			w := new(slowReporter)
			require.NoError(f, catacomb.Invoke(f.ctx, catacomb.Plan{Name: "level", Site: &w.Catacomb, Init: []catacomb.Worker{top}}))
			top = w
		}
		r := top.(catacomb.Reporter).Report()
		for range 300 {
			require.Empty(f, r.Details)
			r = r.Children[0]
		}
		assert.Contains(f, r.Details, "noAnswer")
		close(g)
		assert.NoError(f, stop(top))
	})
}

func TestPathsAreBoundedAndStayDistinct(t *testing.T) {
	seen := make(map[string]bool)
	var nest func(ctx context.Context, depth int) error
	nest = func(ctx context.Context, depth int) error {
		if depth == 0 {
			return nil
		}
		return catacomb.Run(ctx, "génération", func(ctx context.Context, _ *catacomb.Catacomb) error {
			err := catacomb.Run(ctx, "leaf", func(context.Context, *catacomb.Catacomb) error { return errBoom })
			path := strings.TrimSuffix(err.Error(), ": boom")
			if len(path) > 1024 || seen[path] || !strings.HasPrefix(path, "génération/") || !strings.HasSuffix(path, "génération/leaf") {
				return fmt.Errorf("bad path %q", path)
			}
			seen[path] = true
			return nest(ctx, depth-1)
		})
	}
	assert.NoError(t, nest(t.Context(), 160)) // half of these paths are over the limit
	assert.Len(t, seen, 160)
}
