package bench

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/retry"
)

// A shape gives the inputs of manifold i of n. All rest on manifold 0.
var graphShapes = []struct {
	name   string
	inputs func(i, n int) []int
}{
	{"chain", func(i, _ int) []int { return []int{i - 1} }},
	{"star", func(int, int) []int { return []int{0} }},
	{"layers-of-10", func(i, _ int) []int { return layerInputs(i, 10) }},
	{"square-layers", func(i, n int) []int { return layerInputs(i, int(math.Sqrt(float64(n)))) }},
}

// layerInputs picks three manifolds of the layer before i's.
func layerInputs(i, width int) []int {
	layer := (i - 1) / width
	if layer == 0 {
		return []int{0}
	}
	rng := rand.New(rand.NewPCG(uint64(i), 0))
	first := 1 + (layer-1)*width
	return []int{first + rng.IntN(width), first + rng.IntN(width), first + rng.IntN(width)}
}

var installOrders = []struct {
	name    string
	arrange func([]int)
}{
	{"forward", func([]int) {}},
	{"reverse", slices.Reverse[[]int]},
	{"evens-first", func(s []int) { slices.SortStableFunc(s, func(a, b int) int { return a%2 - b%2 }) }},
	{"random", func(s []int) {
		rand.New(rand.NewPCG(1, 2)).Shuffle(len(s), func(i, j int) { s[i], s[j] = s[j], s[i] })
	}},
}

// BenchmarkEngine installs a graph one manifold at a time and waits for it to
// start, fails its root and waits for the recovery, and shuts it down. It reports
// each phase's time for one manifold.
func BenchmarkEngine(b *testing.B) {
	for _, shape := range graphShapes {
		for _, order := range installOrders {
			for _, n := range []int{1_000, 10_000, 100_000} {
				b.Run(fmt.Sprintf("%s/%s/%d", shape.name, order.name, n), func(b *testing.B) {
					benchmarkEngine(b, n, shape.inputs, order.arrange)
				})
			}
		}
	}
}

func benchmarkEngine(b *testing.B, n int, inputs func(i, n int) []int, arrange func([]int)) {
	ctx := catacomb.WithLogger(context.Background(), slog.New(slog.DiscardHandler))
	key := func(i int) dependency.Key[int] { return dependency.Key[int](fmt.Sprint("m", i)) }
	var starts atomic.Int64
	var root atomic.Pointer[catacomb.Catacomb]

	indexes := make([]int, n)
	for i := range indexes {
		indexes[i] = i
	}
	arrange(indexes)
	var manifolds []dependency.AnyManifold
	for _, i := range indexes {
		m := dependency.Manifold[int]{Key: key(i), Start: func(_ context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (int, error) {
			if starts.Add(1); i == 0 {
				root.Store(c)
			}
			return i, nil
		}}
		if i > 0 {
			for _, input := range inputs(i, n) {
				m.Inputs = append(m.Inputs, key(input))
			}
		}
		manifolds = append(manifolds, m)
	}

	spent := make(map[string]time.Duration)
	phase := func(name string, f func() error) {
		began := time.Now()
		err := f()
		spent[name] += time.Since(began)
		require.NoError(b, err)
	}
	for b.Loop() {
		starts.Store(0)
		e, err := dependency.NewEngine(ctx, dependency.Config{Backoff: retry.Backoff{Initial: time.Nanosecond}})
		require.NoError(b, err)
		phase("start", func() error {
			for _, m := range manifolds {
				if err := e.Install(m); err != nil {
					return err
				}
			}
			return e.Ready(ctx)
		})
		require.EqualValues(b, n, starts.Load())
		phase("recover", func() error {
			root.Load().Fail(errors.New("lost"))
			return e.Ready(ctx)
		})
		require.EqualValues(b, 2*n, starts.Load())
		phase("stop", func() error { return catacomb.Stop(ctx, e) })
	}
	for name, d := range spent {
		b.ReportMetric(float64(d.Nanoseconds())/1e3/float64(b.N*n), name+"-µs/manifold")
	}
}

// BenchmarkIdleSet measures what a member that is a plain value costs to keep.
func BenchmarkIdleSet(b *testing.B) {
	const n = 10_000
	ctx := context.Background()
	live := func() (bytes uint64, goroutines int) {
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc, runtime.NumGoroutine()
	}
	for b.Loop() {
		bytes, goroutines := live()
		set := dependency.NewSet(dependency.SetConfig[int, int, int]{
			Start: func(_ context.Context, _ *catacomb.Catacomb, key, _ int) (int, error) { return key, nil },
		})
		require.NoError(b, catacomb.Run(ctx, "bench", func(ctx context.Context, c *catacomb.Catacomb) error {
			require.NoError(b, c.Add(set))
			for key := range n {
				require.NoError(b, set.Put(key, 0))
			}
			for key := range n {
				_, err := set.Get(ctx, key)
				require.NoError(b, err)
			}
			bytesNow, goroutinesNow := live()
			b.ReportMetric(float64(bytesNow-bytes)/n, "B/member")
			b.ReportMetric(float64(goroutinesNow-goroutines)/n, "goroutines/member")
			return nil
		}))
	}
}
