package service_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/testutil"
)

// The tests inherit orphans, as a container's first process does. So none of them waits for
// the system's init to collect one.
var errAdopting = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)

func TestAProgramThatInheritsOrphansDoesNotWaitOutTheGraceForThem(t *testing.T) {
	t.Parallel()
	require.NoError(t, errAdopting)
	log, c := new(testutil.LogRecorder), new(catacomb.Catacomb)
	require.NoError(t, catacomb.Invoke(catacomb.WithLogger(context.Background(), log.Logger()), catacomb.Plan{Name: "app", Site: c}))
	rest := script(t, c, 10*time.Second, "(echo ready; exec sleep 600) & exec sleep 600")
	require.NoError(t, catacomb.Stop(t.Context(), c))
	assert.Empty(t, rest())
	assert.Empty(t, log.Find("outlasted the grace"))
}
