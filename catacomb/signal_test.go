//go:build unix

package catacomb_test

import (
	"context"
	"fmt"
	"os/signal"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
)

// net/http returns the cause of a cancellation in its place.
func TestTheCauseOfASignalsCancellationIsACleanEnd(t *testing.T) {
	ctx, stop := signal.NotifyContext(t.Context(), syscall.SIGUSR1)
	defer stop()
	var c catacomb.Catacomb
	require.NoError(t, catacomb.Invoke(ctx, catacomb.Plan{Site: &c, Work: func(ctx context.Context) error {
		<-ctx.Done()
		return fmt.Errorf("get: %w", context.Cause(ctx))
	}}))
	require.NoError(t, syscall.Kill(syscall.Getpid(), syscall.SIGUSR1))
	assert.NoError(t, c.Wait())
}
