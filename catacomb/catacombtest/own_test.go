package catacombtest_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/catacombtest"
	"github.com/sexton/sexton/watcher"
)

func TestOwnAndDied(t *testing.T) {
	for name, c := range map[string]struct {
		test func(t testing.TB, g gate)
		want string // matches the failures
	}{
		"a worker is stopped at cleanup": {func(t testing.TB, _ gate) {
			var w *catacomb.Catacomb
			t.Cleanup(func() { assert.Equal(t, "dead", w.Report().State) })
			w = start(t, context.Background(), "w", idle)
			catacombtest.Own(t, w)
		}, "^$"},
		"an inert worker is registered": {func(t testing.TB, _ gate) {
			var v watcher.Value[int]
			v.Set(7)
			w := v.Watch("v")
			catacombtest.Own(t, w)
			assert.Equal(t, 7, <-w.Changes())
		}, "^$"},
		"an inert worker runs under the test's context": {func(t testing.TB, g gate) {
			catacombtest.Context(t)
			catacombtest.Own(t, watcher.New(watcher.Config[int]{Name: "w", Source: func(ctx context.Context, _ *watcher.Sink[int]) error {
				go g.block(ctx) //nolint:errcheck // it is the leak
				return idle(ctx)
			}}))
			synctest.Wait()
		}, `worker "TestStandIn/w`},
		"Owner runs under its own path, and is stopped at cleanup": {func(t testing.TB, _ gate) {
			ctx, c := catacombtest.Owner(t)
			catacomb.SetStatus(ctx, "mine")
			assert.Equal(t, "TestStandIn [running] mine", c.Report().String())
			assert.NoError(t, c.Defer("cleanup", fail))
		}, "^the worker failed: TestStandIn/cleanup: boom$"},
		"Owner checks for leaks": {func(t testing.TB, g gate) {
			_, c := catacombtest.Owner(t)
			assert.NoError(t, c.Go("job", func(ctx context.Context) error {
				go g.block(ctx) //nolint:errcheck // it is the leak
				return nil
			}))
		}, `worker "TestStandIn/job"`},
		"Owner ignores what Context does": {func(t testing.TB, g gate) {
			catacombtest.Context(t, "gate.block")
			_, c := catacombtest.Owner(t)
			assert.NoError(t, c.Go("job", func(ctx context.Context) error {
				go g.block(ctx) //nolint:errcheck // it is the leak
				return nil
			}))
		}, "^$"},
		"a failure fails the test": {func(t testing.TB, _ gate) {
			catacombtest.Own(t, start(t, catacombtest.Context(t), "w", fail))
		}, "^the worker failed: w: boom$"},
		"a failure that Died collected does not": {func(t testing.TB, _ gate) {
			for _, w := range []catacomb.Worker{start(t, catacombtest.Context(t), "w", fail), ended(errBoom)} {
				catacombtest.Own(t, w)
				assert.ErrorIs(t, catacombtest.Died(t, w), errBoom)
			}
		}, "^$"},
		"Died excuses no other worker": {func(t testing.TB, _ gate) {
			ctx := catacombtest.Context(t)
			all := []catacomb.Worker{start(t, ctx, "a", fail), ended(errBoom), start(t, ctx, "b", fail), ended(errors.New("other"))}
			for _, w := range all {
				catacombtest.Own(t, w)
			}
			assert.Error(t, catacombtest.Died(t, all[0]))
			assert.Error(t, catacombtest.Died(t, all[1]))
		}, "^the worker failed: .*: other\nthe worker failed: b: boom$"},
		"a worker that will not stop is shown": {func(t testing.TB, g gate) {
			catacombtest.Own(t, start(t, catacomb.WithLogger(context.Background(), discard), "w", g.block))
		}, `^the worker did not stop: stuck stopping: w for 15m0s.*\n\nw is at:\n\S+gate.block`},
		"a worker that will not die is shown": {func(t testing.TB, _ gate) {
			w := start(t, catacombtest.Context(t), "w", idle)
			catacombtest.Own(t, w)
			_ = catacombtest.Died(t, w)
			t.Errorf("the test went on")
		}, `^the worker has not died after 15m0s: .*\n\nw is at:\n\S+\.idle\n[^ ]*$`},
		"a foreign worker that will not die is shown": {func(t testing.TB, g gate) {
			_ = catacombtest.Died(t, funcs{wait: func() error { return g.block(context.Background()) }})
		}, `catacombtest_test.funcs is at:\n\S+gate.block`},
		"a worker that has an owner is refused": {func(t testing.TB, _ gate) {
			w := start(t, catacombtest.Context(t), "w", idle)
			catacombtest.Own(t, w)
			catacombtest.Own(t, w)
		}, "^cannot own the worker: .*already has an owner"},
		"Own of nil":  {func(t testing.TB, _ gate) { catacombtest.Own(t, nil) }, "the worker is nil"},
		"Died of nil": {func(t testing.TB, _ gate) { _ = catacombtest.Died(t, nil) }, "the worker is nil"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g := make(gate)
				defer close(g)
				assert.Regexp(t, c.want, failuresOf(t, func(t testing.TB) { c.test(t, g) }))
			})
		})
	}
}

func TestASubtestCanCollectTheErrorOfItsParentsWorker(t *testing.T) {
	w := start(t, catacombtest.Context(t), "w", fail)
	catacombtest.Own(t, w)
	t.Run("sub", func(t *testing.T) { assert.ErrorIs(t, catacombtest.Died(t, w), errBoom) })
}
