//go:build !lockorder_off

package lockorder_test

import (
	"context"
	"log/slog"
	"runtime/metrics"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/lockcheck"
	"github.com/sexton/sexton/internal/lockcheck/goruntime"
	"github.com/sexton/sexton/internal/lockcheck/hook"
	"github.com/sexton/sexton/lockorder"
	"github.com/sexton/sexton/lockorder/lockordertest"
)

// asWorker runs f as the Work of a catacomb, and returns its error.
func asWorker(ctx context.Context, name string, f func()) error {
	var c catacomb.Catacomb
	if err := catacomb.Invoke(ctx, catacomb.Plan{Name: name, Site: &c, Work: func(context.Context) error { f(); return nil }}); err != nil {
		return err
	}
	return c.Wait()
}

func TestReportNamesWorkersAndGivesTheRealTime(t *testing.T) {
	got := lockordertest.Record(t)
	var a, b lockorder.Mutex
	var writer catacomb.Catacomb
	began := time.Now()
	synctest.Test(t, func(t *testing.T) {
		require.NoError(t, asWorker(quiet(t), "reader", func() { nest(&a, &b) }))
		require.NoError(t, catacomb.Invoke(quiet(t), catacomb.Plan{Name: "writer", Site: &writer, Work: func(context.Context) error {
			return writer.Go("flush", func(context.Context) error { nest(&b, &a); return nil })
		}}))
		synctest.Wait()
		require.NoError(t, catacomb.Stop(t.Context(), &writer))
	})
	v := only(t, got(), lockorder.Inversion)
	assert.Equal(t, []string{"writer/flush", "reader"}, v.Workers)
	assert.Regexp(t, `(?s)Goroutine \d+ \(writer/flush\) holds.*Earlier, goroutine \d+ \(reader\) held`, v.Error())
	assert.WithinRange(t, v.Time, began.Add(-time.Second), time.Now().Add(time.Second))
	assert.Contains(t, v.Error(), "\nFound at "+v.Time.UTC().Format("2006-01-02T15:04:05"))
}

func TestKindsAreTheCheckers(t *testing.T) {
	for kind := range lockorder.Stuck + 2 {
		assert.Equal(t, kind.String(), lockcheck.Kind(kind).String())
	}
}

func TestPanicsLogNamesTheLocksLeftHeld(t *testing.T) {
	lockordertest.Record(t)
	log := &lockedLog{entries: make(chan string, 10)}
	ctx := catacomb.WithLogger(t.Context(), slog.New(slog.NewTextHandler(log, nil)))
	var left lockorder.RWMutexOf[apple]
	var deferred lockorder.MutexOf[banana]
	var at string
	require.Error(t, asWorker(ctx, "w", func() {
		at = nextLine()
		left.RLock()
		under(&deferred, func() { panic("bug") })
	}))
	assert.Contains(t, <-log.entries, `locksHeld="[lockorder_test.apple for reading, taken at `+strings.TrimSpace(at)+`]"`)

	require.Error(t, asWorker(ctx, "tidy", func() { under(&deferred, func() { panic("bug") }) }))
	assert.NotContains(t, <-log.entries, "locksHeld")
}

func TestWaitIsHungOnlyIfItsHolderHasExitedOrIsTheWaiter(t *testing.T) {
	for name, test := range map[string]struct {
		hold, wait func(m *lockorder.RWMutexOf[apple])
		want       string
	}{
		"exited writer": {hold: func(m *lockorder.RWMutexOf[apple]) { elsewhere(m.Lock) }, want: "whose holder has exited"},
		"exited reader": {hold: func(m *lockorder.RWMutexOf[apple]) { elsewhere(m.RLock) }, want: "whose holder has exited"},
		"itself":        {wait: (*lockorder.RWMutexOf[apple]).Lock, want: "which it holds itself"},
		"slow holder":   {hold: (*lockorder.RWMutexOf[apple]).Lock},
		"disowned":      {hold: func(m *lockorder.RWMutexOf[apple]) { elsewhere(func() { m.Lock(); m.Disown() }) }},
	} {
		t.Run(name, func(t *testing.T) {
			got := lockordertest.Record(t)
			defer lockorder.SetLongWait(time.Millisecond)()
			var m lockorder.RWMutexOf[apple]
			if test.hold != nil {
				test.hold(&m)
				// The records of exited goroutines are reused.
				var wg sync.WaitGroup
				for range 20 {
					wg.Go(func() { nest(new(lockorder.Mutex)) })
				}
				wg.Wait()
			}
			assert.Empty(t, hook.Locks.HungWaits())
			waiter := start(func() {
				_ = asWorker(quiet(t), "store", func() {
					if test.wait != nil {
						test.wait(&m)
					}
					nest(&m)
				})
			})
			until(func() bool { return len(ofKind(got(), lockorder.LongWait)) > 0 })
			if test.want == "" {
				assert.Empty(t, hook.Locks.HungWaits())
			} else {
				hung := hook.Locks.HungWaits()
				require.Len(t, hung, 1)
				assert.Equal(t, "store", hung[0].Worker)
				assert.Equal(t, "store waits for lockorder_test.apple, "+test.want, hung[0].Text)
				assert.WithinDuration(t, time.Now(), time.Unix(0, hung[0].Since), time.Minute)
			}
			if name == "exited reader" {
				m.RUnlock()
			} else {
				m.Unlock()
			}
			waiter.wait()
			assert.Empty(t, hook.Locks.HungWaits())
		})
	}
}

func TestProbesOfOneSlowHolderShareADump(t *testing.T) {
	got := lockordertest.Record(t)
	defer lockorder.SetLongWait(time.Millisecond)()
	var m lockorder.Mutex
	m.Lock()
	defer start(func() { nest(&m) }).wait()
	defer m.Unlock()
	until(func() bool { return len(got()) > 0 })
	const probes = 100
	before := worldStops()
	for range probes {
		assert.Empty(t, hook.Locks.HungWaits())
	}
	assert.Less(t, worldStops()-before, uint64(probes/4))
}

// worldStops counts the pauses that were not the collector's. Each dump is one.
func worldStops() (n uint64) {
	sample := []metrics.Sample{{Name: "/sched/pauses/total/other:seconds"}}
	metrics.Read(sample)
	for _, count := range sample[0].Value.Float64Histogram().Counts {
		n += count
	}
	return n
}

func TestDeadlockStandsUntilItIsBroken(t *testing.T) {
	got := lockordertest.Record(t)
	var a, b lockorder.Mutex
	a.Lock()
	turn := make(chan struct{})
	first := start(func() {
		b.Lock()
		close(turn)
		nest(&a)
	})
	<-turn
	first.blocked(inLock)
	self := &task{id: goruntime.ID()}
	var v lockorder.Violation
	rescuer := start(func() {
		self.blocked(inLock)
		v = ofKind(got(), lockorder.Deadlock)[0]
		assert.True(t, hook.Locks.DeadlockStands(&v))
		b.Unlock()
	})
	nest(&b)
	a.Unlock()
	require.Nil(t, rescuer.wait())
	first.wait()
	assert.False(t, hook.Locks.DeadlockStands(&v))

	panicOn(t, lockorder.Deadlock)
	ring(new(lockorder.Mutex), new(lockorder.Mutex))
	for _, v := range got() {
		assert.False(t, hook.Locks.DeadlockStands(&v), v.Kind)
	}
}
