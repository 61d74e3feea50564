package bench

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/inspect"
	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/retry"
)

// BenchmarkInspect asks about an engine of 10,000 manifolds. A fifth of them are
// backing off, and each of the rest has a task.
func BenchmarkInspect(b *testing.B) {
	const manifolds = 10_000
	ctx := catacomb.WithLogger(context.Background(), slog.New(slog.DiscardHandler))
	e, err := dependency.NewEngine(ctx, dependency.Config{Name: "engine", Backoff: retry.Backoff{Initial: time.Hour}})
	if err != nil {
		b.Fatal(err)
	}
	defer func() {
		if err := catacomb.Stop(ctx, e); err != nil {
			b.Error(err)
		}
	}()

	key := func(i int) dependency.Key[int] { return dependency.Key[int](fmt.Sprint("worker-", i)) }
	var healthy []dependency.Input
	for i := range manifolds {
		fails := i%5 == 4
		m := dependency.Manifold[int]{
			Key: key(i),
			Start: func(_ context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (int, error) {
				if fails {
					return 0, fmt.Errorf("dial tcp 10.0.%d.%d:443: connection refused", i/256, i%256)
				}
				return i, c.Keep("loop", untilDone)
			},
		}
		if i > 0 {
			m.Inputs = []dependency.Input{key(i / 100 * 5)}
		}
		if !fails {
			healthy = append(healthy, m.Key)
		}
		if err := e.Install(m); err != nil {
			b.Fatal(err)
		}
	}
	if err := e.Ready(ctx, healthy...); err != nil {
		b.Fatal(err)
	}

	page := inspect.Handler(e)
	for _, c := range []struct {
		name, query string
		handler     http.Handler
	}{
		{"page", "", page},
		{"stacks", "stacks=1", page},
		{"json", "format=json", page},
		{"text", "format=text", page},
		{"live", "", inspect.Live(e, time.Minute)},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			size := 0
			for b.Loop() {
				w := httptest.NewRecorder()
				c.handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/?"+c.query, nil))
				if w.Code != http.StatusOK {
					b.Fatal(w.Code, w.Body)
				}
				size = w.Body.Len()
			}
			b.ReportMetric(float64(size), "body-bytes")
		})
	}
}
