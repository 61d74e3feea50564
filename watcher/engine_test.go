package watcher_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/watcher"
	"github.com/sexton/sexton/watcher/watchertest"
)

// inputAwaitingShutdown returns the catacomb of an input whose engine is shutting down,
// and whose dependent takes an hour to stop. Before is called before the shutdown.
func inputAwaitingShutdown(t *testing.T, o *owner, before func(*catacomb.Catacomb)) *catacomb.Catacomb {
	const input dependency.Key[*catacomb.Catacomb] = "input"
	e, err := dependency.NewEngine(o.ctx, dependency.Config{})
	require.NoError(t, err)
	require.NoError(t, o.Add(e))
	require.NoError(t, e.Install(dependency.Manifold[*catacomb.Catacomb]{
		Key: input,
		Start: func(_ context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (*catacomb.Catacomb, error) {
			return c, nil
		},
	}, dependency.Manifold[int]{
		Key:    "dependent",
		Inputs: []dependency.Input{input},
		Start: func(_ context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (int, error) {
			return 0, c.Defer("flush", func(context.Context) error {
				time.Sleep(time.Hour)
				return nil
			})
		},
	}))
	require.NoError(t, e.Ready(o.ctx))
	c, err := input.Get(o.ctx, e)
	require.NoError(t, err)
	before(c)
	advance(0)
	e.Kill()
	return c
}

func TestAWatcherReconnectsUntilAnOrderlyShutdownReachesIt(t *testing.T) {
	for name, outage := range map[string]func(*testing.T, *watchertest.Fake[int]){
		"an error": func(t *testing.T, fake *watchertest.Fake[int]) { fake.End(t, errReset) },
		"an end":   func(t *testing.T, fake *watchertest.Fake[int]) { fake.End(t, nil) },
		"silence":  func(*testing.T, *watchertest.Fake[int]) { advance(time.Minute) },
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, o *owner) {
				var fake watchertest.Fake[int]
				w := watcher.New(config{Source: fake.Source, Reconnect: doubling, MaxSilence: time.Minute})
				inputAwaitingShutdown(t, o, func(c *catacomb.Catacomb) { require.NoError(t, c.Add(w)) })
				outage(t, &fake)
				fake.Send(t, 7)
				assert.Regexp(t, "reset|ended|silent", w.Report().Details["lastError"])
				assert.Equal(t, 7, watchertest.Next(t, w))
				assert.NoError(t, o.stop())
			})
		})
	}
}

func TestAWatcherStartsUnderAnOwnerThatAShutdownHasNotReached(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		c := inputAwaitingShutdown(t, o, func(*catacomb.Catacomb) {})
		w := watcher.New(config{Source: sends(nil, 7)})
		require.NoError(t, c.Add(w))
		assert.Equal(t, 7, watchertest.Next(t, w))
		assert.NoError(t, o.stop(), "an end during a shutdown is no failure")
	})
}
