package dependency_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/internal/pause"
	"github.com/sexton/sexton/retry"
)

var seeds = flag.Uint64("seeds", 12, "how many random graphs to run")

// A model knows what is installed and which runs are live, and checks each start
// and stop against that.
type model struct {
	*fixture
	mu        sync.Mutex
	rng       *rand.Rand
	faulty    bool
	installed map[key]declaration
	live      map[key]*modelRun
}

type declaration struct{ required, optional []key }

type modelRun struct {
	c      *catacomb.Catacomb
	name   key
	uses   []*modelRun
	failed bool // the test made it fail
}

type runKey = dependency.Key[*modelRun]

// dependsOnFailure reports whether r, or anything under it, failed by itself.
func (r *modelRun) dependsOnFailure() bool {
	return r.failed || slices.ContainsFunc(r.uses, (*modelRun).dependsOnFailure)
}

// usersOf is called with mu held.
func (m *model) usersOf(r *modelRun) (names []key) {
	for name, other := range m.live {
		if slices.Contains(other.uses, r) {
			names = append(names, name)
		}
	}
	return names
}

func (m *model) manifold(name key, d declaration) dependency.AnyManifold {
	inputs := func(names []key) (inputs []dependency.Input) {
		for _, name := range names {
			inputs = append(inputs, runKey(name))
		}
		return inputs
	}
	return dependency.Manifold[*modelRun]{Key: runKey(name), Inputs: inputs(d.required), Optional: inputs(d.optional),
		Start: func(ctx context.Context, c *catacomb.Catacomb, in dependency.Inputs) (*modelRun, error) {
			r := &modelRun{c: c, name: name}
			m.mu.Lock()
			assert.NotContains(m, m.live, name, "two runs overlap")
			m.live[name] = r
			for _, input := range slices.Concat(d.required, d.optional) {
				used, ok := runKey(input).Lookup(in)
				if assert.True(m, ok || slices.Contains(d.optional, input)); ok {
					assert.Same(m, m.live[input], used, "%s got a dead %s", name, input)
					r.uses = append(r.uses, used)
				}
			}
			starting, stopping := m.pause(), m.pause()
			r.failed = m.faulty && m.rng.IntN(8) == 0
			fail := r.failed
			m.mu.Unlock()

			assert.NoError(m, c.OnDying("check", func(context.Context) error {
				m.mu.Lock()
				if !r.dependsOnFailure() {
					assert.Empty(m, m.usersOf(r), "%s was stopped before its dependents", name)
				}
				m.mu.Unlock()
				time.Sleep(stopping)
				return nil
			}))
			assert.NoError(m, c.Defer("check", func(context.Context) error {
				m.mu.Lock()
				defer m.mu.Unlock()
				assert.Empty(m, m.usersOf(r), "%s cleaned up before its dependents", name)
				delete(m.live, name)
				return nil
			}))
			pause.Sleep(starting, ctx.Done())
			if fail {
				panic(errBoom)
			}
			return r, nil
		}}
}

// pause is called with mu held.
func (m *model) pause() time.Duration { return time.Duration(m.rng.IntN(3)) * 300 * time.Millisecond }

// step does one random thing to the engine.
func (m *model) step() {
	m.mu.Lock()
	pick := func() key { return key(fmt.Sprint(m.rng.IntN(8))) }
	name, action, pause := pick(), m.rng.IntN(8), m.pause()
	var d declaration
	for range m.rng.IntN(3) {
		if input := pick(); slices.Contains(d.required, input) || slices.Contains(d.optional, input) {
			continue
		} else if m.rng.IntN(3) == 0 {
			d.optional = append(d.optional, input)
		} else {
			d.required = append(d.required, input)
		}
	}
	fault := []error{errBoom, nil, dependency.ErrBounce, dependency.ErrMissing, retry.Permanent(errBoom)}[m.rng.IntN(5)]
	victim := m.live[name]
	if action > 5 && victim != nil {
		victim.failed = true
	}
	m.mu.Unlock()

	_, installed := m.installed[name]
	switch {
	case action < 4:
		if err := m.Install(m.manifold(name, d)); err == nil {
			require.False(m, installed)
			m.installed[name] = d
		} else if !installed {
			require.ErrorContains(m, err, "cycle")
		}
	case action == 4 && installed:
		require.NotErrorIs(m, m.Uninstall(m.within(time.Minute), runKey(name)), context.DeadlineExceeded)
		delete(m.installed, name)
	case action == 5:
		require.Equal(m, installed, m.Restart(runKey(name)) == nil)
	case action > 5 && victim != nil:
		victim.c.Fail(fault)
	}
	if pause > 0 {
		time.Sleep(pause / 2)
	}
}

func (m *model) canRun(name key) bool {
	d, installed := m.installed[name]
	return installed && !slices.ContainsFunc(d.required, func(input key) bool { return !m.canRun(input) })
}

func TestRandomGraphsFollowTheModel(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			var options []func(*fixture)
			if seed%2 == 1 {
				options = append(options, observed)
			}
			withEngine(t, func(r *fixture) {
				m := &model{fixture: r, rng: rand.New(rand.NewPCG(seed, 0)), faulty: true,
					installed: make(map[key]declaration), live: make(map[key]*modelRun)}
				for range 100 {
					m.step()
				}

				m.mu.Lock()
				m.faulty = false
				m.mu.Unlock()
				sleep(time.Hour)
				for name, st := range m.Status() {
					if st.State == dependency.Failed || st.State == dependency.Resting {
						require.NoError(r, m.Restart(runKey(name)))
					}
				}
				sleep(time.Hour)

				require.Len(r, m.Status(), len(m.installed))
				for name, d := range m.installed {
					if !m.canRun(name) {
						require.Equal(r, dependency.Waiting, m.state(name))
						continue
					}
					require.Equal(r, dependency.Running, m.state(name))
					for _, input := range slices.Concat(d.required, d.optional) {
						require.Equal(r, m.canRun(input), slices.Contains(m.live[name].uses, m.live[input]), "%s on %s", name, input)
					}
				}
				require.NoError(r, catacomb.Stop(r.ctx, r.Engine))
				synctest.Wait()
				require.Empty(r, m.live)
				for name := range 8 {
					// Each run begins and ends once, and only a failure is retried.
					text := fmt.Sprint(kindsOf(r.eventsOf(fmt.Sprint("e/", name))))
					require.Regexp(r, fmt.Sprintf(`^\[(%v (%v|%v( %v)?) ?)*\]$`, started, stopped, failed, retrying), text)
				}
			}, options...)
		})
	}
}
