//go:build !lockorder_off

package lockorder_test

import (
	"context"
	"log/slog"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/lockorder"
	"github.com/sexton/sexton/lockorder/lockordertest"
)

// These tests replay deadlocks that have happened in other projects.

type clusterCache struct {
	mu       lockorder.RWMutexOf[clusterCache]
	clusters []*cluster
}

type cluster struct {
	mu      lockorder.MutexOf[cluster]
	onEvent func()
}

func (c *clusterCache) changeSettings() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, cl := range c.clusters {
		cl.invalidate()
	}
}

func (c *clusterCache) readSettings() {
	c.mu.RLock()
	defer c.mu.RUnlock()
}

func (c *cluster) invalidate() {
	c.mu.Lock()
	defer c.mu.Unlock()
}

func (c *cluster) handleEvent() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.onEvent()
}

func TestCacheDeadlockIsReportedOnceBothOrdersHaveRun(t *testing.T) {
	got := lockordertest.Record(t)
	cache := &clusterCache{clusters: []*cluster{{}}}
	elsewhere(cache.changeSettings)
	require.Empty(t, got())
	another := &cluster{onEvent: cache.readSettings}
	elsewhere(another.handleEvent)

	// Reduce each frame to its method, and drop those that are not the cache's.
	report := only(t, got(), lockorder.Inversion).Error()
	report = regexp.MustCompile(`\n  \S+_test\.(\(\*cluster\S+)\(\)\n +\S+/incidents_test.go:\d+`).ReplaceAllString(report, " $1")
	report = regexp.MustCompile(`\n  .*`).ReplaceAllString(report, "")
	report = regexp.MustCompile(`oroutine \d+`).ReplaceAllString(report, "oroutine N")
	report = regexp.MustCompile(`Found at \S+Z`).ReplaceAllString(report, "Found at T")
	assert.Equal(t, `lockorder: Inversion: lockorder_test.cluster -> lockorder_test.clusterCache -> lockorder_test.cluster
Found at T.

Goroutine N holds lockorder_test.cluster, taken at: (*cluster).handleEvent
and asks for lockorder_test.clusterCache for reading at: (*clusterCache).readSettings (*cluster).handleEvent

Earlier, goroutine N held lockorder_test.clusterCache, taken at: (*clusterCache).changeSettings
and asked for lockorder_test.cluster at: (*cluster).invalidate (*clusterCache).changeSettings

If these run at the same time, each waits for the next for ever.
Take the locks in one order everywhere, or release one before asking for the next.`, report)
}

func TestSemaphoreSlotAndMutexInBothOrders(t *testing.T) {
	got := lockordertest.Record(t)
	slot := slots{lockorder.NewSemaphore("list calls", 50), 1}
	var mu lockorder.MutexOf[cluster]
	elsewhere(func() { nest(slot, &mu) })
	elsewhere(func() { nest(&mu, slot) })
	assert.ElementsMatch(t, []string{"list calls", "lockorder_test.cluster"}, only(t, got(), lockorder.Inversion).Locks)
}

func TestHandlerThatReadLocksOnlyAtDebugLevel(t *testing.T) {
	var mu lockorder.RWMutex
	update := func(debug bool) {
		under(&mu, func() {
			lockorder.AssertNoneHeld("calling the handler")
			if debug {
				nest(mu.RLocker())
			}
		})
	}
	got := lockordertest.Record(t)
	panicOn(t, lockorder.Reentry)
	update(false)
	requireOnly(t, got(), lockorder.Held)
	assert.Panics(t, func() { update(true) })
	assert.Equal(t, []lockorder.Kind{lockorder.Held, lockorder.Reentry}, kinds(got()))
}

func TestSecondRLockIsReportedWithNoWriter(t *testing.T) {
	got := lockordertest.Record(t)
	var mu lockorder.RWMutex
	first := nextLine()
	mu.RLock()
	second := nextLine()
	mu.RLock()
	defer mu.RUnlock()
	defer mu.RUnlock()
	report := only(t, got(), lockorder.Reentry).Error()
	assert.Contains(t, report, first)
	assert.Contains(t, report, second)
}

type server struct {
	catacomb.Catacomb
	mu lockorder.MutexOf[server]
}

func (s *server) loop(ctx context.Context) error {
	<-ctx.Done()
	s.mu.Lock()
	defer s.mu.Unlock()
	return nil
}

func (s *server) stop() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Kill()
	return s.Wait()
}

func TestStopThatHoldsTheMutexItsLoopNeeds(t *testing.T) {
	got := lockordertest.Record(t)
	panicOn(t, lockorder.Deadlock)
	s := new(server)
	require.NoError(t, catacomb.Invoke(quiet(t), catacomb.Plan{Name: "raft", Site: &s.Catacomb, Work: s.loop}))
	start(func() { _ = s.stop() }).wait()
	_ = s.Wait() // either side may have been the one to panic

	v := only(t, got(), lockorder.Deadlock)
	assert.ElementsMatch(t, []string{"lockorder_test.server", "catacomb raft"}, v.Locks)
	assert.Contains(t, v.Error(), "(*server).stop()")
	assert.Contains(t, v.Error(), "(*server).loop()")
}

func quiet(t *testing.T) context.Context {
	return catacomb.WithLogger(t.Context(), slog.New(slog.DiscardHandler))
}
