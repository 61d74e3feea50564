package catacomb_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/pause"
)

func TestWhatStartsTheDying(t *testing.T) {
	type subject struct {
		*worker
		f      *fixture
		cancel func()
	}
	each(t, map[string]struct {
		do   func(subject)
		want string
	}{
		"Kill":      {func(s subject) { s.Kill() }, ""},
		"Fail(nil)": {func(s subject) { s.Fail(nil) }, ""},
		"context":   {func(s subject) { s.cancel() }, ""},
		"Fail":      {func(s subject) { s.Fail(errBoom) }, "root: boom"},
		"job":       {func(s subject) { _ = s.Go("job", returning(errBoom)) }, "root/job: boom"},
		"service":   {func(s subject) { _ = s.Keep("service", returning(errBoom)) }, "root/service: boom"},
		"service that ends": {
			func(s subject) { _ = s.Keep("service", returning(nil)) }, "root/service: ended while still wanted",
		},
		"child": {func(s subject) { s.f.child(s.worker, "child", idle).Fail(errBoom) }, "root/child: boom"},
		"foreign child": {func(s subject) {
			w := newForeign()
			_ = s.Add(w)
			w.end(errBoom)
		}, "root/catacomb_test.foreign: boom"},
	}, func(f *fixture, c struct {
		do   func(subject)
		want string
	}) {
		ctx, cancel := context.WithCancel(f.ctx)
		defer cancel()
		w := f.start(ctx, "root", idle)
		require.False(f, pause.Closed(w.Dying()))
		c.do(subject{w, f, cancel})

		<-w.Dead()
		assert.True(f, pause.Closed(w.Dying()))
		assert.ErrorIs(f, w.ctx.Err(), context.Canceled)
		if c.want == "" {
			assert.NoError(f, w.Wait())
		} else {
			assert.EqualError(f, w.Wait(), c.want)
		}
	})
}

func TestJobsKeepItAliveButServicesAndChildrenDoNot(t *testing.T) {
	bubble(t, func(f *fixture) {
		work, job, child := make(gate), make(gate), newForeign()
		w := f.start(f.ctx, "root", work.block, child)
		require.NoError(f, w.Go("job", job.block))
		require.NoError(f, w.Keep("service", idle))

		close(work)
		assert.Equal(f, "running", state(w))
		close(job)
		assert.NoError(f, w.Wait())
		assert.EqualValues(f, 1, child.kills.Load())
	})
}

func TestWithoutWorkItLivesUntilKilledOnNoGoroutine(t *testing.T) {
	bubble(t, func(f *fixture) {
		ctx, cancel := context.WithCancel(f.ctx)
		var c catacomb.Catacomb
		require.NoError(f, catacomb.Invoke(ctx, catacomb.Plan{Name: "root", Site: &c}))
		require.NoError(f, c.Go("job", returning(nil)))
		assert.Equal(f, "running", state(&c))
		assert.Empty(f, f.goroutines())

		cancel()
		<-c.Dead()
		assert.NoError(f, c.Wait())
	})
}

func TestDyingIsSeenAsSoonAsTheContextEnds(t *testing.T) {
	bubble(t, func(f *fixture) {
		for range 100 {
			ctx, cancel := context.WithCancel(f.ctx)
			w := f.start(ctx, "root", idle)
			cancel()
			require.ErrorIs(f, w.Go("job", idle), catacomb.ErrDying)
			require.NoError(f, w.Wait())
		}
	})
}

func TestChildrenAreKilledTogetherEvenIfOneKillBlocks(t *testing.T) {
	bubble(t, func(f *fixture) {
		g, slow, other := make(gate), newForeign(), newForeign()
		blocked := funcs{kill: func() { <-g; slow.Kill() }, wait: slow.Wait}
		ours := f.start(f.ctx, "ours", idle)
		w := f.root(blocked, other, ours)

		w.Kill()
		assert.Equal(f, "dying", state(w))
		assert.True(f, pause.Closed(other.done))
		assert.True(f, pause.Closed(ours.Dead()))
		close(g)
		assert.NoError(f, w.Wait())
	})
}

func TestHooksStartAtOnceAndCleanupsRunLastInReverse(t *testing.T) {
	each(t, map[string]func(*worker, task) error{
		"job":     func(w *worker, t task) error { return w.Go("job", t) },
		"service": func(w *worker, t task) error { return w.Keep("service", t) },
		"hook":    func(w *worker, t task) error { return w.OnDying("slow hook", t) },
		"child": func(w *worker, t task) error {
			return w.Add(funcs{kill: func() {}, wait: func() error { return t(w.ctx) }})
		},
		"implicit": func(w *worker, t task) error {
			return catacomb.Invoke(w.ctx, catacomb.Plan{Site: new(catacomb.Catacomb), Work: t})
		},
	}, func(f *fixture, begin func(*worker, task) error) {
		var j journal
		slow, second := make(gate), make(gate)
		w := f.root()
		require.NoError(f, begin(w, slow.block))
		require.NoError(f, w.Defer("first", j.note("first")))
		require.NoError(f, w.Defer("second", func(ctx context.Context) error {
			<-second
			return j.note("second")(ctx)
		}))
		require.NoError(f, w.Defer("third", j.note("third")))
		require.NoError(f, w.OnDying("hook", j.note("hook")))
		assert.Empty(f, j.read())

		w.Kill()
		assert.Equal(f, []string{"hook"}, j.read())
		close(slow)
		assert.Equal(f, []string{"hook", "third"}, j.read())
		assert.False(f, pause.Closed(w.Dead()))
		close(second)
		assert.NoError(f, w.Wait())
		assert.Equal(f, []string{"hook", "third", "second", "first"}, j.read())
	})
}

func TestEachHookAndCleanupGetsALiveContextWithItsOwnTimeout(t *testing.T) {
	each(t, map[string][2]time.Duration{
		"default": {0, 30 * time.Second},
		"set":     {time.Second, time.Second},
	}, func(f *fixture, c [2]time.Duration) {
		type key struct{}
		ctx, cancel := context.WithCancel(context.WithValue(f.ctx, key{}, "kept"))
		var w catacomb.Catacomb
		require.NoError(f, catacomb.Invoke(ctx, catacomb.Plan{Name: "root", Site: &w, CleanupTimeout: c[0]}))
		outlast := func(ctx context.Context) error {
			assert.Equal(f, "kept", ctx.Value(key{}))
			return idle(ctx)
		}
		require.NoError(f, w.OnDying("hook", outlast))
		require.NoError(f, w.Defer("a", outlast))
		require.NoError(f, w.Defer("b", outlast))
		time.Sleep(time.Hour)

		began := time.Now()
		cancel()
		assert.NoError(f, w.Wait())
		assert.Equal(f, 3*c[1], time.Since(began))
	})
}

func TestOnDyingStopsAServiceThatIgnoresItsContext(t *testing.T) {
	bubble(t, func(f *fixture) {
		server, w := make(gate), f.root()
		require.NoError(f, w.Keep("serve", server.block))
		require.NoError(f, w.OnDying("shutdown", func(context.Context) error {
			close(server)
			return nil
		}))
		assert.NoError(f, stop(w))
	})
}

func TestHooksAndCleanupsThatComeLate(t *testing.T) {
	bubble(t, func(f *fixture) {
		var j journal
		work := make(gate)
		w := f.start(f.ctx, "root", work.block)
		w.Kill()

		require.NoError(f, w.Defer("cleanup", func(context.Context) error {
			assert.EqualError(f, w.Defer("nested", returning(errBoom)), "root/nested: boom")
			return j.note("cleanup")(f.ctx)
		}))
		require.NoError(f, w.OnDying("hook", j.note("hook")))
		assert.Equal(f, []string{"hook"}, j.read(), "a cleanup still waits for Work")
		close(work)
		assert.EqualError(f, w.Wait(), "root/nested: boom")

		require.NoError(f, w.Defer("dead", j.note("dead cleanup")))
		require.NoError(f, w.OnDying("dead", j.note("dead hook")))
		assert.Equal(f, []string{"hook", "cleanup", "dead cleanup", "dead hook"}, j.read())
		assert.ErrorIs(f, w.Defer("failing", returning(errLater)), errLater)
		assert.Len(f, f.log.Find("root/failing: later"), 1)
	})
}

// A context ends before Kill reaches the worker that shares it.
func TestACleanShutdownNeverLooksLikeAnEarlyEnd(t *testing.T) {
	each(t, map[string]func(root *worker, cancel func()){
		"Kill":    func(root *worker, _ func()) { root.Kill() },
		"context": func(_ *worker, cancel func()) { cancel() },
	}, func(f *fixture, shutDown func(*worker, func())) {
		for range 200 {
			ctx, cancel := context.WithCancel(f.ctx)
			root := f.start(ctx, "root", idle)
			// Their own contexts are apart, so they are told one after another.
			mid := f.start(f.ctx, "mid", idle)
			leaf := f.start(f.ctx, "leaf", idle)
			require.NoError(f, root.Add(mid))
			require.NoError(f, mid.Add(leaf))
			for _, w := range []*worker{root, mid, leaf} {
				require.NoError(f, w.Keep("nil", func(context.Context) error { return idle(root.ctx) }))
				require.NoError(f, w.Keep("canceled", func(context.Context) error { return onStop(context.Canceled)(root.ctx) }))
			}
			shutDown(root, cancel)
			require.NoError(f, root.Wait())
			cancel()
		}
	})
}

func TestAnOwnerThatIsDyingExcusesAServiceThatHasNotBeenTold(t *testing.T) {
	bubble(t, func(f *fixture) {
		g := make(gate)
		mid := f.override(f.ctx, &overrider{onKill: func() { <-g }}, idle)
		leaf := f.start(f.ctx, "leaf", idle)
		require.NoError(f, mid.Add(leaf))
		root := f.root(mid)
		require.NoError(f, leaf.Keep("service", func(context.Context) error { return idle(root.ctx) }))

		root.Kill()
		assert.Equal(f, "running", state(mid))
		close(g)
		assert.NoError(f, root.Wait())
	})
}

func TestChannelsAreRightWheneverTheyAreFirstAskedFor(t *testing.T) {
	each(t, map[string]int{"running": 0, "dying": 1, "dead": 2}, func(f *fixture, first int) {
		g := make(gate)
		w := f.start(f.ctx, "w", g.block)
		for step, next := range []func(){w.Kill, func() { close(g); require.NoError(f, w.Wait()) }, func() {}} {
			if step >= first {
				assert.Equal(f, step > 0, pause.Closed(w.Dying()))
				assert.Equal(f, step > 1, pause.Closed(w.Dead()))
			}
			next()
		}
		assert.NoError(f, w.Wait())
	})
}
