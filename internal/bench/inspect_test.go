package bench

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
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
		{"search", "q=refused", page},
		{"ready", "", inspect.Ready(e, "engine/worker-0")},
		{"live", "", inspect.Live(e, time.Minute)},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			size := 0
			for b.Loop() {
				size = serve(b, c.handler, c.query)
			}
			b.ReportMetric(float64(size), "body-bytes")
		})
	}
	b.Run("problems", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			if n := len(inspect.Problems(e)); n != manifolds/5 {
				b.Fatal(n, "problems")
			}
		}
	})
}

type fixedReport catacomb.Report

func (r fixedReport) Report() catacomb.Report { return catacomb.Report(r) }

// BenchmarkInspectGrowth asks about awkward trees at two sizes. The time for each worker
// should be much the same at both.
func BenchmarkInspectGrowth(b *testing.B) {
	for _, shape := range []struct {
		name string
		make func(size int) catacomb.Report
	}{{"chain", failingChain}, {"sameName", stuckNamesakes}, {"hub", blockedHub}} {
		for _, format := range []string{"html", "json", "text"} {
			for _, size := range []int{1000, 4000} {
				b.Run(fmt.Sprintf("%s/%s/%d", shape.name, format, size), func(b *testing.B) {
					page := inspect.Handler(fixedReport(shape.make(size)))
					for b.Loop() {
						serve(b, page, "format="+format)
					}
					b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*size), "ns/worker")
				})
			}
		}
	}
}

// word spells i without digits, so that errors that have it are not grouped.
func word(i int) string {
	return strings.Map(func(digit rune) rune { return digit - '0' + 'a' }, strconv.Itoa(i))
}

// failingChain has workers that each own the next, and fail in their own way.
func failingChain(size int) catacomb.Report {
	r := catacomb.Report{Name: "link", State: "running"}
	for i := range size {
		r = catacomb.Report{Name: "link", State: "failed", Error: word(i), Children: []catacomb.Report{r}}
	}
	return r
}

// stuckNamesakes has tasks of one name, each stuck with its own status.
func stuckNamesakes(size int) catacomb.Report {
	r := catacomb.Report{Name: "app", State: "running"}
	for i := range size {
		r.Children = append(r.Children, catacomb.Report{Name: "conn", State: "dying", Since: time.Now().Add(-time.Hour), Status: word(i)})
	}
	return r
}

// blockedHub has a worker that waits for many failed inputs, and that as many wait for.
func blockedHub(size int) catacomb.Report {
	r, hub := catacomb.Report{Name: "app", State: "running"}, catacomb.Report{Name: "hub", State: "waiting"}
	for i := range size / 2 {
		input := catacomb.Report{Name: fmt.Sprint("input-", i), State: "failed", Error: word(i)}
		hub.Inputs = append(hub.Inputs, input.Name)
		r.Children = append(r.Children, input, catacomb.Report{Name: fmt.Sprint("user-", i), State: "waiting", Inputs: []string{hub.Name}})
	}
	r.Children = append(r.Children, hub)
	return r
}

// serve makes a request, and returns the size of the answer.
func serve(b *testing.B, h http.Handler, query string) int {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/?"+query, nil))
	if w.Code != http.StatusOK {
		b.Fatal(w.Code, w.Body)
	}
	return w.Body.Len()
}
