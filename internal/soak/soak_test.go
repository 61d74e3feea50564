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

// The most restarts between two calms.
const longestStorm = 20_000

// heapSlack is how much the heap may grow after the first storm, as maps and the
// runtime's lists of goroutines reach their full size. Over a million restarts it
// is less than the smallest allocation for each.
const heapSlack = 512 << 10

// goroutineSlack allows for those outside the simulated clock, such as the runtime's
// cleanups, which no wait here can outlast. The check after the shutdown has none.
const goroutineSlack = 3

// soak alternates storms with calms, in which it measures what the program holds.
func soak(t *testing.T) {
	seed := *seed
	if seed == 0 {
		seed = rand.Uint64()
	}
	t.Logf("-seed %d", seed)
	log := slog.New(slog.NewTextHandler(io.Discard, nil)) // unlike DiscardHandler, it reads the attributes
	ctx := catacomb.WithLogger(catacombtest.Context(t), log)
	w, err := start(ctx, t, seed)
	require.NoError(t, err)
	defer w.stop(ctx)

	var first usage
	storms := max(2, *restarts/longestStorm)
	for i := range storms {
		w.storm(ctx, *restarts*(i+1)/storms)
		w.mend(ctx)
		now := measure(first.goroutines)
		t.Logf("%8d restarts: %d goroutines, %d KiB of heap", w.restarts.Load(), now.goroutines, now.heap>>10)
		if i == 0 {
			first = now
		}
		require.LessOrEqual(t, now.goroutines, first.goroutines+goroutineSlack, "goroutines have grown:\n%v", w.root.Report())
		require.LessOrEqual(t, now.heap, first.heap+heapSlack, "the heap has grown")
		if t.Failed() {
			return
		}
	}
	t.Logf("%d panics, %d owners in the cloud, %d pages read", w.panics.Load(), w.cloud.owners.Load(), w.pages.Load())
	assert.Positive(t, w.panics.Load())
	for kind, tally := range w.tallies {
		assert.Positive(t, tally.taken.Load(), "the soak never had a %s", kind)
	}
}

// stop ends the program, which must give everything back.
func (w *world) stop(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	assert.NoError(w.t, catacomb.Stop(ctx, &w.root))
	for kind, tally := range w.tallies {
		assert.Zero(w.t, tally.held.Load(), "still held: %s", kind)
	}
}

type usage struct {
	goroutines int
	heap       uint64
}

// measure takes the fewest goroutines of several looks, as a sweep has some that
// come and go. It looks no further once it has seen as few as enough.
func measure(enough int) usage {
	// A simulated clock keeps stopped timers, and all that their functions refer to,
	// until they are due or a timer is brought forward.
	time.AfterFunc(time.Hour, func() {}).Reset(tick)

	u := usage{goroutines: math.MaxInt}
	for i := 0; i < 20 && u.goroutines > enough; i++ {
		time.Sleep(7 * tick)
		u.goroutines = min(u.goroutines, runtime.NumGoroutine())
	}
	runtime.GC()
	runtime.GC() // what had a cleanup or was pooled goes now
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	u.heap = m.HeapAlloc
	return u
}
