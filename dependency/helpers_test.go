package dependency_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/catacombtest"
	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/internal/pause"
	"github.com/sexton/sexton/internal/testutil"
	"github.com/sexton/sexton/retry"
)

func TestMain(m *testing.M) { catacombtest.Main(m) }

var errBoom = errors.New("boom")

// exact makes delays of 1 s, 2 s, 4 s and so on.
var exact = retry.Backoff{Initial: time.Second, Jitter: retry.NoJitter}

type (
	key      = dependency.Key[int]
	manifold = dependency.Manifold[int]
	starter  = func(ctx context.Context, c *catacomb.Catacomb, in dependency.Inputs) (int, error)
)

func keys(names ...key) []dependency.Input {
	var inputs []dependency.Input
	for _, name := range names {
		inputs = append(inputs, name)
	}
	return inputs
}

// A fixture is an engine in a synctest bubble, with a record of what its runs did.
type fixture struct {
	*testing.T
	*dependency.Engine
	ctx    context.Context
	cancel context.CancelFunc
	log    testutil.LogRecorder

	mu     sync.Mutex
	events []string
	seen   []catacomb.Event
	runs   map[key][]*catacomb.Catacomb
}

func withEngine(t *testing.T, f func(r *fixture), options ...func(*fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &fixture{T: t, runs: make(map[key][]*catacomb.Catacomb)}
		r.ctx = catacomb.WithLogger(context.Background(), r.log.Logger())
		for _, option := range options {
			option(r)
		}
		ctx, cancel := context.WithCancel(r.ctx)
		defer cancel()
		var err error
		r.Engine, err = dependency.NewEngine(ctx, dependency.Config{Name: "e", Backoff: exact})
		require.NoError(t, err)
		r.cancel = cancel
		defer func() {
			var stuck *catacomb.StuckError
			require.NotErrorAs(t, catacomb.Stop(r.within(time.Hour), r.Engine), &stuck)
		}()
		f(r)
	})
}

func (r *fixture) within(d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(r.ctx, d)
	r.Cleanup(cancel)
	return ctx
}

func (r *fixture) note(event string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = append(r.events, event)
}

// drain returns the events since it was last called, once all goroutines block.
func (r *fixture) drain() []string {
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	events := r.events
	r.events = nil
	return events
}

// traced is a manifold whose value counts its runs. It notes "+name" as it starts
// and "-name" in its cleanup. Each of also is called in Start.
func (r *fixture) traced(name key, inputs []dependency.Input, also ...starter) manifold {
	return manifold{Key: name, Inputs: inputs, Start: func(ctx context.Context, c *catacomb.Catacomb, in dependency.Inputs) (int, error) {
		r.mu.Lock()
		r.runs[name] = append(r.runs[name], c)
		count := len(r.runs[name])
		r.mu.Unlock()
		r.note("+" + string(name))
		err := c.Defer("note", func(context.Context) error {
			r.note("-" + string(name))
			return nil
		})
		for _, f := range also {
			if err == nil {
				_, err = f(ctx, c, in)
			}
		}
		return count, err
	}}
}

// fails is a Start that returns each of errs in turn, and then the last for ever.
func fails(errs ...error) starter {
	return func(context.Context, *catacomb.Catacomb, dependency.Inputs) (int, error) {
		err := errs[0]
		if len(errs) > 1 {
			errs = errs[1:]
		}
		return 0, err
	}
}

// slowToStop is a Start whose run takes d to stop.
func slowToStop(d time.Duration) starter {
	return func(_ context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (int, error) {
		return 0, c.OnDying("linger", func(context.Context) error {
			time.Sleep(d)
			return nil
		})
	}
}

// keeps is a Start whose run has a task.
func keeps(task func(context.Context) error) starter {
	return func(_ context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (int, error) {
		return 0, c.Keep("task", task)
	}
}

// whenStopped is a function that returns err once its context has ended.
func whenStopped(err error) func(context.Context) error {
	return func(ctx context.Context) error {
		<-ctx.Done()
		return err
	}
}

// inStart is a Start that only calls f.
func inStart(f func(context.Context) error) starter {
	return func(ctx context.Context, _ *catacomb.Catacomb, _ dependency.Inputs) (int, error) { return 0, f(ctx) }
}

// cleanupReturns is a Start whose cleanup returns err.
func cleanupReturns(err error) starter {
	return func(_ context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (int, error) {
		return 0, c.Defer("cleanup", func(context.Context) error { return err })
	}
}

func (r *fixture) install(manifolds ...dependency.AnyManifold) {
	r.Helper()
	require.NoError(r, r.Install(manifolds...))
	synctest.Wait()
}

// run returns the catacomb of a traced manifold's latest run.
func (r *fixture) run(name key) *catacomb.Catacomb {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.runs[name][len(r.runs[name])-1]
}

func (r *fixture) status(name key) dependency.Status {
	synctest.Wait()
	return r.Status()[string(name)]
}

func (r *fixture) state(name key) dependency.State { return r.status(name).State }

func (r *fixture) details(name string) map[string]any {
	synctest.Wait()
	return childOf(r, r.Report(), name).Details
}

func sleep(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func isDying(c *catacomb.Catacomb) bool { return pause.Closed(c.Dying()) }

func childOf(t testing.TB, r catacomb.Report, name string) catacomb.Report {
	t.Helper()
	i := slices.IndexFunc(r.Children, func(c catacomb.Report) bool { return c.Name == name })
	require.GreaterOrEqual(t, i, 0, "no %q in\n%v", name, r)
	return r.Children[i]
}

// A foreign is a worker that knows nothing of catacombs. It cannot be compared.
type foreign struct {
	end    func(error)
	result func() error
}

func newForeign() foreign {
	ctx, cancel := context.WithCancelCause(context.Background())
	return foreign{cancel, func() error {
		<-ctx.Done()
		if err := context.Cause(ctx); !errors.Is(err, context.Canceled) {
			return err
		}
		return nil
	}}
}

func (f foreign) Kill()       { f.end(nil) }
func (f foreign) Wait() error { return f.result() }

type embedded struct{ catacomb.Catacomb }

func newEmbedded(ctx context.Context, work func(context.Context) error) (*embedded, error) {
	w := new(embedded)
	return w, catacomb.Invoke(ctx, catacomb.Plan{Name: "w", Site: &w.Catacomb, Work: work})
}

// workerManifold is a manifold whose value is the worker that f makes.
func workerManifold(name string, inputs []dependency.Input, f func(ctx context.Context, c *catacomb.Catacomb, in dependency.Inputs) (catacomb.Worker, error)) dependency.Manifold[catacomb.Worker] {
	return dependency.Manifold[catacomb.Worker]{Key: dependency.Key[catacomb.Worker](name), Inputs: inputs, Start: f}
}
