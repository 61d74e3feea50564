package lifecycle

import (
	"context"
	"sync"
	"time"

	"github.com/sexton/sexton/internal/pause"
	"github.com/sexton/sexton/internal/stacks"
)

// A tree is what the nodes under one root's context share. It is not global, because
// channels and timers cannot be shared between synctest bubbles.
type tree struct {
	limiter logLimiter
	log     logQueue

	mu      sync.Mutex
	profile *stacks.Profile // a recent one
}

// tree returns n's tree, which is made on first use.
func (n *Node) tree() *tree {
	shared := &n.root.shared
	if shared.Load() == nil {
		shared.CompareAndSwap(nil, &tree{log: logQueue{root: &n.root.scope}})
	}
	return shared.Load()
}

// recentProfileOf returns the recent profile of ctx's tree, or outside any a new one.
func recentProfileOf(ctx context.Context) *stacks.Profile {
	if s := ScopeOf(ctx); s != nil {
		return s.node.tree().recentProfile()
	}
	return stacks.Take()
}

// recentProfile returns a goroutine profile that is at most half as old as any slow
// stop. One costs time for each goroutine, so a series of slow stops must share them.
func (t *tree) recentProfile() *stacks.Profile {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.profile == nil {
		t.profile = stacks.Take()
		pause.AfterFuncWeak(SlowStop/2-time.Millisecond, t, func(t *tree) {
			t.mu.Lock()
			defer t.mu.Unlock()
			t.profile = nil
		})
	}
	return t.profile
}
