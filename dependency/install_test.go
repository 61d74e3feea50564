package dependency_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/catacombtest"
	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/retry"
)

func TestInstallRefusesAndChangesNothing(t *testing.T) {
	ok := fails(nil)
	text := func(context.Context, *catacomb.Catacomb, dependency.Inputs) (string, error) { return "", nil }
	for want, bad := range map[string]dependency.AnyManifold{
		"cycle: a -> c -> b -> a":             manifold{Key: "a", Inputs: keys("c"), Start: ok},
		"cycle: a -> b -> a":                  manifold{Key: "a", Optional: keys("b"), Start: ok},
		"cycle: x -> x":                       manifold{Key: "x", Inputs: keys("x"), Start: ok},
		`"b": it is installed already`:        manifold{Key: "b", Start: ok},
		`"good": it is installed already`:     manifold{Key: "good", Start: ok},
		`"a" is used with two types`:          dependency.Manifold[string]{Key: "a", Start: text},
		`"b" is used with two types`:          manifold{Key: "x", Inputs: []dependency.Input{dependency.Key[string]("b")}, Start: ok},
		`"y" is used with two types`:          manifold{Key: "x", Inputs: []dependency.Input{key("y"), dependency.Key[string]("y")}, Start: ok},
		`"y" is in both`:                      manifold{Key: "x", Inputs: keys("y"), Optional: keys("y"), Start: ok},
		"Manifold.Key is empty":               manifold{Start: ok},
		"Manifold.Start is nil":               manifold{Key: "x"},
		"Manifold.Inputs[1] is empty":         manifold{Key: "x", Inputs: []dependency.Input{key("y"), nil}, Start: ok},
		"Manifold.Optional[0] is empty":       manifold{Key: "x", Optional: keys(""), Start: ok},
		"Manifold.Attempts is negative":       manifold{Key: "x", Attempts: -1, Start: ok},
		"Manifold.Backoff.Initial is negativ": manifold{Key: "x", Backoff: retry.Backoff{Initial: -1}, Start: ok},
		"manifold 2 of 2 is nil":              (*manifold)(nil),
	} {
		withEngine(t, func(r *fixture) {
			r.install(r.traced("b", keys("a")), r.traced("c", keys("b")))
			before := r.Status()
			assert.ErrorContains(r, r.Install(r.traced("good", nil), bad), want)
			assert.Empty(r, r.drain())
			assert.Equal(r, before, r.Status())

			r.install(r.traced("good", nil), r.traced("a", keys("good", "good")))
			assert.Equal(r, []string{"+good", "+a", "+b", "+c"}, r.drain())
		})
	}
}

func TestNameCanChangeTypeOnceNothingUsesIt(t *testing.T) {
	withEngine(t, func(r *fixture) {
		const text dependency.Key[string] = "a"
		r.install(r.traced("a", nil))
		_, err := text.Get(r.ctx, r.Engine)
		assert.ErrorContains(r, err, "two types")
		assert.ErrorContains(r, r.Restart(text), "two types")

		require.NoError(r, r.Uninstall(r.ctx, key("a")))
		r.install(dependency.Manifold[string]{Key: text, Start: func(context.Context, *catacomb.Catacomb, dependency.Inputs) (string, error) {
			return "text", nil
		}})
		got, err := text.Get(r.ctx, r.Engine)
		require.NoError(r, err)
		assert.Equal(r, "text", got)
	})
}

func TestUnknownKeyIsNotInstalled(t *testing.T) {
	withEngine(t, func(r *fixture) {
		r.install(r.traced("b", keys("a")))
		for _, name := range []key{"a", "nobody"} {
			assert.ErrorIs(r, r.Restart(name), dependency.ErrNotInstalled)
			assert.ErrorIs(r, r.Uninstall(r.ctx, name), dependency.ErrNotInstalled)
		}
		assert.Error(r, r.Restart(nil))
		assert.Error(r, r.Ready(r.ctx, nil))
	})
}

func TestDyingEngineRefusesAtOnce(t *testing.T) {
	withEngine(t, func(r *fixture) {
		r.install(r.traced("a", nil, slowToStop(time.Minute)))
		r.cancel()
		_, err := key("a").Get(r.ctx, r.Engine)
		for _, err := range []error{err, r.Ready(r.ctx), r.Install(r.traced("b", nil)), r.Restart(key("a")), r.Uninstall(r.ctx, key("a"))} {
			assert.ErrorIs(r, err, catacomb.ErrDying)
		}
	})
}

func TestNewEngineRefuses(t *testing.T) {
	_, err := dependency.NewEngine(t.Context(), dependency.Config{Backoff: retry.Backoff{Factor: 0.5}})
	assert.ErrorContains(t, err, "Config.Backoff.Factor")

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = dependency.NewEngine(ctx, dependency.Config{})
	assert.ErrorIs(t, err, context.Canceled)
}

func TestEngineHasOneOwner(t *testing.T) {
	withEngine(t, func(r *fixture) {
		catacombtest.Own(r, r.Engine)
		err := catacomb.Run(r.ctx, "second", func(_ context.Context, c *catacomb.Catacomb) error { return c.Add(r.Engine) })
		assert.ErrorIs(r, err, catacomb.ErrOwned)
	})
}

func TestEngineConforms(t *testing.T) {
	catacombtest.Conforms(t, func(ctx context.Context) (catacomb.Worker, error) {
		e, err := dependency.NewEngine(ctx, dependency.Config{})
		if err != nil {
			return nil, err
		}
		return e, e.Install(manifold{Key: "a", Start: fails(nil)}, manifold{Key: "b", Inputs: keys("a"), Start: fails(nil)})
	})
}
