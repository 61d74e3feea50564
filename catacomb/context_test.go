package catacomb_test

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/pprof"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
)

func TestEveryGoroutineCarriesItsOwnersPathBesideOtherLabels(t *testing.T) {
	bubble(t, func(f *fixture) {
		g, w := make(gate), f.root()
		child := f.child(w, "child", func(ctx context.Context) error {
			go func() { <-g }()
			return idle(ctx)
		})
		require.NoError(f, child.Go("job", func(ctx context.Context) error {
			label, _ := pprof.Label(ctx, "worker")
			assert.Equal(f, "root/child/job", label)
			f.start(ctx, "implicit", idle) //lostworker:ignore it is left as an implicit child
			return idle(ctx)
		}))
		require.NoError(f, w.OnDying("hook", g.block))

		// These are found by the fixture's own label.
		assert.Equal(f, map[string]int{"root": 1, "root/child": 2, "root/child/job": 1, "root/child/job/implicit": 1}, f.goroutines())
		w.Kill()
		assert.Equal(f, map[string]int{"root/child": 1, "root/hook": 1}, f.goroutines())
		close(g)
		assert.NoError(f, w.Wait())
		assert.Empty(f, f.goroutines(), "the caller's goroutine was never labelled")
	})
}

func TestLoggerAttachesThePathOnce(t *testing.T) {
	bubble(t, func(f *fixture) {
		var out strings.Builder
		w := f.start(catacomb.WithLogger(f.ctx, slog.New(slog.NewTextHandler(&out, nil))), "root", idle)
		child := f.start(catacomb.WithLogger(w.ctx, catacomb.Logger(w.ctx).With("zone", "a")), "child", idle) //lostworker:ignore it is left as an implicit child
		catacomb.Logger(child.ctx).Info("hello")
		assert.Regexp(f, `msg=hello zone=a worker=root/child\n$`, out.String())
		assert.NoError(f, stop(w))
	})
}

func TestOutsideACatacomb(t *testing.T) {
	assert.Same(t, slog.Default(), catacomb.Logger(t.Context()))
	assert.Same(t, slog.Default(), catacomb.Logger(catacomb.WithLogger(t.Context(), nil)))
	assert.NotPanics(t, func() { catacomb.SetStatus(t.Context(), "idle") })
}

func TestAContextKeepsItsOtherLabelsAndGetsItsOwnPath(t *testing.T) {
	labels := func(ctx context.Context, name string) map[string]string {
		got := make(map[string]string)
		require.NoError(t, catacomb.Run(ctx, name, func(ctx context.Context, _ *catacomb.Catacomb) error {
			pprof.ForLabels(ctx, func(key, value string) bool {
				got[key] = value
				return true
			})
			return nil
		}))
		return got
	}
	tagged := pprof.WithLabels(t.Context(), pprof.Labels("zone", "a"))
	for i := range 600 { // more paths than are cached, each twice
		name := fmt.Sprint(i % 300)
		require.Equal(t, map[string]string{"worker": name}, labels(t.Context(), name))
		require.Equal(t, map[string]string{"worker": name, "zone": "a"}, labels(tagged, name))
	}
}
