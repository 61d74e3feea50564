package watcher

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
)

// The cleanup simulates a busy machine, on which a watcher is slow to become dead.
func TestNextWaitsForADyingSubscribersError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var hub Hub[int]
		w := hub.Subscribe("events", 1)
		var owner catacomb.Catacomb
		require.NoError(t, catacomb.Invoke(t.Context(), catacomb.Plan{Site: &owner, Init: []catacomb.Worker{w}}))
		require.NoError(t, w.c.Defer("slow", func(context.Context) error {
			time.Sleep(2 * cancelGrace)
			return nil
		}))
		hub.Publish(1)
		hub.Publish(2)
		<-w.Changes()

		ended, cancel := context.WithCancel(t.Context())
		cancel()
		_, err := w.Next(ended)
		assert.ErrorIs(t, err, ErrOverflow)
		assert.ErrorIs(t, owner.Wait(), ErrOverflow)
	})
}
