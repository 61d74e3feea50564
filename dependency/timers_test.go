package dependency_test

import (
	"context"
	"log/slog"
	"runtime"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/internal/lifecycle"
)

// The runtime's goroutineleak profile proves nothing about what a timer can reach.
func TestNoTimerKeepsAHungEngineReachable(t *testing.T) {
	for name, kill := range map[string]bool{"started": false, "slow to stop": true} {
		synctest.Test(t, func(t *testing.T) {
			ctx := catacomb.WithLogger(context.Background(), slog.New(slog.DiscardHandler))
			e, err := dependency.NewEngine(ctx, dependency.Config{})
			require.NoError(t, err)
			require.NoError(t, e.Install(dependency.Manifold[int]{
				Key: "a",
				Start: func(ctx context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (int, error) {
					hung := new(catacomb.Catacomb) // with no goroutine, which would refer to it
					require.NoError(t, lifecycle.Invoke(ctx, hung, lifecycle.Options{Name: "hung", KeepAlive: true}))
					return 0, c.Add(hung)
				},
			}))
			if synctest.Wait(); kill {
				e.Kill()
			}
			time.Sleep(8 * time.Second)
			engine := weak.Make(e)
			runtime.GC()
			assert.True(t, engine.Value() == nil, name)
			time.Sleep(time.Hour) // the timers find it gone
		})
	}
}
