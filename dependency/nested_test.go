package dependency_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/retry"
)

// A set that is an input must serve its dependents until they have stopped,
// however long that takes and whatever happens to its members.
func TestInputThatWaitsItsTurnInAShutdownStillSupervises(t *testing.T) {
	type set = *dependency.Set[key, starter, int]
	const machines dependency.Key[set] = "machines"
	for name, event := range map[string]func(*fixture, set){
		"a member fails": func(r *fixture, _ set) {
			r.run("m").Fail(errBoom)
			sleep(time.Second)
			assert.Equal(r, []string{"-m", "+m"}, r.drain())
		},
		"a member ends": func(r *fixture, s set) {
			r.run("m").Kill()
			sleep(0)
			assert.ErrorIs(r, s.Status()["m"].LastError, catacomb.ErrEnded)
		},
		"a deleted member fails to clean up": func(r *fixture, s set) {
			require.NoError(r, s.Put("new", cleanupReturns(errBoom)))
			sleep(0)
			require.NoError(r, s.Delete("new"))
		},
		"a new member is parked": func(r *fixture, s set) {
			require.NoError(r, s.Put("new", fails(retry.Permanent(errBoom))))
			_, err := s.Get(r.ctx, "new")
			assert.ErrorIs(r, err, errBoom)
		},
	} {
		t.Run(name, func(t *testing.T) {
			withEngine(t, func(r *fixture) {
				s := dependency.NewSet(dependency.SetConfig[key, starter, int]{
					Backoff: exact,
					Start: func(ctx context.Context, c *catacomb.Catacomb, name key, also starter) (int, error) {
						return r.traced(name, nil, also).Start(ctx, c, dependency.Inputs{})
					},
				})
				r.install(r.traced("user", []dependency.Input{machines}, slowToStop(time.Minute)), dependency.Manifold[set]{
					Key:   machines,
					Start: func(context.Context, *catacomb.Catacomb, dependency.Inputs) (set, error) { return s, nil },
				})
				require.NoError(r, s.Sync(map[key]starter{"m": fails(nil), "bystander": fails(nil)}))
				r.drain()

				r.Kill()
				event(r, s)
				sleep(0)
				assert.False(r, isDying(r.run("bystander")))
				assert.NoError(r, r.Wait())
			})
		})
	}
}
