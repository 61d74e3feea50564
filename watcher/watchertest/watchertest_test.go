package watchertest_test

import (
	"errors"
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sexton/sexton/catacomb/catacombtest"
	"github.com/sexton/sexton/retry"
	"github.com/sexton/sexton/watcher"
	"github.com/sexton/sexton/watcher/watchertest"
)

func TestMain(m *testing.M) { catacombtest.Main(m) }

var errReset = errors.New("connection reset")

// A spy is a test that is expected to fail.
type spy struct {
	testing.TB
	failure string
}

func (s *spy) Fatalf(format string, args ...any) {
	s.failure = fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func failureOf(t *testing.T, f func(testing.TB)) string {
	s, done := &spy{TB: t}, make(chan struct{})
	go func() {
		defer close(done)
		f(s)
	}()
	<-done
	return s.failure
}

func start(t *testing.T, cfg watcher.Config[int]) (*watchertest.Fake[int], *watcher.Watcher[int]) {
	fake := new(watchertest.Fake[int])
	cfg.Name, cfg.Source = "pods", fake.Source
	w := watcher.New(cfg)
	catacombtest.Own(t, w)
	return fake, w
}

func TestATestCanSendAndReadOnOneGoroutine(t *testing.T) {
	fake, w := start(t, watcher.Config[int]{})
	fake.Send(t, 1)
	fake.Send(t, 2)
	fake.End(t, errReset)
	assert.Equal(t, 1, watchertest.Next(t, w))
	assert.Equal(t, 2, watchertest.Next(t, w))
	assert.ErrorIs(t, catacombtest.Died(t, w), errReset)
}

func TestSendReturnsOnceTheEventIsMerged(t *testing.T) {
	fake, w := start(t, watcher.Config[int]{Merge: watcher.Latest[int]})
	for i := range 100 {
		fake.Send(t, -1)
		fake.Send(t, i)
		assert.Equal(t, i, watchertest.Next(t, w))
	}
}

func TestEndWaitsForTheRunAndSendForTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake, w := start(t, watcher.Config[int]{Reconnect: &retry.Backoff{Initial: time.Minute}})
		runs := func() string { return fmt.Sprint(fake.Runs()) }
		fake.End(t, nil)
		assert.Equal(t, "1 0", runs())
		fake.Send(t, 1)
		assert.Equal(t, "2 1", runs())
		assert.Equal(t, 1, watchertest.Next(t, w))
	})
}

func TestEndWaitsForTheRunWhenEverythingHasBeenRead(t *testing.T) {
	for range 200 {
		synctest.Test(t, func(t *testing.T) {
			fake, w := start(t, watcher.Config[int]{})
			fake.Send(t, 1)
			watchertest.Next(t, w)
			fake.End(t, nil)
			_, live := fake.Runs()
			assert.Zero(t, live)
			assert.ErrorIs(t, catacombtest.Died(t, w), watcher.ErrEnded)
		})
	}
}

func TestAFakeDrivesEveryWatcherThatRunsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake, first := start(t, watcher.Config[int]{})
		second := watcher.New(watcher.Config[int]{Source: fake.Source})
		catacombtest.Own(t, second)
		synctest.Wait()
		fake.Send(t, 7)
		assert.Equal(t, 7, watchertest.Next(t, second))
		assert.Equal(t, 7, watchertest.Next(t, first))
	})
}

func TestEveryWaitIsBoundedAndSaysWhatFailed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake, w := start(t, watcher.Config[int]{Merge: watcher.Latest[int]})
		next := func(t testing.TB) { watchertest.Next(t, w) }
		quiet := func(t testing.TB) { watchertest.Quiet(t, w, time.Minute) }

		began := time.Now()
		assert.Empty(t, failureOf(t, quiet))
		assert.Equal(t, time.Minute, time.Since(began))
		assert.Equal(t, "no event after 15m0s from: pods [running] the reader is waiting for the source's first event or heartbeat waitingSince=00:00:00", failureOf(t, next))

		fake.Send(t, 7)
		assert.Equal(t, `watcher "pods" is not quiet: it sent 7`, failureOf(t, func(t testing.TB) { watchertest.Quiet(t, w, 0) }))

		fake.End(t, errReset)
		assert.ErrorIs(t, catacombtest.Died(t, w), errReset)
		assert.Regexp(t, `^watcher "pods" has stopped: .*connection reset`, failureOf(t, quiet))
		assert.Regexp(t, `^no event from watcher "pods": .*connection reset`, failureOf(t, next))
		assert.Contains(t, failureOf(t, func(t testing.TB) { fake.Send(t, 1) }), "Fake.Send: the source is not running")
		assert.Contains(t, failureOf(t, func(t testing.TB) { fake.End(t, nil) }), "(1 runs started, 0 live)")

		w = watcher.New(watcher.Config[int]{Source: fake.Source})
		assert.Contains(t, failureOf(t, next), "is not registered")
		assert.Contains(t, failureOf(t, quiet), "is not registered")
	})
}
