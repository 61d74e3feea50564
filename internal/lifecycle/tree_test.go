package lifecycle

import (
	"context"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSlowStopsShareAProfileWhileItIsRecent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var shared tree
		first := shared.recentProfile()
		time.Sleep(2 * time.Second)
		assert.Same(t, first, shared.recentProfile())
		time.Sleep(time.Second)
		assert.NotSame(t, first, shared.recentProfile())
	})
}

// A lingerer is a foreign worker that takes 6 s to stop.
type lingerer struct{}

func (lingerer) Kill() {}

func (lingerer) Wait() error {
	time.Sleep(6 * time.Second)
	return nil
}

func TestAForeignWorkersSlowStopUsesTheSharedProfile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, ctx := new(Node), WithLogger(t.Context(), slog.New(slog.DiscardHandler))
		work := func(ctx context.Context) error { return Stop(ctx, lingerer{}) }
		require.NoError(t, n.invoke(ctx, n, &Options{Work: work}, nil))
		require.NoError(t, n.Wait())
		shared := n.tree()
		shared.mu.Lock()
		defer shared.mu.Unlock()
		assert.NotNil(t, shared.profile)
	})
}
