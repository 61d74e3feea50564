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
// however long that takes and whatever befalls its members.
func TestInputThatWaitsItsTurnInAShutdownStillSupervises(t *testing.T) {
	type set = *dependency.Set[key, starter, int]
	const machines dependency.Key[set] = "machines"
	for name, befall := range map[string]func(*rig, set){
		"a member fails": func(r *rig, _ set) {
			r.run("m").Fail(errBoom)
			pass(time.Second)
			assert.Equal(r, []string{"-m", "+m"}, r.drain())
		},
		"a member ends": func(r *rig, s set) {
			r.run("m").Kill()
			pass(0)
			assert.ErrorIs(r, s.Status()["m"].LastError, catacomb.ErrEnded)
		},
		"a deleted member fails to clean up": func(r *rig, s set) {
			require.NoError(r, s.Put("new", cleansUp(errBoom)))
			pass(0)
			require.NoError(r, s.Delete("new"))
		},
		"a new member is parked": func(r *rig, s set) {
			require.NoError(r, s.Put("new", fails(retry.Permanent(errBoom))))
			_, err := s.Get(r.ctx, "new")
			assert.ErrorIs(r, err, errBoom)
		},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				s := dependency.NewSet(dependency.SetConfig[key, starter, int]{
					Backoff: exact,
					Start: func(ctx context.Context, c *catacomb.Catacomb, name key, also starter) (int, error) {
						return r.traced(name, nil, also).Start(ctx, c, dependency.Inputs{})
					},
				})
				r.install(r.traced("user", []dependency.Input{machines}, lingers(time.Minute)), dependency.Manifold[set]{
					Key:   machines,
					Start: func(context.Context, *catacomb.Catacomb, dependency.Inputs) (set, error) { return s, nil },
				})
				require.NoError(r, s.Sync(map[key]starter{"m": fails(nil), "bystander": fails(nil)}))
				r.drain()

				r.Kill()
				befall(r, s)
				pass(0)
				assert.False(r, isDying(r.run("bystander")))
				assert.NoError(r, r.Wait())
			})
		})
	}
}
