package soak_test

import (
	"context"
	"flag"
	"io"
	"log/slog"
	"math"
	"math/rand/v2"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/catacombtest"
)

var (
	restarts = flag.Int64("restarts", 1500, "how many runs the soak starts")
	seed     = flag.Uint64("seed", 0, "the soak's seed; 0 picks one")
	realtime = flag.Bool("realtime", false, "soak on the real clock")
)

func TestMain(m *testing.M) { catacombtest.Main(m) }

func TestSoak(t *testing.T) {
	if *realtime {
		soak(t)
	} else {
		synctest.Test(t, soak)
	}
}

// The most restarts between two measurements.
const maxRoundRestarts = 20_000

// heapSlack is how much the heap may grow after the first round, as the log's limits and
// the runtime's lists of goroutines reach their full size. Over a million restarts, a
// leak of even the smallest allocation in each would exceed it.
const heapSlack = 512 << 10

// goroutineSlack allows for goroutines outside the synctest bubble, such as the runtime's
// cleanups, which this test cannot wait for. The check after shutdown has no slack.
const goroutineSlack = 3

// soak runs rounds of faults. After each it lets the program recover, and measures it.
func soak(t *testing.T) {
	seed := *seed
	if seed == 0 {
		seed = rand.Uint64()
	}
	t.Logf("-seed %d", seed)
	log := slog.New(slog.NewTextHandler(io.Discard, nil)) // unlike DiscardHandler, it reads the attributes
	ctx := catacomb.WithLogger(catacombtest.Context(t), log)
	sys, err := start(ctx, t, seed)
	require.NoError(t, err)
	defer sys.stop(ctx)

	var first usage
	rounds := max(2, *restarts/maxRoundRestarts)
	for i := range rounds {
		sys.stress(ctx, *restarts*(i+1)/rounds)
		sys.awaitRecovery(ctx)
		now := measure(first.goroutines)
		t.Logf("%8d restarts: %d goroutines, %d KiB of heap", sys.restarts.Load(), now.goroutines, now.heap>>10)
		if i == 0 {
			first = now
		}
		require.LessOrEqual(t, now.goroutines, first.goroutines+goroutineSlack, "goroutines have grown:\n%v", sys.root.Report())
		require.LessOrEqual(t, now.heap, first.heap+heapSlack, "the heap has grown")
		if t.Failed() {
			return
		}
	}
	t.Logf("%d panics, %d owners in the cloud, %d pages read", sys.panics.Load(), sys.cloud.owners.Load(), sys.pages.Load())
	assert.Positive(t, sys.panics.Load())
	for kind, count := range sys.counts {
		assert.Positive(t, count.acquired.Load(), "the soak never had a %s", kind)
	}
}

// stop ends the program, and checks that every resource was released.
func (sys *system) stop(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, waitLimit)
	defer cancel()
	assert.NoError(sys.t, catacomb.Stop(ctx, &sys.root))
	for kind, count := range sys.counts {
		assert.Zero(sys.t, count.inUse.Load(), "not released: %s", kind)
	}
	sys.observer.check(sys.restarts.Load())
}

type usage struct {
	goroutines int
	heap       uint64
}

// measure samples the number of goroutines and keeps the minimum, since the ledger's
// sweep starts short-lived ones. It stops once a sample is at most target.
func measure(target int) usage {
	// A simulated clock keeps stopped timers, and all that their functions refer to,
	// until they are due or a timer is brought forward.
	time.AfterFunc(time.Hour, func() {}).Reset(tick)

	u := usage{goroutines: math.MaxInt}
	for i := 0; i < 20 && u.goroutines > target; i++ {
		time.Sleep(7 * tick)
		u.goroutines = min(u.goroutines, runtime.NumGoroutine())
	}
	runtime.GC()
	runtime.GC() // the second frees pooled objects, and those that had a cleanup
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	u.heap = m.HeapAlloc
	return u
}
