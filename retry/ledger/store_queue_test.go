package ledger_test

import (
	"context"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

// slowWrites makes the store write one record at a time.
func (r *fixture) slowWrites(each time.Duration) {
	disk := make(chan struct{}, 1)
	r.hookSwap(func(_ context.Context, swap func() error) error {
		disk <- struct{}{}
		defer func() { <-disk }()
		time.Sleep(each)
		return swap()
	})
}

func TestOwnersDoNotTimeOutBehindEachOtherOnASlowStore(t *testing.T) {
	withFixture(t, func(r *fixture) {
		const owners, write = 600, 100 * time.Millisecond
		r.cfg.Kinds = r.cfg.Kinds[2:]
		p := r.start()
		r.slowWrites(write)
		var g errgroup.Group
		for i := range owners {
			g.Go(func() error { return p.Release(r.ctx, strconv.Itoa(i)) })
		}
		advance(time.Second)
		start := time.Now()
		p.create("new", vm)
		assert.Less(r, time.Since(start), owners*write, "a Create goes ahead of them")
		assert.NoError(r, g.Wait())
	})
}

func TestQueueForASilentStoreEnds(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		r.hookSwap(func(ctx context.Context, _ func() error) error { <-ctx.Done(); return ctx.Err() })
		start := time.Now()
		var wg sync.WaitGroup
		for i := range 600 {
			wg.Go(func() { assert.ErrorIs(r, p.Release(r.ctx, strconv.Itoa(i)), context.DeadlineExceeded) })
		}
		wg.Wait()
		assert.LessOrEqual(r, time.Since(start), time.Minute)
	})
}

func TestReleaseGoesOnAfterItsTombstoneTimesOut(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		p.create("m", vm)
		r.hookSwap(func(ctx context.Context, _ func() error) error {
			r.hookSwap(nil)
			<-ctx.Done()
			return ctx.Err()
		})
		require.ErrorIs(r, p.Release(r.ctx, "m"), context.DeadlineExceeded)
		advance(slack)
		r.wantNoResources()
	})
}
