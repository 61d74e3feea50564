package ledger

import (
	"context"
	"fmt"
	"sync"
	"time"
)

const (
	// storeTimeout ends each Get and Swap, so that an unreachable store shows up
	// as an error and not as a silent wait. A scan has that long for each entry.
	storeTimeout = 30 * time.Second

	// gateWidth is enough calls at once for a store to batch its writes.
	gateWidth = 256
)

var errSilentStore = fmt.Errorf("the store has not answered for %v: %w", storeTimeout, context.DeadlineExceeded)

// A gate queues calls to the store, and starts the timeout of each only when its
// turn comes. Without one, thousands of owners at once would time out behind each
// other on a store that is merely slow.
type gate struct {
	slots chan struct{}

	mu     sync.Mutex
	silent chan struct{} // guarded by mu: closed and replaced when a call times out
}

func newGate() *gate {
	return &gate{slots: make(chan struct{}, gateWidth), silent: make(chan struct{})}
}

// do makes call in its turn, or gives up if one ahead of it times out.
func (g *gate) do(ctx context.Context, call func(context.Context) error) error {
	g.mu.Lock()
	silent := g.silent
	g.mu.Unlock()
	select {
	case g.slots <- struct{}{}:
		defer func() { <-g.slots }()
	case <-silent:
		return errSilentStore
	case <-ctx.Done():
		return ctx.Err()
	}

	limited, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	err := call(limited)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		g.mu.Lock()
		defer g.mu.Unlock()
		close(g.silent)
		g.silent = make(chan struct{})
	}
	return err
}
