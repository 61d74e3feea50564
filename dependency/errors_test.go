package dependency_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/dependency"
)

// A blockingError's text cannot be had until the channel is closed.
type blockingError chan struct{}

func (e blockingError) Error() string {
	<-e
	return "at last"
}

// A brokenError's methods panic, since it is only ever a nil pointer.
type brokenError struct{ inner error }

func (e *brokenError) Error() string { return e.inner.Error() }
func (e *brokenError) Unwrap() error { return e.inner }

func TestErrorMethodThatBlocksHoldsUpOnlyItsOwnRun(t *testing.T) {
	withEngine(t, func(r *fixture) {
		blocked := make(blockingError)
		defer close(blocked)
		r.install(r.traced("bad", nil, fails(blocked)), r.traced("a", nil))
		sleep(time.Minute)
		began := time.Now()
		require.NoError(r, r.Restart(key("a")))
		require.NoError(r, r.Ready(r.ctx, key("a")))
		assert.ErrorContains(r, r.Ready(r.within(0)), "bad is stopping")
		assert.Len(r, r.Report().Children, 2)
		assert.Less(r, time.Since(began), time.Second)
	})
}

func TestFatalDoesNotWaitForItsText(t *testing.T) {
	for _, byFilter := range []bool{false, true} {
		withEngine(t, func(r *fixture) {
			blocked := make(blockingError)
			m := r.traced("bad", nil, fails(dependency.Fatal(blocked)))
			if byFilter {
				m = r.traced("bad", nil, fails(errBoom))
				m.Filter = func(error) error { return dependency.Fatal(blocked) }
			}
			r.install(m)
			err := r.Install()
			close(blocked)
			assert.EqualError(r, err, "e: catacomb is dying, after a fatal error: e/bad: at last")
		})
	}
}

func TestTypedNilErrorIsAnOrdinaryFailure(t *testing.T) {
	var broken *brokenError
	withEngine(t, func(r *fixture) {
		filtered := r.traced("filtered", nil, fails(errBoom))
		filtered.Filter = func(error) error { return broken }
		r.install(r.traced("a", nil, fails(broken)), filtered, r.traced("interrupted", nil, inStart(whenStopped(broken))))
		require.NoError(r, r.Restart(key("interrupted")))
		assert.Equal(r, time.Second, r.delay("a"))
		assert.Equal(r, time.Second, r.delay("filtered"))

		err := r.Ready(r.within(0))
		assert.NotErrorIs(r, err, errCorrupt)
		assert.NotErrorAs(r, err, new(*catacomb.StuckError))
		assert.Empty(r, r.log.Find("panicked"))
	})
}

// A reentrantKey's name comes from a call that takes its set's lock.
type reentrantKey struct{ status *func() int }

func (k reentrantKey) String() string { return fmt.Sprint("key ", (*k.status)()) }

func TestKeysStringRunsOutsideTheLock(t *testing.T) {
	withEngine(t, func(r *fixture) {
		s := loggedSet(r, dependency.SetConfig[reentrantKey, int, int]{Start: startsAtOnce[reentrantKey, int]})
		key := reentrantKey{new(func() int { return len(s.Status()) })}
		require.NoError(r, s.Put(key, 0))
		_, err := s.Get(r.ctx, key)
		require.NoError(r, err)
		require.NoError(r, s.Delete(key))
		synctest.Wait()
		assert.ErrorIs(r, s.Restart(key), dependency.ErrNotInstalled)
	})
}

func TestLinesThatRecurWithEachRestartAreBounded(t *testing.T) {
	withEngine(t, func(r *fixture) {
		r.install(r.traced("gate", nil, inStart(whenStopped(context.Canceled))), r.traced("b", keys("a")))
		for range 300 {
			sleep(11 * time.Second)
			require.NoError(r, r.Restart(key("gate")))
			r.install(r.traced("a", nil, fails(errBoom)))
			require.NoError(r, r.Uninstall(r.ctx, key("a")))
		}
		for _, line := range []string{"still starting", "start was interrupted", "input is not installed", "will be restarted"} {
			assert.NotEmpty(r, r.log.Find(line), line)
			assert.Less(r, len(r.log.Find(line)), 20, line)
		}
	})
}
