package catacombtest

import (
	"context"
	"fmt"
	"log/slog"
	"path"
	"reflect"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/lifecycle"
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
// The check covers workers and all that they start. It does not cover a go
// statement in the test itself, which [Main] does.
//
// A goroutine is ignored if its worker's path is one of ignore or is under one, or
// if one of them names a function on its stack, as "readLoop" or
// "http.(*persistConn).readLoop" does.
func Context(t testing.TB, ignore ...string) context.Context {
	t.Helper()
	ctx := checkedContext(t)
	stateOf(t).setContext(ctx)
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
	return lifecycle.CountUnlabelled(pprof.WithLabels(logContext(t), pprof.Labels(testLabel, id)))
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

// maxPause is the longest pause given to goroutines that are about to exit.
// The pauses double, so the whole wait is about twice this.
const maxPause = 600 * time.Millisecond

// findLeaks describes the goroutines started under ctx that do not go away.
func findLeaks(ctx context.Context, ignore []string) string {
	id, _ := pprof.Label(ctx, testLabel)
	for delay := 100 * time.Microsecond; ; delay *= 2 {
		allLabelled := lifecycle.AllLabelled(ctx)
		var b strings.Builder
		for _, g := range stacks.Take().With(testLabel, id) {
			if !slices.ContainsFunc(ignore, func(pattern string) bool { return matches(g, pattern) }) {
				fmt.Fprintf(&b, "\nworker %q:\n%v", g.Labels[lifecycle.Label], g)
			}
		}
		if b.Len() == 0 && allLabelled || delay > maxPause {
			return b.String()
		}
		time.Sleep(delay)
	}
}

// ownPackages are on the stack of every worker.
var ownPackages = []string{
	path.Base(reflect.TypeFor[catacomb.Catacomb]().PkgPath()),
	path.Base(reflect.TypeFor[lifecycle.Node]().PkgPath()),
}

// matches reports whether a pattern of Context's ignores g. A bare word must be the
// whole name of a function or its receiver, or ignoring the worker "cache" would
// ignore all of package cache.
func matches(g stacks.Group, pattern string) bool {
	switch {
	case pattern == "":
		return false
	case strings.HasPrefix(g.Labels[lifecycle.Label]+"/", pattern+"/"):
		return true
	case strings.ContainsAny(pattern, "./"):
		return g.Calls(pattern)
	}
	return slices.ContainsFunc(g.Frames, func(f stacks.Frame) bool {
		pkg, name, _ := strings.Cut(path.Base(f.Func), ".")
		return !slices.Contains(ownPackages, pkg) && slices.Contains(strings.FieldsFunc(name, func(r rune) bool {
			return strings.ContainsRune(".(*)[]-", r)
		}), pattern)
	})
}
