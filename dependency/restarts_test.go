package dependency_test

import (
	"context"
	"errors"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/dependency"
)

// endsAfter is a Start whose run returns err after d.
func endsAfter(d time.Duration, err error) starter {
	return keeps(func(ctx context.Context) error {
		select {
		case <-time.After(d):
			return err
		case <-ctx.Done():
			return nil
		}
	})
}

func TestCrashLoopIsShownWithItsCauseHoweverLongEachRunLasts(t *testing.T) {
	for _, lasts := range []time.Duration{12 * time.Second, 90 * time.Second, 6 * time.Hour} {
		withEngine(t, func(r *fixture) {
			first := time.Now().Add(lasts)
			r.install(r.traced("a", nil, endsAfter(lasts, errBoom)), r.traced("b", keys("a")))
			sleep(4 * lasts)
			for range 40 {
				sleep(lasts / 3)
				details := r.details("a")
				require.Equal(r, "e/a/task: boom", details["restartCause"], "runs of %v", lasts)
				assert.GreaterOrEqual(r, details["restarts"], 3)
				assert.Equal(r, first, details["restartingSince"])
				assert.NotContains(r, r.details("b"), "restarts", "it only follows its input")
			}
			assert.Empty(r, r.log.Find("keeps restarting"), "the failures are logged already")
		})
	}
}

func TestRestartsAreNotShownOnceTheyAreOver(t *testing.T) {
	for name, last := range map[string]starter{
		"it recovers":          fails(nil),
		"it becomes a standby": inStart(whenStopped(nil)),
		"it rests":             fails(dependency.ErrMissing),
	} {
		t.Run(name, func(t *testing.T) {
			withEngine(t, func(r *fixture) {
				r.install(r.traced("a", nil, fails(errBoom, errBoom, errBoom, nil), last))
				sleep(5 * time.Second)
				assert.Equal(r, 3, r.details("a")["restarts"])
				sleep(2*time.Second + time.Minute)
				assert.NotContains(r, r.details("a"), "restarts")
			})
		})
	}
}

func TestOccasionalReloadsRaiseNoAlarm(t *testing.T) {
	withEngine(t, func(r *fixture) {
		r.install(r.traced("settings", nil, endsAfter(10*time.Minute, dependency.ErrBounce)), r.traced("b", keys("settings")))
		for range 100 {
			sleep(7 * time.Minute)
			assert.NotContains(r, r.details("settings"), "restarts")
			assert.NotContains(r, r.details("b"), "restarts")
		}
		assert.Empty(r, r.log.Entries())
	})
}

func TestRestartsWithNoFailureAreShownAndLoggedWithTheirCause(t *testing.T) {
	for cause, change := range map[string]func(r *fixture, s *set, i int) error{
		"its spec changed":   func(_ *fixture, s *set, i int) error { return s.Put("a", []int{i}) },
		"Restart was called": func(_ *fixture, s *set, _ int) error { return s.Restart("a") },
		"it was removed and added again": func(_ *fixture, s *set, _ int) error {
			return errors.Join(s.Delete("a"), s.Put("a", nil))
		},
		"e/owner/set/a: restart requested": func(r *fixture, _ *set, _ int) error {
			r.run("a").Fail(dependency.ErrBounce)
			return nil
		},
	} {
		t.Run(cause, func(t *testing.T) {
			withEngine(t, func(r *fixture) {
				start := r.traced("a", nil, slowToStop(time.Second)).Start
				s := loggedSet(r, setConfig{Start: func(ctx context.Context, c *catacomb.Catacomb, _ string, _ []int) (int, error) {
					return start(ctx, c, dependency.Inputs{})
				}})
				require.NoError(r, s.Put("a", nil))
				for i := range 100 {
					sleep(30 * time.Second)
					require.NoError(r, change(r, s, i))
				}
				sleep(30 * time.Second)
				details := childOf(r, s.Report(), "a").Details
				assert.Equal(r, cause, details["restartCause"])
				assert.Equal(r, 100, details["restarts"])
				lines := r.log.Find("keeps restarting")
				require.NotEmpty(r, lines)
				assert.Less(r, len(lines), 8)
				assert.Equal(r, cause, lines[0].Attrs["reason"])
			})
		})
	}
}

func TestMemberThatIsNeverLeftToStartIsShown(t *testing.T) {
	withEngine(t, func(r *fixture) {
		s := r.set(setConfig{}, inStart(whenStopped(context.Canceled)))
		for i := range 10 {
			require.NoError(r, s.Put("a", []int{i}))
			sleep(5 * time.Second)
		}
		assert.Equal(r, "its spec changed", childOf(r, s.Report(), "a").Details["restartCause"])
	})
}

func TestDependentNamesAnInputThatComesAndGoes(t *testing.T) {
	withEngine(t, func(r *fixture) {
		b := r.traced("b", nil)
		b.Optional = keys("a")
		r.install(b)
		for range 5 {
			r.install(r.traced("a", nil))
			sleep(5 * time.Second)
			require.NoError(r, r.Uninstall(r.ctx, key("a")))
		}
		assert.Equal(r, `its input "a" started or stopped`, r.details("b")["restartCause"])
	})
}

func TestSpecThatIsUnequalToItselfIsNamed(t *testing.T) {
	type spec struct {
		password string
		weight   float64
	}
	withEngine(t, func(r *fixture) {
		s := loggedSet(r, dependency.SetConfig[string, spec, int]{Start: startsAtOnce[string, spec]})
		for i := range 200 {
			require.NoError(r, s.Sync(map[string]spec{"bad": {"secret", math.NaN()}, "good": {weight: float64(i)}}))
			sleep(10 * time.Minute)
		}
		lines := r.log.Find("spec is not equal to itself, so")
		require.NotEmpty(r, lines)
		assert.Less(r, len(lines), 50)
		assert.Equal(r, "e/owner/set/bad", lines[0].Attrs["worker"])
		assert.Equal(r, "dependency_test.spec", lines[0].Attrs["type"])
		assert.Empty(r, r.log.Find("secret"))
		assert.Empty(r, r.log.Find("good"))
		assert.Equal(r, "its spec is not equal to itself", childOf(r, s.Report(), "bad").Details["restartCause"])
	})
}

func TestReportSaysSinceWhenItHasBeenFailing(t *testing.T) {
	withEngine(t, func(r *fixture) {
		r.install(r.traced("a", nil, fails(errBoom, nil, errBoom)))
		sleep(time.Hour)
		began := time.Now()
		r.run("a").Fail(errBoom)
		synctest.Wait()
		sleep(time.Hour)
		assert.Equal(r, began, r.details("a")["failingSince"])
	})
}
