package watcher_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb/catacombtest"
	"github.com/sexton/sexton/retry"
	"github.com/sexton/sexton/watcher"
	"github.com/sexton/sexton/watcher/watchertest"
)

var errOdd = errors.New("odd")

// evens returns an apply function that yields even numbers, and fails on odd ones.
func evens() (func(context.Context, int) error, chan int) {
	applied := make(chan int, 10)
	return func(_ context.Context, n int) error {
		if n%2 == 1 {
			return errOdd
		}
		applied <- n
		return nil
	}, applied
}

func TestFollowAppliesTheFirstEventBeforeReturningAndTheRestUnderItsOwner(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, c := catacombtest.Owner(t)
		var v watcher.Value[int]
		v.Set(2)
		apply, applied := evens()
		ctx, cancel := context.WithCancel(ctx)
		require.NoError(t, watcher.Follow(ctx, c, v.Watch("size"), apply))
		require.Len(t, applied, 1)
		cancel()

		v.Set(4)
		assert.Equal(t, []int{2, 4}, []int{<-applied, <-applied})
		v.Set(5)
		assert.EqualError(t, catacombtest.Died(t, c), t.Name()+"/follow size: odd")
	})
}

func TestFollowThatFailsLeavesNothingRunning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, c := catacombtest.Owner(t)
		var silent watcher.Hub[int]
		var odd watcher.Value[int]
		odd.Set(1)
		apply, _ := evens()
		brief, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		assert.ErrorIs(t, watcher.Follow(brief, c, silent.Subscribe("silent", 1), apply), context.DeadlineExceeded)
		assert.ErrorIs(t, watcher.Follow(ctx, c, odd.Watch("odd"), apply), errOdd)
		assert.ErrorContains(t, watcher.Follow(ctx, c, odd.Watch("odd"), nil), "apply function is nil")
		assert.ErrorContains(t, watcher.Follow(ctx, nil, odd.Watch("odd"), apply), "catacomb is nil")
		assert.ErrorContains(t, watcher.Follow(ctx, c, nil, apply), "worker is nil")
		synctest.Wait()
		assert.Equal(t, t.Name()+" [running]", c.Report().String())
	})
}

func TestAFollowedWatchersFailureFailsItsOwnerOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, c := catacombtest.Owner(t)
		apply, _ := evens()
		w := watcher.New(watcher.Config[int]{Name: "w", Source: func(_ context.Context, out *watcher.Sink[int]) error {
			err := out.Send(2)
			time.Sleep(time.Second)
			return errors.Join(err, errOdd)
		}})
		require.NoError(t, watcher.Follow(ctx, c, w, apply))
		assert.EqualError(t, catacombtest.Died(t, c), t.Name()+"/w: odd")
	})
}

func TestAFollowedWatcherThatIsKilledHasEndedWhileStillWanted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, c := catacombtest.Owner(t)
		var v watcher.Value[int]
		v.Set(2)
		apply, _ := evens()
		w := v.Watch("size")
		require.NoError(t, watcher.Follow(ctx, c, w, apply))
		w.Kill()
		assert.EqualError(t, catacombtest.Died(t, c), t.Name()+"/follow size: ended while still wanted")
	})
}

func TestPollOnReadsOnItsTurnsAndWhenWokenAndTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wake, began := make(chan struct{}, 1), time.Now()
		s := retry.Schedule{Every: time.Minute, Timeout: 5 * time.Second, Jitter: retry.NoJitter, Wake: wake}
		w := watcher.New(watcher.Config[time.Duration]{Source: watcher.PollOn(s, func(ctx context.Context) (time.Duration, error) {
			if time.Since(began) > time.Minute {
				<-ctx.Done()
			}
			return time.Since(began), ctx.Err()
		}, nil)})
		catacombtest.Own(t, w)
		assert.Zero(t, watchertest.Next(t, w))
		time.Sleep(time.Second)
		wake <- struct{}{}
		assert.Equal(t, time.Second, watchertest.Next(t, w))
		assert.Equal(t, time.Minute, watchertest.Next(t, w))
		assert.ErrorIs(t, catacombtest.Died(t, w), context.DeadlineExceeded)
		assert.Equal(t, 2*time.Minute+5*time.Second, time.Since(began))
	})
}

func TestPollOnWithABadScheduleFailsForGood(t *testing.T) {
	read := func(context.Context) (int, error) { return 1, nil }
	w := watcher.New(watcher.Config[int]{Reconnect: &retry.Backoff{}, Source: watcher.PollOn(retry.Schedule{}, read, nil)})
	catacombtest.Own(t, w)
	assert.ErrorContains(t, catacombtest.Died(t, w), "Schedule.Every is 0")
}
