package lifecycle_test

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/lifecycle"
	"github.com/sexton/sexton/internal/testutil"
)

// A delayedHandler calls before for each line, and then records it.
type delayedHandler struct {
	slog.Handler
	before func()
}

func (h delayedHandler) Handle(ctx context.Context, r slog.Record) error {
	h.before()
	return h.Handler.Handle(ctx, r)
}

func (h delayedHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return delayedHandler{h.Handler.WithAttrs(attrs), h.before}
}

func delayedLog(t *testing.T, before func()) (context.Context, *testutil.LogRecorder) {
	log := new(testutil.LogRecorder)
	return catacomb.WithLogger(t.Context(), slog.New(delayedHandler{log.Logger().Handler(), before})), log
}

// root starts a tree whose log calls before for each line.
func root(t *testing.T, before func()) (*catacomb.Catacomb, *lifecycle.Scope, *testutil.LogRecorder) {
	ctx, log := delayedLog(t, before)
	c, scope := start(t, ctx, lifecycle.Options{Name: "root"})
	t.Cleanup(func() { assert.NoError(t, stop(c)) })
	return c, scope, log
}

// logFrom logs one line from a new worker under ctx.
func logFrom(t *testing.T, ctx context.Context, opts lifecycle.Options, msg string, args ...any) {
	c, scope := start(t, ctx, opts)
	lifecycle.Log(scope, slog.LevelWarn, msg, args...)
	c.Kill()
}

func messages(log *testutil.LogRecorder) (texts []string) {
	for _, e := range log.Entries() {
		texts = append(texts, e.Message)
	}
	return texts
}

func TestAHealthyLogKeepsItsOrderWithTheUsersOwnLines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, scope, log := root(t, func() { time.Sleep(10 * time.Millisecond) })
		lifecycle.Log(scope, slog.LevelInfo, "1")
		log.Logger().Info("2")
		lifecycle.Log(scope, slog.LevelInfo, "3")
		assert.Equal(t, []string{"1", "2", "3"}, messages(log))
	})
}

func TestABacklogIsWrittenBeforeWaitReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, scope, log := root(t, func() { time.Sleep(40 * time.Millisecond) })
		var all sync.WaitGroup
		for range 40 {
			all.Go(func() { lifecycle.Log(scope, slog.LevelInfo, "line") })
		}
		all.Wait()
		require.NoError(t, stop(c))
		assert.Len(t, log.Entries(), 40)
	})
}

func TestAHealthyLogDropsNothingOfABurst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, scope, log := root(t, func() { time.Sleep(time.Microsecond) })
		var all sync.WaitGroup
		for i := range 4200 {
			name := strconv.Itoa(i)
			all.Go(func() { logFrom(t, scope, lifecycle.Options{Name: name}, name) })
		}
		all.Wait()
		require.NoError(t, stop(c))
		assert.Equal(t, 4200, len(log.Entries()))
	})
}

func TestABlockedLogDelaysOnceDropsAndSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := make(gate)
		c, scope, log := root(t, func() { <-g })
		began := time.Now()
		for i := range 5000 {
			logFrom(t, scope, lifecycle.Options{Name: strconv.Itoa(i)}, strconv.Itoa(i))
		}
		assert.Equal(t, 100*time.Millisecond, time.Since(began))

		time.Sleep(time.Minute)
		r := c.Report()
		assert.Equal(t, "waiting for the log handler", r.Status)
		assert.Equal(t, 903, r.Details["droppedLogLines"])
		began = time.Now()
		require.NoError(t, stop(c))
		assert.Zero(t, time.Since(began))

		close(g)
		synctest.Wait()
		entries := log.Entries()
		require.Len(t, entries, 4098)
		for i, e := range entries[:4097] {
			require.Equal(t, strconv.Itoa(i), e.Message)
		}
		assert.Equal(t, "903", entries[4097].Attrs["dropped"])
	})
}

func TestASlowLogDelaysAShutdownByTwoSecondsAtMost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, scope, log := root(t, func() { time.Sleep(900 * time.Millisecond) })
		for range 30 {
			lifecycle.Log(scope, slog.LevelInfo, "line")
		}
		began := time.Now()
		require.NoError(t, stop(c))
		assert.Equal(t, 2*time.Second, time.Since(began))
		time.Sleep(time.Minute)
		assert.Len(t, log.Entries(), 30)
	})
}

func TestOutsideATreeABlockedLogCostsOneGoroutine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, calls := make(gate), 0
		ctx, log := delayedLog(t, func() { calls++; <-g })
		ctx = lifecycle.WithLogQueue(ctx)
		for range 10 {
			lifecycle.Log(ctx, slog.LevelInfo, "line")
		}
		synctest.Wait()
		assert.Equal(t, 1, calls)
		close(g)
		synctest.Wait()
		assert.Len(t, log.Entries(), 10)
	})
}

func TestTheLogOutlivesItsHandlersPanicOrGoexit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		next := []func(){func() { panic("bug") }, runtime.Goexit, func() {}}
		_, scope, log := root(t, func() {
			f := next[0]
			next = next[1:]
			f()
		})
		for _, msg := range []string{"1", "2", "3"} {
			lifecycle.Log(scope, slog.LevelInfo, msg)
		}
		assert.Equal(t, []string{"3"}, messages(log))
	})
}

func TestMembersWithOneReasonLogAboutAsMuchAsOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, scope, log := root(t, func() {})
		for range 24 {
			for i := range 60 { // more than a group's burst
				key := strconv.Itoa(i)
				logFrom(t, scope, lifecycle.Options{Name: key, Keyed: true}, "failed", "error", fmt.Errorf("root/%s: refused", key))
			}
			time.Sleep(time.Hour)
		}
		entries := log.Entries()
		require.Len(t, entries, 10+23)
		assert.Equal(t, "59", entries[32].Attrs["notLogged"])

		logFrom(t, scope, lifecycle.Options{Name: "7", Keyed: true}, "failed", "error", errBoom)
		assert.Len(t, log.Find("boom"), 1, "another reason is logged at once")
	})
}

func TestMembersWhoseReasonsAllDifferAreLimitedToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, scope, log := root(t, func() {})
		for i := range 600 {
			logFrom(t, scope, lifecycle.Options{Name: strconv.Itoa(i), Keyed: true}, "failed", "error", fmt.Errorf("request %d", i))
			time.Sleep(time.Second)
		}
		require.Len(t, log.Entries(), 50+9)
		assert.Equal(t, "59", log.Entries()[58].Attrs["notLogged"])
	})
}

func TestOneCountHasTheLinesThatAnyLimitHeldBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, scope, log := root(t, func() {})
		for i := range 52 { // two more than a group's burst
			lifecycle.LogAfterSkipping(scope, 3, slog.LevelWarn, "failed", "error", i)
		}
		time.Sleep(time.Second)
		lifecycle.LogAfterSkipping(scope, 5, slog.LevelWarn, "failed", "error", errBoom)

		entries := log.Entries()
		require.Len(t, entries, 51)
		assert.Equal(t, "3", entries[0].Attrs["notLogged"])
		assert.Equal(t, strconv.Itoa(2*(1+3)+5), entries[50].Attrs["notLogged"])
	})
}

func TestAWorkerKeepsItsOwnRateButNotAcrossRestarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, scope, log := root(t, func() {})
		for range 288 {
			lifecycle.Log(scope, slog.LevelInfo, "reminder")
			logFrom(t, scope, lifecycle.Options{Name: "restarted"}, "first attempt failed")
			time.Sleep(5 * time.Minute)
		}
		assert.Len(t, log.Find("reminder"), 288)
		assert.Len(t, log.Find("first attempt"), 35)
	})
}

func TestPanicsFromOnePlaceAreRepeatsWhateverTheirValues(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, scope, log := root(t, func() {})
		for i := range 288 { // a day
			require.Error(t, catacomb.Run(scope, "w", func(context.Context, *catacomb.Catacomb) error { panic(i) }))
			time.Sleep(5 * time.Minute)
		}
		assert.Less(t, len(log.Entries()), 45)
		require.Error(t, catacomb.Run(scope, "w", func(context.Context, *catacomb.Catacomb) error { panic("elsewhere") }))
		assert.Len(t, log.Find("elsewhere"), 1)
	})
}
