package bench

import (
	"context"
	"runtime"
	"sync"
	"testing"

	"github.com/sourcegraph/conc/pool"
	"github.com/thejerf/suture/v4"
	"golang.org/x/sync/errgroup"
	"gopkg.in/tomb.v2"

	"github.com/sexton/sexton/catacomb"
)

const idleChildren = 10_000

type (
	idleWork = func(context.Context) error

	// An idleOwner returns a function that adds a child, and one that waits for
	// them all once ctx has ended.
	idleOwner func(ctx context.Context, b *testing.B) (add func(idleWork), wait func())
)

type embeddingChild struct{ catacomb.Catacomb }

// A foreignChild has no goroutine of its own, so the one counted is its owner's.
type foreignChild struct {
	ctx    context.Context
	cancel func()
	work   idleWork
}

func (c *foreignChild) Kill()       { c.cancel() }
func (c *foreignChild) Wait() error { return c.work(c.ctx) }

func sextonOwner(newChild func(context.Context, idleWork) (catacomb.Worker, error)) idleOwner {
	return func(ctx context.Context, b *testing.B) (func(idleWork), func()) {
		owner, inside := new(catacomb.Catacomb), make(chan context.Context)
		err := catacomb.Invoke(ctx, catacomb.Plan{Name: "owner", Site: owner, Work: func(ctx context.Context) error {
			inside <- ctx
			return untilDone(ctx)
		}})
		if err != nil {
			b.Fatal(err)
		}
		ctx = <-inside
		return func(work idleWork) {
			child, err := newChild(ctx, work)
			if err == nil {
				err = owner.Add(child)
			}
			if err != nil {
				b.Fatal(err)
			}
		}, func() { _ = owner.Wait() }
	}
}

// BenchmarkIdle measures what each of 10,000 idle children costs. Only in sexton,
// tomb and suture can one be stopped without the others.
func BenchmarkIdle(b *testing.B) {
	for _, o := range []struct {
		name  string
		owner idleOwner
	}{
		{"sexton", sextonOwner(func(ctx context.Context, work idleWork) (catacomb.Worker, error) {
			c := new(embeddingChild)
			return c, catacomb.Invoke(ctx, catacomb.Plan{Name: "child", Site: &c.Catacomb, Work: work})
		})},
		{"sexton-foreign", sextonOwner(func(_ context.Context, work idleWork) (catacomb.Worker, error) {
			ctx, cancel := context.WithCancel(context.Background())
			return &foreignChild{ctx, cancel, work}, nil
		})},
		{"errgroup", func(ctx context.Context, _ *testing.B) (func(idleWork), func()) {
			g, ctx := errgroup.WithContext(ctx)
			return func(work idleWork) { g.Go(func() error { return work(ctx) }) }, func() { _ = g.Wait() }
		}},
		{"tomb", func(ctx context.Context, _ *testing.B) (func(idleWork), func()) {
			var wg sync.WaitGroup
			return func(work idleWork) {
				t, ctx := tomb.WithContext(ctx)
				wg.Add(1)
				t.Go(func() error {
					defer wg.Done()
					return work(ctx)
				})
			}, wg.Wait
		}},
		{"suture", func(ctx context.Context, _ *testing.B) (func(idleWork), func()) {
			s := suture.NewSimple("owner")
			done := s.ServeBackground(ctx)
			return func(work idleWork) { s.Add(sutureService(work)) }, func() { <-done }
		}},
		{"conc", func(ctx context.Context, _ *testing.B) (func(idleWork), func()) {
			p := pool.New().WithContext(ctx)
			return p.Go, func() { _ = p.Wait() }
		}},
	} {
		b.Run(o.name, func(b *testing.B) { measureIdle(b, o.owner) })
	}
}

// measureIdle reports the dearest round, since later ones reuse the runtime's
// records of goroutines. To count those for each library, run one per process.
func measureIdle(b *testing.B, owner idleOwner) {
	var most footprint
	for b.Loop() {
		ctx, cancel := context.WithCancel(context.Background())
		add, wait := owner(ctx, b)
		var started sync.WaitGroup
		started.Add(idleChildren)
		work := func(ctx context.Context) error {
			done := ctx.Done()
			started.Done()
			<-done
			return nil
		}

		before := takeFootprint()
		for range idleChildren {
			add(work)
		}
		started.Wait()
		after := takeFootprint()
		cancel()
		wait()
		most.bytes = max(most.bytes, after.bytes-before.bytes)
		most.goroutines = max(most.goroutines, after.goroutines-before.goroutines)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(most.bytes)/idleChildren, "B/child")
	b.ReportMetric(float64(most.goroutines)/idleChildren, "goroutines/child")
}

// A footprint is the live heap and the stacks, and the number of goroutines.
type footprint struct{ bytes, goroutines int }

func takeFootprint() footprint {
	runtime.GC()
	runtime.GC() // the first only queues the stacks of ended goroutines
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return footprint{int(m.HeapAlloc + m.StackInuse), runtime.NumGoroutine()}
}
