package catacombtest_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
)

var (
	errBoom = errors.New("boom")
	discard = slog.New(slog.DiscardHandler)
)

// A standIn is a test whose failures are recorded.
type standIn struct {
	testing.TB
	mu             sync.Mutex
	failures, logs []string
	cleanups       []func()
}

func (s *standIn) Helper()          {}
func (s *standIn) Name() string     { return "TestStandIn" }
func (s *standIn) Cleanup(f func()) { s.cleanups = append(s.cleanups, f) }

func (s *standIn) Logf(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.logs = append(s.logs, fmt.Sprintf(format, args...))
}

func (s *standIn) Errorf(format string, args ...any) {
	s.failures = append(s.failures, fmt.Sprintf(format, args...))
}

func (s *standIn) Fatalf(format string, args ...any) {
	s.Errorf(format, args...)
	runtime.Goexit()
}

// run runs test and its cleanups, and returns its failures.
func (s *standIn) run(test func(testing.TB)) string {
	var wg sync.WaitGroup
	wg.Go(func() { test(s) })
	wg.Wait()
	return s.finish()
}

func (s *standIn) finish() string {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
	return strings.Join(s.failures, "\n")
}

func failuresOf(t *testing.T, test func(testing.TB)) string { return (&standIn{TB: t}).run(test) }

// inTest runs an example as a test, and prints its failures.
func inTest(test func(testing.TB)) { fmt.Print(new(standIn).run(test)) }

func start(t testing.TB, ctx context.Context, name string, work func(context.Context) error) *catacomb.Catacomb {
	c := new(catacomb.Catacomb)
	require.NoError(t, catacomb.Invoke(ctx, catacomb.Plan{Name: name, Site: c, Work: work}))
	return c
}

func idle(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

func fail(context.Context) error { return errBoom }

// A gate blocks, whatever the context says, until it is closed.
type gate chan struct{}

func (g gate) block(context.Context) error {
	<-g
	return nil
}

// funcs is a foreign worker that == panics on.
type funcs struct {
	kill func()
	wait func() error
}

func (w funcs) Kill()       { w.kill() }
func (w funcs) Wait() error { return w.wait() }

// ended returns a foreign worker that has ended with err.
func ended(err error) catacomb.Worker { return funcs{func() {}, func() error { return err }} }
