package watcher_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/pause"
	"github.com/sexton/sexton/retry"
	"github.com/sexton/sexton/watcher"
	"github.com/sexton/sexton/watcher/watchertest"
)

// delays returns the seconds between runs that each do what one of runs does.
func delays(o *owner, cfg config, runs ...watcher.Source[int]) (seconds []float64) {
	var ended time.Time
	done := make(chan struct{})
	cfg.Source = func(ctx context.Context, out *sink) error {
		if !ended.IsZero() {
			seconds = append(seconds, time.Since(ended).Seconds())
		}
		if len(seconds) == len(runs) {
			close(done)
			return idle(ctx, out)
		}
		defer func() { ended = time.Now() }()
		return runs[len(seconds)](ctx, out)
	}
	w := o.watch(cfg)
	<-done
	w.Kill()
	return seconds
}

func TestReconnectDelaysGrowUntilARunLasts(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		lasts := func(context.Context, *sink) error {
			time.Sleep(time.Minute)
			return errReset
		}
		assert.Equal(t, []float64{1, 2, 4, 1, 2},
			delays(o, config{Reconnect: doubling, Merge: sum}, sends(errReset), sends(nil), sends(errReset, 1), lasts, sends(nil)))
	})
}

func TestTimeSpentSilentDoesNotMakeARunSteady(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		assert.Equal(t, []float64{1, 2, 4}, delays(o, config{Reconnect: doubling, MaxSilence: time.Hour}, idle, idle, idle))
	})
}

func TestAfterIsTheMinimumReconnectDelay(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		assert.Equal(t, []float64{600, 2},
			delays(o, config{Reconnect: doubling}, sends(retry.After(10*time.Minute, errReset)), sends(retry.After(1, errReset))))
	})
}

func TestPermanentStopsTheWatcherAndIsConsumed(t *testing.T) {
	for _, reconnect := range []*retry.Backoff{nil, doubling} {
		bubble(t, func(t *testing.T, o *owner) {
			o.watch(config{Source: sends(retry.Permanent(errReset)), Reconnect: reconnect})
			assert.EqualError(t, o.Wait(), "owner/pods: connection reset")
			assert.False(t, retry.IsPermanent(o.Wait()))
		})
	}
}

func TestAPanicIsReconnectedButIsNeverACleanEnd(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		runs := 0
		o.watch(config{Reconnect: doubling, Source: func(ctx context.Context, _ *sink) error {
			if runs++; runs == 3 {
				<-ctx.Done()
			}
			panic(retry.Permanent(errReset))
		}})
		advance(time.Hour)
		assert.ErrorAs(t, o.stop(), new(*catacomb.PanicError))
		assert.Equal(t, 3, runs)
	})
}

func TestAKillDuringAnOutageIsClean(t *testing.T) {
	for _, after := range []time.Duration{1500 * time.Millisecond, 2500 * time.Millisecond} { // in a delay, in a run
		bubble(t, func(t *testing.T, o *owner) {
			o.watch(config{Reconnect: doubling, Source: func(context.Context, *sink) error {
				time.Sleep(time.Second)
				return errReset
			}})
			advance(after)
			assert.NoError(t, o.stop())
		})
	}
}

func TestReconnectDoesNotHideAFailureToStop(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		o.watch(config{Reconnect: doubling, Source: func(ctx context.Context, _ *sink) error {
			<-ctx.Done()
			return errClose
		}})
		advance(0)
		assert.ErrorIs(t, o.stop(), errClose)
	})
}

func TestAFailureToStopIsNotTakenForAnOutageThatIsOver(t *testing.T) {
	for name, recovers := range map[string]func(*sink){
		"an event":    func(out *sink) { _ = out.Send(1) },
		"a heartbeat": (*sink).Heartbeat,
		"a long run":  func(*sink) { time.Sleep(time.Minute) },
	} {
		bubble(t, func(t *testing.T, o *owner) {
			runs, recovered := 0, make(chan struct{})
			o.watch(config{Reconnect: doubling, Merge: sum, Source: func(ctx context.Context, out *sink) error {
				if runs++; runs > 1 {
					recovers(out)
					close(recovered)
					<-ctx.Done()
				}
				return errClose
			}})
			<-recovered
			assert.ErrorIs(t, o.stop(), errClose, name)
		})
	}
}

func TestAMergeThatPanicsLeavesThePendingEvent(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		w := o.watch(config{Source: sends(nil, 7, 0), Merge: func(pending, next int) int { return pending + 49/next }})
		assert.ErrorAs(t, o.Wait(), new(*catacomb.PanicError))
		events, _ := drain(w)
		assert.Equal(t, []int{7}, events)
	})
}

func TestAnOldRunsSinkIsDead(t *testing.T) {
	for _, merge := range []func(int, int) int{nil, sum} {
		bubble(t, func(t *testing.T, o *owner) {
			source, sinks, end := manualSource()
			w := o.watch(config{Source: source, Merge: merge, Reconnect: doubling, MaxSilence: time.Minute})
			old := <-sinks
			end <- errReset
			<-sinks
			assert.ErrorIs(t, old.Send(1), context.Canceled)
			watchertest.Quiet(t, w, 50*time.Second)
			old.Heartbeat()
			advance(20 * time.Second)
			assert.Len(t, sinks, 1, "its heartbeat does not count for the new run")
		})
	}
}

func TestASendLeftWaitingEndsWithItsRun(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		source, sinks, end := manualSource()
		w := o.watch(config{Source: source, Reconnect: doubling})
		sent := make(chan error)
		go func() { sent <- (<-sinks).Send(1) }()
		advance(0)
		end <- errReset
		assert.Error(t, <-sent)
		watchertest.Quiet(t, w, time.Minute)
	})
}

func TestADeletionDuringAnOutageIsSeen(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		var fake watchertest.Fake[delta]
		w := watcher.New(watcher.Config[delta]{Source: fake.Source, Merge: watcher.MergeDelta[int, int], Reconnect: doubling})
		require.NoError(t, o.Add(w))
		fake.Send(t, delta{Reset: true, Set: map[int]int{1: 1, 2: 1}})
		state := watchertest.Next(t, w).Set
		fake.Send(t, delta{Set: map[int]int{3: 1}})
		fake.End(t, errReset)
		fake.Send(t, delta{Reset: true, Set: map[int]int{2: 1}})
		apply(state, watchertest.Next(t, w))
		assert.Equal(t, map[int]int{2: 1}, state)
	})
}

func TestTheReportShowsTheLastErrorAndTheAgeOfTheLastEvent(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		var fake watchertest.Fake[int]
		w := o.watch(config{Source: fake.Source, Merge: sum, Reconnect: doubling})
		fake.Send(t, 1)
		watchertest.Next(t, w)
		advance(30 * time.Second)
		assert.Equal(t, "pods [running] lastEventAge=30s", o.Report().Children[0].String())

		fake.End(t, errReset)
		advance(0)
		r := o.Report().Children[0]
		assert.Equal(t, "waiting to reconnect", r.Status)
		assert.Equal(t, "connection reset", r.Error)
		assert.Equal(t, map[string]any{
			"lastEventAge": "30s", "starts": 1, "failures": 1, "failingSince": time.Now(), "nextStart": time.Now().Add(time.Second),
		}, r.Details)

		fake.Send(t, 2)
		watchertest.Next(t, w)
		advance(2 * time.Minute)
		assert.Equal(t, "pods [running] lastError=connection reset lastEventAge=2m0s starts=2", o.Report().Children[0].String())
	})
}

func TestASourceThatFailsAllDayLogsAFewDozenLines(t *testing.T) {
	for name, tc := range map[string]struct {
		lasts time.Duration
		kinds int
	}{
		"one error":      {0, 1},
		"two in turn":    {0, 2},
		"with ids":       {0, 1 << 30},
		"after each run": {2 * time.Minute, 1},
	} {
		bubble(t, func(t *testing.T, o *owner) {
			runs := 0
			o.watch(config{Reconnect: doubling, Source: func(ctx context.Context, _ *sink) error {
				select {
				case <-pause.After(tc.lasts):
					runs++
					return fmt.Errorf("request %d failed", runs%tc.kinds)
				case <-ctx.Done():
					return nil
				}
			}})
			advance(24 * time.Hour)
			require.NoError(t, o.stop())
			assert.Greater(t, runs, 700, name)
			assert.InDelta(t, 36, len(o.log.Entries()), 12, name)
			assert.Equal(t, o.log.Entries(), o.log.Find("worker=owner/pods"), name)
		})
	}
}

func TestARunLastsUntilAMergeThatItLeftBehindHasReturned(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		source, sinks, end := manualSource()
		w := o.watch(config{Source: source, Reconnect: doubling, Merge: func(_, next int) int {
			time.Sleep(time.Minute)
			return next
		}})
		old := <-sinks
		go func() { assert.NoError(t, old.Send(7)) }()
		advance(0)
		end <- errReset
		advance(30 * time.Second)
		assert.Empty(t, sinks, "the next run has begun")
		assert.Equal(t, 7, watchertest.Next(t, w))
	})
}

func TestAnOutageAfterHoursOfHealthIsLoggedAtOnce(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		source, _, end := manualSource()
		o.watch(config{Source: source, Reconnect: doubling})
		for _, lived := range []time.Duration{0, 2 * time.Hour, time.Minute} {
			advance(lived)
			end <- errReset
		}
		advance(0)
		assert.Len(t, o.log.Entries(), 3)
	})
}

func TestNewCopiesItsBackoff(t *testing.T) {
	bubble(t, func(t *testing.T, o *owner) {
		b := *doubling
		w := watcher.New(config{Source: idle, Reconnect: &b})
		b.Initial = -1
		assert.NoError(t, o.Add(w))
	})
}
