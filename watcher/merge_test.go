package watcher_test

import (
	"context"
	"maps"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/watcher"
	"github.com/sexton/sexton/watcher/watchertest"
)

func TestWithMergeSendNeverWaitsAndPendingOutlivesTheWatcher(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		w := o.watch(config{Source: sends(errReset, 1, 2, 3), Merge: watcher.Latest[int]})
		require.ErrorIs(t, o.Wait(), errReset)
		events, err := drain(w)
		assert.Equal(t, []int{3}, events)
		assert.ErrorIs(t, err, errReset)
	})
}

func TestPendingStartsAsZeroSoAMergeChangesNothingSentOrRead(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		type set = map[string]bool
		var fake watchertest.Fake[set]
		w := watcher.New(watcher.Config[set]{Source: fake.Source, Merge: func(pending, next set) set {
			if pending == nil {
				pending = set{}
			}
			maps.Copy(pending, next)
			return pending
		}})
		require.NoError(t, o.Add(w))
		sent := set{"a": true}
		fake.Send(t, sent)
		fake.Send(t, set{"b": true})
		read := watchertest.Next(t, w)
		fake.Send(t, set{"c": true})
		assert.Equal(t, set{"c": true}, watchertest.Next(t, w))
		assert.Equal(t, set{"a": true, "b": true}, read)
		assert.Equal(t, set{"a": true}, sent)
	})
}

func TestAKillDuringAMergeLosesNoEvent(t *testing.T) {
	for range 20 {
		o := newOwner(t)
		merging := make(chan struct{})
		w := o.watch(config{Source: sends(nil, 1, 2), Merge: func(pending, next int) int {
			if next == 2 {
				o.Kill()
				merging <- struct{}{}
				for range 10 {
					runtime.Gosched() // let the reader look while pending is out
				}
			}
			return pending + next
		}})
		<-merging
		event, err := w.Next(context.Background())
		require.NoError(t, err)
		require.Equal(t, 3, event)
		_, err = w.Next(context.Background())
		require.Same(t, catacomb.ErrDying, err)
	}
}

type delta = watcher.Delta[int, int]

func apply(state map[int]int, d delta) {
	if d.Reset {
		clear(state)
	}
	for key := range d.Gone {
		delete(state, key)
	}
	maps.Copy(state, d.Set)
}

func TestMergedDeltasHaveTheEffectOfEachInTurn(t *testing.T) {
	for seed := range uint64(100) {
		rng := rand.New(rand.NewPCG(seed, 0))
		direct, merged := map[int]int{}, map[int]int{}
		var pending delta
		var sent, copies []delta
		for step := range 30 {
			next := delta{Reset: rng.IntN(8) == 0}
			if rng.IntN(4) > 0 {
				next.Set = map[int]int{rng.IntN(5): step, rng.IntN(5): step}
			}
			if rng.IntN(2) > 0 {
				next.Gone = map[int]struct{}{rng.IntN(5): {}}
			}
			sent = append(sent, next)
			copies = append(copies, delta{Reset: next.Reset, Set: maps.Clone(next.Set), Gone: maps.Clone(next.Gone)})
			apply(direct, next)
			pending = watcher.MergeDelta(pending, next)
			for key := range pending.Gone {
				require.NotContains(t, pending.Set, key, "seed %d", seed)
				require.False(t, pending.Reset, "seed %d", seed)
			}
			if rng.IntN(4) == 0 {
				apply(merged, pending)
				pending = delta{}
				require.Equal(t, direct, merged, "seed %d", seed)
			}
		}
		require.Equal(t, copies, sent, "seed %d: a merge changed what was sent", seed)
	}
}
