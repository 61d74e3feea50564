package watcher_test

import (
	"context"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/retry"
	"github.com/sexton/sexton/watcher"
	"github.com/sexton/sexton/watcher/watchertest"
)

// A model says what a reader of one watcher should get.
type model struct {
	w      *watcher.Watcher[int]
	unread []int
	end    error // what Next gives once the watcher has stopped
}

func (m *model) stop(err error) {
	if m.end == nil {
		m.end = err
	}
}

// read checks a Next that is given a nanosecond.
func (m *model) read(t *testing.T) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Nanosecond)
	defer cancel()
	event, err := m.w.Next(ctx)
	switch {
	case len(m.unread) > 0:
		require.NoError(t, err)
		require.Equal(t, m.unread[0], event)
		m.unread = m.unread[1:]
	case m.end != nil:
		require.ErrorIs(t, err, m.end)
	default:
		require.Equal(t, context.DeadlineExceeded, err)
	}
}

func forSeeds(t *testing.T, n uint64, test func(*testing.T, *owner, *rand.Rand)) {
	for seed := range n {
		bubble(t, func(t *testing.T, o *owner) {
			defer func() {
				if t.Failed() {
					t.Logf("seed %d", seed)
				}
			}()
			test(t, o, rand.New(rand.NewPCG(seed, 0)))
		})
	}
}

func TestValueAndHubAgreeWithAModel(t *testing.T) {
	const buffer = 3
	forSeeds(t, 20, func(t *testing.T, _ *owner, rng *rand.Rand) {
		var v watcher.Value[int]
		var h watcher.Hub[int]
		var values, hubs, all []*model
		current := 0
		for step := range 100 {
			switch n := rng.IntN(20); {
			case n == 0 || all == nil:
				m := &model{w: newOwner(t).add(v.Watch("value")), unread: []int{current}}
				values, all = append(values, m), append(all, m)
			case n < 3:
				m := &model{w: newOwner(t).add(h.Subscribe("hub", buffer))}
				hubs, all = append(hubs, m), append(all, m)
			case n < 4:
				m := all[rng.IntN(len(all))]
				m.w.Kill()
				m.stop(catacomb.ErrDying)
			case n < 6:
				current = step
				v.Set(step)
				for _, m := range values {
					if m.end == nil {
						m.unread = []int{step}
					}
				}
			case n < 9:
				h.Publish(step)
				for _, m := range hubs {
					if len(m.unread) == buffer {
						m.stop(watcher.ErrOverflow)
					} else if m.end == nil {
						m.unread = append(m.unread, step)
					}
				}
			default:
				all[rng.IntN(len(all))].read(t)
			}
		}
	})
}

func TestAWatcherAgreesWithAModel(t *testing.T) {
	// Time passes in steps of a second, so none of these ties with another.
	const maxSilence, delay = 2370 * time.Millisecond, time.Microsecond
	forSeeds(t, 100, func(t *testing.T, o *owner, rng *rand.Rand) {
		var fake watchertest.Fake[int]
		cfg := config{Source: fake.Source, MaxSilence: maxSilence}
		if rng.IntN(2) > 0 {
			cfg.Merge = sum
		}
		if rng.IntN(4) > 0 {
			cfg.Reconnect = &retry.Backoff{Initial: delay, Factor: 1, Jitter: retry.NoJitter}
		}
		m := &model{w: o.watch(cfg)}
		advance(0)
		runs, alive := 1, time.Now()
		fail := func(err error, at time.Time) {
			if cfg.Reconnect == nil {
				m.stop(err)
			} else {
				runs, alive = runs+1, at.Add(delay)
			}
		}

		for step := 1; step < 40 && m.end == nil; step++ {
			waiting := cfg.Merge == nil && len(m.unread) > 0 // for the reader
			switch n := rng.IntN(40); {
			case n < 12:
				fake.Send(t, step)
				if alive = time.Now(); cfg.Merge != nil && len(m.unread) > 0 {
					m.unread[0] += step
				} else {
					m.unread = append(m.unread, step)
				}
			case n < 24:
				if m.read(t); waiting {
					alive = time.Now()
				}
			case n < 35:
				advance(time.Second)
				if !waiting && time.Since(alive) > maxSilence {
					fail(watcher.ErrSilent, alive.Add(maxSilence))
				}
			case n == 35:
				m.w.Kill()
				if m.stop(catacomb.ErrDying); waiting {
					m.unread = nil // their Sends failed
				}
			case waiting:
			case n == 36:
				fake.End(t, retry.Permanent(errClose))
				m.stop(errClose)
			default:
				fake.End(t, nil)
				fail(watcher.ErrEnded, time.Now())
				advance(delay)
			}
			advance(0)
			started, live := fake.Runs()
			require.Equal(t, runs, started)
			require.Equal(t, m.end == nil, live == 1)
		}
		for range len(m.unread) + 1 {
			m.read(t)
		}
	})
}
