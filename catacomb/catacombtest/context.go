package catacombtest

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/core"
	"github.com/sexton/sexton/internal/stacks"
)

// testLabel is the pprof label that ties a goroutine to one call of Context.
const testLabel = "test"

var serial atomic.Int64

// Context returns a context for the test's workers, under which they log to t.
//
// When the test ends, and before the context is cancelled, any goroutine that
// was started under it and is still there fails the test, with its worker's path
// and its stack. Other tests' goroutines do not count, so the check works under
// t.Parallel.
//
// A goroutine is let off if a function on its stack has a name that contains one
// of ignore, or if its worker's path is one of them or is under one.
func Context(t testing.TB, ignore ...string) context.Context {
	t.Helper()
	ctx := checkedContext(t)
	stateOf(t).offer(ctx)
	t.Cleanup(func() {
		t.Helper()
		if leaks := findLeaks(ctx, ignore); leaks != "" {
			t.Errorf("goroutines are still running at the end of the test:\n%s", leaks)
		}
	})
	return ctx
}

// checkedContext returns a logContext whose goroutines findLeaks can find.
func checkedContext(t testing.TB) context.Context {
	id := fmt.Sprintf("%s#%d", t.Name(), serial.Add(1))
	return core.WithLaunches(pprof.WithLabels(logContext(t), pprof.Labels(testLabel, id)), new(atomic.Int32))
}

// logContext returns a context that logs to t and ends with it.
func logContext(t testing.TB) context.Context {
	out := &testLog{t: t}
	handler := slog.NewTextHandler(out, &slog.HandlerOptions{Level: slog.LevelDebug})
	ctx, cancel := context.WithCancel(catacomb.WithLogger(context.Background(), slog.New(handler)))
	t.Cleanup(func() {
		out.close()
		cancel()
	})
	return ctx
}

// A testLog writes to a test until it ends, after which t.Log would panic.
type testLog struct {
	mu sync.Mutex
	t  testing.TB // nil once closed
}

func (l *testLog) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.t != nil {
		l.t.Logf("%s", strings.TrimSuffix(string(line), "\n"))
	}
	return len(line), nil
}

func (l *testLog) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.t = nil
}

// lingering is the longest pause given to goroutines that are on their way out.
// The pauses double, so the whole wait is about twice this.
const lingering = 600 * time.Millisecond

// findLeaks describes the goroutines started under ctx that do not go away.
func findLeaks(ctx context.Context, ignore []string) string {
	id, _ := pprof.Label(ctx, testLabel)
	for delay := 100 * time.Microsecond; ; delay *= 2 {
		allLabelled := core.Launches(ctx).Load() == 0
		var b strings.Builder
		for _, g := range stacks.Take().With(testLabel, id) {
			path := g.Labels[core.Label]
			if !slices.ContainsFunc(ignore, func(s string) bool {
				return g.Calls(s) || strings.HasPrefix(path+"/", s+"/")
			}) {
				fmt.Fprintf(&b, "\nworker %q:\n%v", path, g)
			}
		}
		if b.Len() == 0 && allLabelled || delay > lingering {
			return b.String()
		}
		time.Sleep(delay)
	}
}
