package catacomb_test

import (
	"context"
	"errors"
	"fmt"
	"runtime/pprof"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/catacombtest"
	"github.com/sexton/sexton/internal/stacks"
	"github.com/sexton/sexton/internal/testutil"
)

func TestMain(m *testing.M) { catacombtest.Main(m) }

var (
	errBoom  = errors.New("boom")
	errLater = errors.New("later")
)

// A fixture is a test in a bubble, which fails if it leaves a goroutine.
type fixture struct {
	*testing.T
	ctx context.Context // logs to log, and never ends
	log testutil.LogRecorder
}

var serial atomic.Int64

func bubble(t *testing.T, test func(f *fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{T: t}
		f.ctx = pprof.WithLabels(context.Background(), pprof.Labels("fixture", fmt.Sprint(serial.Add(1))))
		f.ctx = catacomb.WithLogger(f.ctx, f.log.Logger())
		test(f)
	})
}

// each runs test in a bubble for each case.
func each[T any](t *testing.T, cases map[string]T, test func(f *fixture, c T)) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) { bubble(t, func(f *fixture) { test(f, c) }) })
	}
}

// goroutines counts those that were started under f.ctx, by worker path.
func (f *fixture) goroutines() map[string]int {
	synctest.Wait()
	id, _ := pprof.Label(f.ctx, "fixture")
	counts := map[string]int{}
	for _, g := range stacks.Take().With("fixture", id) {
		counts[g.Labels["worker"]] += g.Count
	}
	return counts
}

type task = func(context.Context) error

// A worker embeds Catacomb, and keeps the context of its Work.
type worker struct {
	catacomb.Catacomb
	ctx context.Context
}

// start invokes a worker, and returns once work has begun.
func (f *fixture) start(ctx context.Context, name string, work task, init ...catacomb.Worker) *worker {
	f.Helper()
	w, begun := new(worker), make(chan struct{})
	require.NoError(f, catacomb.Invoke(ctx, catacomb.Plan{Name: name, Site: &w.Catacomb, Init: init, Work: func(ctx context.Context) error {
		w.ctx = ctx
		close(begun)
		return work(ctx)
	}}))
	<-begun
	return w
}

func (f *fixture) root(init ...catacomb.Worker) *worker {
	f.Helper()
	return f.start(f.ctx, "root", idle, init...)
}

// child starts a worker under owner's context, and gives it to owner.
func (f *fixture) child(owner *worker, name string, work task) *worker {
	f.Helper()
	w := f.start(owner.ctx, name, work)
	require.NoError(f, owner.Add(w))
	return w
}

func idle(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

func returning(err error) task { return func(context.Context) error { return err } }

// onStop returns a task that gives err once it is told to stop.
func onStop(err error) task {
	return func(ctx context.Context) error {
		<-ctx.Done()
		return err
	}
}

// A gate holds tasks up, whatever their context says, until it is closed.
type gate chan struct{}

func (g gate) block(context.Context) error {
	<-g
	return nil
}

func (g gate) then(err error) task {
	return func(context.Context) error {
		<-g
		return err
	}
}

func stop(w catacomb.Worker) error {
	w.Kill()
	return w.Wait()
}

// state waits for the bubble to settle, and returns w's state.
func state(w catacomb.Reporter) string {
	synctest.Wait()
	return w.Report().State
}

// A foreign is a worker that knows nothing of catacombs.
type foreign struct {
	done  chan struct{}
	once  sync.Once
	err   error
	kills atomic.Int32

	onKill      error // what Wait gives after Kill
	ignoresKill bool
}

func newForeign() *foreign { return &foreign{done: make(chan struct{})} }

func (w *foreign) end(err error) {
	w.once.Do(func() {
		w.err = err
		close(w.done)
	})
}

func (w *foreign) Kill() {
	if w.kills.Add(1); !w.ignoresKill {
		w.end(w.onKill)
	}
}

func (w *foreign) Wait() error {
	<-w.done
	return w.err
}

// funcs is a foreign worker that == panics on.
type funcs struct {
	kill func()
	wait func() error
}

func (w funcs) Kill()       { w.kill() }
func (w funcs) Wait() error { return w.wait() }

// An overrider embeds Catacomb, and has its own Kill and Wait.
type overrider struct {
	catacomb.Catacomb
	kills  atomic.Int32
	onKill func()
	onWait func(error) error
}

func (w *overrider) Kill() {
	if w.kills.Add(1); w.onKill != nil {
		w.onKill()
	}
	w.Catacomb.Kill()
}

func (w *overrider) Wait() error {
	err := w.Catacomb.Wait()
	if w.onWait != nil {
		return w.onWait(err)
	}
	return err
}

func (f *fixture) override(ctx context.Context, w *overrider, work task) *overrider {
	f.Helper()
	require.NoError(f, catacomb.Invoke(ctx, catacomb.Plan{Name: "overrider", Site: &w.Catacomb, Work: work}))
	return w
}

// A journal records the order of events.
type journal struct {
	mu     sync.Mutex
	events []string
}

func (j *journal) note(event string) task {
	return func(context.Context) error {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.events = append(j.events, event)
		return nil
	}
}

func (j *journal) read() []string {
	synctest.Wait()
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.events
}
