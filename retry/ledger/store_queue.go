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

	// maxStoreCalls is enough calls at once for a store to batch its writes.
	maxStoreCalls = 256
)

var errStoreTimeout = fmt.Errorf("the store has not answered for %v: %w", storeTimeout, context.DeadlineExceeded)

// A storeQueue limits concurrent calls to the store, and starts each call's timeout
// only when it leaves the queue. Otherwise thousands of owners would time out behind
// each other on a store that is only slow.
type storeQueue struct {
	inFlight chan struct{}

	mu       sync.Mutex
	timedOut chan struct{} // guarded by mu: closed and replaced when a call times out
}

func newStoreQueue() *storeQueue {
	return &storeQueue{inFlight: make(chan struct{}, maxStoreCalls), timedOut: make(chan struct{})}
}

// do queues call and runs it, or gives up if a call ahead of it times out.
func (q *storeQueue) do(ctx context.Context, call func(context.Context) error) error {
	q.mu.Lock()
	timedOut := q.timedOut
	q.mu.Unlock()
	select {
	case q.inFlight <- struct{}{}:
		defer func() { <-q.inFlight }()
	case <-timedOut:
		return errStoreTimeout
	case <-ctx.Done():
		return ctx.Err()
	}

	limited, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	err := call(limited)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		q.mu.Lock()
		defer q.mu.Unlock()
		close(q.timedOut)
		q.timedOut = make(chan struct{})
	}
	return err
}
