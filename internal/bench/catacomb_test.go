package bench

import (
	"context"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/sexton/sexton/catacomb"
)

func untilDone(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

// BenchmarkLifecycle starts one worker, stops it and waits for it.
func BenchmarkLifecycle(b *testing.B) {
	b.Run("sexton", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			c := new(catacomb.Catacomb)
			if err := catacomb.Invoke(context.Background(), catacomb.Plan{Name: "w", Site: c, Work: untilDone}); err != nil {
				b.Fatal(err)
			}
			c.Kill()
			if err := c.Wait(); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("errgroup", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			ctx, cancel := context.WithCancel(context.Background())
			g, ctx := errgroup.WithContext(ctx)
			g.Go(func() error { return untilDone(ctx) })
			cancel()
			if err := g.Wait(); err != nil {
				b.Fatal(err)
			}
		}
	})
}
