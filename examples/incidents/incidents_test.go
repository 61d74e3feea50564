package main

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/sexton/sexton/catacomb/catacombtest"
	"github.com/sexton/sexton/lockorder/lockordertest"
	"github.com/sexton/sexton/retry/ledger/ledgertest"
	"github.com/sexton/sexton/watcher"
)

func TestMain(m *testing.M) {
	// Nothing can end the deadlock on sync's locks.
	catacombtest.Main(m, goleak.IgnoreAnyFunction("github.com/sexton/sexton/examples/incidents.cacheDeadlock.written.func1"))
}

// measured runs a variant, and checks whether the incident happened.
func measured[R result](t *testing.T, run variant, reproduced bool) R {
	t.Helper()
	r, err := run(t.Context())
	require.NoError(t, err)
	assert.Equal(t, reproduced, r.reproduced(), "%v", r)
	return r.(R)
}

func TestLeakedWatcher(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leak := leakedWatcher{restarts: 50}

		written := measured[leakResult](t, leak.written, true)
		assert.Equal(t, leakResult{starts: 50, leaked: 45*1 + 5*3, logged: 50, last: errCredentials}, written)

		sexton := measured[leakResult](t, leak.sexton, false)
		assert.Equal(t, 50, sexton.starts)
		assert.Zero(t, sexton.leaked)
		assert.Less(t, sexton.logged, 25)
		assert.ErrorIs(t, sexton.last, watcher.ErrUnregistered)
		assert.Contains(t, sexton.String(), `watcher "profiles" (made at leaked_watcher.go:`)
	})
}

func TestCacheDeadlock(t *testing.T) {
	// A goroutine that waits for a mutex stops a simulated clock, so this test uses the
	// real one. Neither result depends on the wait limit.
	written := measured[deadlockResult](t, cacheDeadlock{waitLimit: 20 * time.Millisecond}.written, true)
	assert.Equal(t, 2, written.frozen)

	deadlock := cacheDeadlock{waitLimit: time.Minute}
	if !locksAreChecked {
		_, err := deadlock.sexton(t.Context())
		assert.ErrorContains(t, err, "lockorder_off")
		return
	}
	lockordertest.Record(t)
	sexton := measured[deadlockResult](t, deadlock.sexton, false)
	assert.Zero(t, sexton.frozen)
	for _, report := range []string{sexton.inversion, sexton.deadlock} {
		assert.Contains(t, report, "(*cache).changeSettings")
		assert.Contains(t, report, "(*cache).handleEvent")
	}
}

func TestSilentWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wait := silentWait{timeout: 10 * time.Second}

		written := measured[waitResult](t, wait.written, true)
		assert.GreaterOrEqual(t, written.named.after, wait.timeout)

		sexton := measured[waitResult](t, wait.sexton, false)
		assert.Zero(t, sexton.named.after)
		assert.Equal(t, wait.timeout, sexton.gaveUp.after)
		assert.Contains(t, sexton.gaveUp.text, unboundReason)
	})
}

func TestLostDelete(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lost := lostDelete{resources: 300}

		written := measured[orphans](t, lost.written, true)
		assert.NotEmpty(t, written.left)
		assert.Less(t, len(written.left), 10, "nearly all of the deletes work")

		assert.Equal(t, orphans{made: 300}, measured[orphans](t, lost.sexton, false))
	})
}

func TestGhostNIC(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ghost := ghostNIC{staleFor: time.Second, waitLimit: 3 * time.Second}

		written := measured[orphans](t, ghost.written, true)
		require.Len(t, written.left, 2)
		assert.Equal(t, ledgertest.Subnet, written.left[0].Kind)
		assert.Equal(t, ledgertest.NIC, written.left[1].Kind)
		assert.Contains(t, written.teardownError, "in use by "+written.left[1].ID)

		sexton := measured[orphans](t, ghost.sexton, false)
		assert.Equal(t, orphans{made: 3, progress: sexton.progress}, sexton)
		assert.ErrorContains(t, sexton.progress, "in use by nic-")
	})
}

func TestReplayFailsIfSextonHasTheIncidentOrAVariantCannotRun(t *testing.T) {
	var (
		sound  variant = func(context.Context) (result, error) { return leakResult{}, nil }
		leaky  variant = func(context.Context) (result, error) { return leakResult{leaked: 7}, nil }
		broken variant = func(context.Context) (result, error) { return nil, errors.New("no cloud") }
	)
	for says, in := range map[string]incident{
		"on Sexton:  0 goroutines leaked":         {written: leaky, sexton: sound},
		"on Sexton:  FAILED: 7 goroutines leaked": {written: leaky, sexton: leaky},
		"on Sexton:  FAILED: no cloud":            {written: leaky, sexton: broken},
		"as written: FAILED: no cloud":            {written: broken, sexton: sound},
	} {
		var out strings.Builder
		ok := replay(t.Context(), &out, []incident{in, {written: leaky, sexton: sound}})
		assert.Equal(t, !strings.Contains(says, "FAILED"), ok, says)
		assert.Contains(t, out.String(), says)
	}
}
