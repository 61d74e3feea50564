package catacomb_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/tomb.v2"

	"github.com/sexton/sexton/catacomb"
)

func TestWaitGivesTheFirstCauseFirstAndKeepsTheRest(t *testing.T) {
	bubble(t, func(f *fixture) {
		cleanupErr := &fs.PathError{Op: "remove", Path: "lock", Err: fs.ErrPermission}
		w := f.start(f.ctx, "root", onStop(errLater))
		require.NoError(f, w.Defer("unlock", returning(cleanupErr)))
		require.NoError(f, f.child(w, "child", idle).Go("job", returning(errBoom)))

		err := w.Wait()
		assert.EqualError(f, err, "root/child/job: boom; also root: later; also root/unlock: remove lock: permission denied")
		assert.ErrorIs(f, err, errBoom)
		assert.ErrorIs(f, err, errLater)
		assert.ErrorAs(f, err, new(*fs.PathError))
		assert.Same(f, err, w.Wait())
	})
}

func TestAChildThatDiedIsTheFirstCauseEvenIfItIsReapedLate(t *testing.T) {
	each(t, map[string]bool{"taken alive": false, "taken dead": true}, func(f *fixture, dead bool) {
		g, w := make(gate), f.root()
		child := f.override(f.ctx, &overrider{onWait: func(err error) error { <-g; return err }}, idle)
		if dead {
			child.Fail(errBoom)
			<-child.Dead()
		}
		require.NoError(f, w.Add(child))
		if !dead {
			child.Fail(errBoom)
		}
		require.NoError(f, w.Keep("reader", func(context.Context) error {
			<-child.Dead()
			return nil
		}))
		<-w.Dying()
		close(g)
		assert.EqualError(f, w.Wait(), "overrider: boom; also root/reader: ended while still wanted")
	})
}

func TestAChildsFailureThatWorkPassesOnIsToldOnce(t *testing.T) {
	bubble(t, func(f *fixture) {
		for range 100 {
			child := f.start(f.ctx, "child", returning(errBoom))
			w := f.start(f.ctx, "root", func(context.Context) error { return child.Wait() }, child)
			require.EqualError(f, w.Wait(), "child: boom")
		}
	})
}

func TestErrorsPastThirtyTwoOfEachSortAreCounted(t *testing.T) {
	bubble(t, func(f *fixture) {
		g := make(gate)
		w := f.start(f.ctx, "root", g.block)
		var causes, cleanups []error
		for i := range 40 {
			causes, cleanups = append(causes, fmt.Errorf("cause %d", i)), append(cleanups, fmt.Errorf("cleanup %d", i))
			w.Fail(causes[i])
			require.NoError(f, w.Defer("cleanup", returning(cleanups[i])))
		}
		close(g)
		err := w.Wait()
		for i := range 40 {
			assert.Equal(f, i <= 32, errors.Is(err, causes[i]), causes[i])
			assert.Equal(f, i >= 8, errors.Is(err, cleanups[i]), cleanups[i])
		}
		assert.Regexp(f, "^root: cause 0; .*; and 15 more$", err)
	})
}

var requestsToStop = map[string]error{
	"Canceled":      context.Canceled,
	"ErrDying":      catacomb.ErrDying,
	"tomb.ErrDying": tomb.ErrDying,
	"wrapped":       fmt.Errorf("listing: %w", context.Canceled),
	"joined":        errors.Join(context.Canceled, fmt.Errorf("adding: %w", catacomb.ErrDying)),
}

func TestARequestToStopIsCleanOnceDying(t *testing.T) {
	each(t, requestsToStop, func(f *fixture, err error) {
		alien := newForeign()
		alien.onKill = err
		w := f.start(f.ctx, "root", onStop(err), alien)
		require.NoError(f, errors.Join(w.Go("job", onStop(err)), w.Keep("service", onStop(err))))
		w.Kill()
		w.Fail(err)
		assert.NoError(f, w.Wait())
		assert.Empty(f, f.log.Entries())
	})
}

func TestARequestToStopIsAFailureWhileAlive(t *testing.T) {
	each(t, requestsToStop, func(f *fixture, err error) {
		assert.ErrorIs(f, f.start(f.ctx, "root", returning(err)).Wait(), err)

		w := f.root()
		w.Fail(err)
		assert.ErrorIs(f, w.Wait(), err)

		alien := newForeign()
		alien.end(err)
		assert.ErrorIs(f, f.root(alien).Wait(), err)
	})
}

func TestARequestToStopIsAFailureFromAHookOrCleanup(t *testing.T) {
	each(t, requestsToStop, func(f *fixture, err error) {
		w := f.root()
		require.NoError(f, errors.Join(w.OnDying("hook", returning(err)), w.Defer("cleanup", returning(err))))
		assert.EqualError(f, stop(w), fmt.Sprintf("root/hook: %v; also root/cleanup: %[1]v", err))
	})
}

func TestAChildsFailureIsNeverJudgedAgainAsClean(t *testing.T) {
	each(t, requestsToStop, func(f *fixture, err error) {
		g := make(gate)
		child := f.start(f.ctx, "child", g.block)
		child.Fail(err)
		hidden := funcs{child.Kill, func() error { return fmt.Errorf("wrapper: %w", child.Wait()) }}
		owners := []*worker{f.root(child), f.root(hidden)}
		for _, w := range owners {
			w.Kill()
		}
		close(g)
		for _, w := range owners {
			assert.ErrorIs(f, w.Wait(), err)
		}
		assert.ErrorIs(f, catacomb.Stop(f.ctx, child), err)
	})
}

type uncomparableError []string

func (uncomparableError) Error() string { return "uncomparable" }

func TestWhatIsNeverACleanEnd(t *testing.T) {
	each(t, map[string]error{
		"joined":       errors.Join(context.Canceled, errBoom),
		"two verbs":    fmt.Errorf("%w while %w", errBoom, catacomb.ErrDying),
		"deep":         fmt.Errorf("a: %w", errors.Join(tomb.ErrDying, fmt.Errorf("b: %w", errBoom))),
		"panic":        fmt.Errorf("a: %w", &catacomb.PanicError{Value: context.Canceled}),
		"stuck":        fmt.Errorf("a: %w", &catacomb.StuckError{Cause: context.Canceled}),
		"deadline":     context.DeadlineExceeded,
		"tomb's own":   tomb.ErrStillAlive,
		"nil pointer":  (*fs.PathError)(nil),
		"uncomparable": uncomparableError{},
	}, func(f *fixture, err error) {
		assert.EqualError(f, stop(f.start(f.ctx, "root", onStop(err))), fmt.Sprint("root: ", err))
	})
}

// An errgroup cancels with the error of whoever failed, which may be this worker.
func TestTheCauseOfACancellationIsCleanOnlyIfItIsACancellation(t *testing.T) {
	bubble(t, func(f *fixture) {
		for cause, want := range map[error]error{errBoom: errBoom, fmt.Errorf("signal: %w", context.Canceled): nil} {
			ctx, cancel := context.WithCancelCause(f.ctx)
			w := f.start(ctx, "root", onStop(fmt.Errorf("get: %w", cause)))
			cancel(cause)
			assert.ErrorIs(f, w.Wait(), want)
		}
	})
}

func TestAFailureAfterDeathIsLogged(t *testing.T) {
	bubble(t, func(f *fixture) {
		w := f.root()
		require.NoError(f, stop(w))
		w.Fail(errBoom)
		synctest.Wait()
		assert.NoError(f, w.Wait())
		assert.Len(f, f.log.Find("error=boom worker=root"), 1)
	})
}
