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
	"github.com/sexton/sexton/retry"
)

var errThrottled = retry.After(time.Hour, errBoom)

// requireFloor checks that starts does not rise from 1 for an hour, however often change
// is called, and then does.
func (r *fixture) requireFloor(starts func() int, change func(minute int)) {
	r.Helper()
	for minute := range 60 {
		change(minute)
		sleep(time.Minute - time.Nanosecond)
		require.Equal(r, 1, starts(), "in minute %d", minute)
		sleep(time.Nanosecond)
	}
	sleep(2 * time.Second)
	assert.Equal(r, 2, starts())
}

func (r *fixture) startsOf(name key) func() int {
	return func() int {
		r.mu.Lock()
		defer r.mu.Unlock()
		return len(r.runs[name])
	}
}

// once is start for the first run, and does nothing in later ones.
func once(start starter) starter {
	return func(ctx context.Context, c *catacomb.Catacomb, in dependency.Inputs) (int, error) {
		f := start
		start = fails(nil)
		return f(ctx, c, in)
	}
}

func retriesThrottled(ctx context.Context) error {
	return retry.Do(ctx, "call", retry.Policy{Attempts: 9, Backoff: exact}, func(context.Context) error { return errThrottled })
}

// throttled are the ways in which a run can end with an After, some only once it is stopped.
func throttled() map[string]starter {
	return map[string]starter{
		"Start fails":          once(fails(errThrottled)),
		"permanently":          once(fails(retry.Permanent(errThrottled))),
		"with a bounce":        once(fails(retry.After(time.Hour, dependency.ErrBounce))),
		"missing":              once(fails(retry.After(time.Hour, dependency.ErrMissing))),
		"Start is interrupted": once(inStart(whenStopped(errThrottled))),
		"a task is stopped":    once(keeps(whenStopped(errThrottled))),
		"a retry in Start":     once(inStart(retriesThrottled)),
		"a retry in a task":    once(keeps(retriesThrottled)),
		"a retry in a child":   once(addsChild(keeps(retriesThrottled))),
		"a cleanup":            once(cleanupReturns(errThrottled)),
	}
}

func TestAfterOutlastsChangesOfInput(t *testing.T) {
	for name, start := range throttled() {
		t.Run(name, func(t *testing.T) {
			withEngine(t, func(r *fixture) {
				r.install(r.traced("a", nil), r.traced("b", keys("a"), start))
				r.requireFloor(r.startsOf("b"), func(int) { require.NoError(r, r.Restart(key("a"))) })
			})
		})
	}
}

func TestAfterOutlastsUninstallAndInstall(t *testing.T) {
	for name, start := range throttled() {
		t.Run(name, func(t *testing.T) {
			withEngine(t, func(r *fixture) {
				m := r.traced("a", nil, start)
				r.install(m)
				r.requireFloor(r.startsOf("a"), func(int) {
					require.NotErrorIs(r, r.Uninstall(r.ctx, key("a")), dependency.ErrNotInstalled)
					r.install(m)
				})
			})
		})
	}
}

func TestAfterOutlastsChangesToASet(t *testing.T) {
	for how, change := range map[string]func(s *set, spec []int) error{
		"Put": func(s *set, spec []int) error { return s.Put("a", spec) },
		"Delete and Put": func(s *set, spec []int) error {
			_ = s.Delete("a")
			return s.Put("a", spec)
		},
		"Delete, and later Put": func(s *set, spec []int) error {
			_ = s.Delete("a")
			synctest.Wait()
			return s.Put("a", spec)
		},
	} {
		for name, start := range throttled() {
			t.Run(how+"/"+name, func(t *testing.T) {
				withEngine(t, func(r *fixture) {
					s := r.set(setConfig{}, start)
					require.NoError(r, s.Put("a", nil))
					synctest.Wait()
					r.requireFloor(r.startsOf("a"), func(minute int) { require.NoError(r, change(s, []int{minute})) })
					got, err := s.Get(r.ctx, "a")
					require.NoError(r, err)
					assert.Equal(r, 59, got, "it starts with the latest spec")
				})
			})
		}
	}
}

func TestChangeCutsABackoffDownToItsAfter(t *testing.T) {
	withEngine(t, func(r *fixture) {
		b := r.traced("b", keys("a"), fails(retry.After(time.Minute, errBoom)))
		b.Backoff = retry.Backoff{Initial: time.Hour, Jitter: retry.NoJitter}
		r.install(r.traced("a", nil), b)
		require.NoError(r, r.Restart(key("a")))
		assert.Equal(r, time.Minute, r.delay("b"))
	})
}

func TestRestartOverridesAfter(t *testing.T) {
	for name, start := range throttled() {
		t.Run(name, func(t *testing.T) {
			withEngine(t, func(r *fixture) {
				r.install(r.traced("a", nil, start))
				require.NoError(r, r.Restart(key("a")))
				assert.Equal(r, dependency.Running, r.state("a"))
			})
		})
	}
}

func TestAHerdThatIsChangedDoesNotComeBackTogether(t *testing.T) {
	withEngine(t, func(r *fixture) {
		const herd = 100
		r.install(r.traced("a", nil))
		for i := range herd {
			m := r.traced(key(fmt.Sprint(i)), keys("a"), fails(errThrottled))
			m.Backoff = retry.Backoff{Initial: time.Second}
			r.install(m)
		}
		require.NoError(r, r.Restart(key("a")))
		minutes := make(map[time.Duration]bool)
		for i := range herd {
			delay := r.delay(key(fmt.Sprint(i)))
			assert.GreaterOrEqual(r, delay, time.Hour)
			assert.Equal(r, 1, r.status(key(fmt.Sprint(i))).Starts)
			minutes[delay.Truncate(time.Minute)] = true
		}
		assert.Greater(r, len(minutes), 6)
	})
}
