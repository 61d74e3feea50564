package bench

import (
	"context"
	"testing"

	"github.com/sourcegraph/conc/pool"
	"github.com/thejerf/suture/v4"
	"golang.org/x/sync/errgroup"
	"gopkg.in/tomb.v2"

	"github.com/sexton/sexton/catacomb"
)

func untilDone(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

type sutureService func(context.Context) error

func (s sutureService) Serve(ctx context.Context) error { return s(ctx) }

// lives has, for each library, the life of one worker that is given a context:
// it is started, stopped and waited for.
var lives = []struct {
	name string
	live func(parent context.Context) error
}{
	{"sexton", func(parent context.Context) error {
		c := new(catacomb.Catacomb)
		if err := catacomb.Invoke(parent, catacomb.Plan{Name: "w", Site: c, Work: untilDone}); err != nil {
			return err
		}
		c.Kill()
		return c.Wait()
	}},
	{"errgroup", func(parent context.Context) error {
		ctx, cancel := context.WithCancel(parent)
		g, ctx := errgroup.WithContext(ctx)
		g.Go(func() error { return untilDone(ctx) })
		cancel()
		return g.Wait()
	}},
	{"tomb", func(parent context.Context) error {
		t, ctx := tomb.WithContext(parent)
		t.Go(func() error { return untilDone(ctx) })
		t.Kill(nil)
		return t.Wait()
	}},
	{"suture", func(parent context.Context) error {
		ctx, cancel := context.WithCancel(parent)
		s := suture.NewSimple("w")
		s.Add(sutureService(untilDone))
		done := s.ServeBackground(ctx)
		cancel()
		if err := <-done; err != ctx.Err() { //nolint:errorlint // it is never wrapped
			return err
		}
		return nil
	}},
	{"conc", func(parent context.Context) error {
		ctx, cancel := context.WithCancel(parent)
		p := pool.New().WithContext(ctx)
		p.Go(untilDone)
		cancel()
		return p.Wait()
	}},
}

func BenchmarkLifecycle(b *testing.B) {
	for _, parent := range []struct {
		name string
		ctx  context.Context
	}{{"background", context.Background()}, {"cancellable", b.Context()}} {
		for _, l := range lives {
			b.Run(parent.name+"/"+l.name, func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					if err := l.live(parent.ctx); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
