package dependency_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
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

func takes(d time.Duration) starter {
	return inStart(func(context.Context) error {
		time.Sleep(d)
		return nil
	})
}

func TestMaxStartingStartsMembersInTurn(t *testing.T) {
	withEngine(t, func(r *fixture) {
		s := r.set(setConfig{MaxStarting: 2}, takes(time.Minute))
		for _, name := range []string{"a", "b", "c", "gone", "d", "e"} {
			require.NoError(r, s.Put(name, nil))
			sleep(time.Second)
		}
		require.NoError(r, s.Delete("gone"))
		require.NoError(r, s.Put("c", []int{1}), "it keeps its place")
		require.NoError(r, s.Restart("e"), "it does not jump the queue")
		assert.Equal(r, []string{"+a", "+b"}, r.drain())

		assert.Equal(r, "c [waiting] waiting for its turn to start: MaxStarting is 2", childOf(r, s.Report(), "c").String())
		_, err := s.Get(r.within(0), "c")
		assert.ErrorContains(r, err, "c is waiting for its turn to start")
		sleep(time.Hour)
		assert.Equal(r, []string{"+c", "+d", "+e"}, r.drain())
	})
}

func TestStartThatIgnoresItsCancellationKeepsItsTurn(t *testing.T) {
	withEngine(t, func(r *fixture) {
		s := r.set(setConfig{MaxStarting: 1}, once(takes(time.Minute)))
		require.NoError(r, s.Put("a", nil))
		require.NoError(r, s.Sync(map[string][]int{"b": nil}))
		began := time.Now()
		_, err := s.Get(r.ctx, "b")
		require.NoError(r, err)
		assert.Equal(r, time.Minute, time.Since(began))
	})
}

func TestRunThatIsSlowToStopHoldsNoTurn(t *testing.T) {
	withEngine(t, func(r *fixture) {
		s := r.set(setConfig{MaxStarting: 1}, slowToStop(time.Minute), once(inStart(func(context.Context) error { panic(errBoom) })))
		require.NoError(r, s.Put("a", nil))
		require.NoError(r, s.Put("b", nil))
		synctest.Wait()
		assert.Equal(r, dependency.Running, s.Status()["b"].State)
	})
}

// A setModel knows what a set should hold, and checks each start against that.
type setModel struct {
	*fixture
	limit int

	mu       sync.Mutex
	rng      *rand.Rand
	faulty   bool
	starting int
	live     map[int]*catacomb.Catacomb
	floors   map[int]time.Time
}

func (m *setModel) start(ctx context.Context, c *catacomb.Catacomb, key, spec int) (int, error) {
	m.mu.Lock()
	m.starting++
	assert.LessOrEqual(m, m.starting, m.limit)
	assert.NotContains(m, m.live, key, "two runs overlap")
	assert.False(m, time.Now().Before(m.floors[key]), "%d started before its floor", key)
	m.live[key] = c
	lasts, fault := time.Duration(m.rng.IntN(4))*300*time.Millisecond, m.rng.IntN(10)
	if !m.faulty {
		fault = -1
	}
	m.mu.Unlock()

	assert.NoError(m, c.Defer("check", func(context.Context) error {
		time.Sleep(lasts)
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.live, key)
		return nil
	}))
	pause.Sleep(lasts, ctx.Done())

	m.mu.Lock()
	defer m.mu.Unlock()
	m.starting--
	switch fault {
	case 0:
		panic(errBoom)
	case 1:
		return 0, errBoom
	case 2:
		return 0, errCorrupt // which the Filter makes a bounce
	case 3:
		m.floors[key] = time.Now().Add(5 * time.Second)
		return 0, retry.After(5*time.Second, errBoom)
	}
	return spec, nil
}

// checkTurns checks a set that has settled: a member waits only while every turn is taken.
func (m *setModel) checkTurns(statuses map[int]dependency.Status) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for key, st := range statuses {
		if st.State == dependency.Waiting {
			require.Equal(m, m.limit, m.starting, "%d waits for nothing", key)
		}
	}
}

func TestRandomSetsFollowTheModel(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			withEngine(t, func(r *fixture) {
				m := &setModel{fixture: r, limit: 1 + int(seed%3), rng: rand.New(rand.NewPCG(seed, 1)), faulty: true,
					live: make(map[int]*catacomb.Catacomb), floors: make(map[int]time.Time)}
				s := loggedSet(r, dependency.SetConfig[int, int, int]{Start: m.start, MaxStarting: m.limit, Filter: func(err error) error {
					if errors.Is(err, errCorrupt) {
						return dependency.ErrBounce
					}
					return err
				}})
				sleep(time.Second)
				rng, specs := rand.New(rand.NewPCG(seed, 2)), make(map[int]int)
				for step := range 100 {
					key := rng.IntN(8)
					_, present := specs[key]
					switch action := rng.IntN(6); {
					case action == 0:
						require.Equal(r, present, s.Delete(key) == nil)
						delete(specs, key)
					case action == 1 && s.Status()[key].State == dependency.Running:
						require.NoError(r, s.Restart(key))
					default:
						specs[key] = step
						require.NoError(r, s.Put(key, step))
					}
					sleep(time.Duration(rng.IntN(4)) * 100 * time.Millisecond)
					m.checkTurns(s.Status())
				}

				m.mu.Lock()
				m.faulty = false
				m.mu.Unlock()
				sleep(time.Hour)
				require.Len(r, s.Status(), len(specs))
				for key, spec := range specs {
					got, err := s.Get(r.within(0), key)
					require.NoError(r, err)
					require.Equal(r, spec, got)
				}
			})
		})
	}
}
