//go:build !lockorder_off

package lockorder_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/lockcheck/goruntime"
	"github.com/sexton/sexton/lockorder"
	"github.com/sexton/sexton/lockorder/lockordertest"
	"github.com/sexton/sexton/retry/ledger"
	"github.com/sexton/sexton/retry/ledger/ledgertest"
)

type work = func(context.Context) error

func invoke(t *testing.T, name string, f work, children ...catacomb.Worker) *catacomb.Catacomb {
	t.Helper()
	c := new(catacomb.Catacomb)
	require.NoError(t, catacomb.Invoke(context.Background(), catacomb.Plan{Name: name, Site: c, Work: f, Init: children}))
	return c
}

// foreign is a worker that knows nothing of catacombs.
type foreign struct{ wait func() error }

func (foreign) Kill()         {}
func (f foreign) Wait() error { return f.wait() }

// Each of these returns a dying catacomb that cannot die until f has returned.
var owners = map[string]func(t *testing.T, f work) *catacomb.Catacomb{
	"Work": func(t *testing.T, f work) *catacomb.Catacomb { return invoke(t, "top", f) },
	"task": func(t *testing.T, f work) *catacomb.Catacomb {
		c := invoke(t, "top", nil)
		require.NoError(t, c.Go("task", f))
		return c
	},
	"hook": func(t *testing.T, f work) *catacomb.Catacomb {
		c := invoke(t, "top", nil)
		require.NoError(t, c.OnDying("hook", f))
		return c
	},
	"cleanup": func(t *testing.T, f work) *catacomb.Catacomb {
		c := invoke(t, "top", nil)
		require.NoError(t, c.Defer("cleanup", f))
		return c
	},
	"grandchild": func(t *testing.T, f work) *catacomb.Catacomb {
		return invoke(t, "top", nil, invoke(t, "child", nil, invoke(t, "grandchild", f)))
	},
	"foreign child": func(t *testing.T, f work) *catacomb.Catacomb {
		return invoke(t, "top", nil, &foreign{func() error { return f(context.Background()) }})
	},
	"a ledger's Delete": func(t *testing.T, f work) *catacomb.Catacomb {
		called := make(chan struct{})
		l := ledger.New(ledger.Config{ID: "test", Store: new(ledgertest.Store), Kinds: []ledger.Kind{{
			Name: "vm", Settle: time.Millisecond,
			List: func(context.Context, string) ([]ledger.Resource, error) { return nil, nil },
			Delete: func(ctx context.Context, _ ledger.Resource) error {
				close(called)
				return f(ctx)
			},
		}}})
		c := invoke(t, "top", nil, l)
		_, err := l.Create(t.Context(), "owner", "vm", "web", func(context.Context, ledger.Resource) (string, error) { return "id", nil })
		require.NoError(t, err)
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		require.ErrorIs(t, l.Release(ended, "owner"), context.Canceled)
		<-called
		return c
	},
	"another catacomb that Work waits for": func(t *testing.T, f work) *catacomb.Catacomb {
		other := invoke(t, "other", f)
		waiting := make(chan int64)
		c := invoke(t, "top", func(context.Context) error {
			waiting <- goruntime.ID()
			return other.Wait()
		})
		(&task{id: <-waiting}).blocked(inWait)
		return c
	},
}

var waits = map[string]func(*catacomb.Catacomb) error{
	"Wait": (*catacomb.Catacomb).Wait,
	"Stop": func(c *catacomb.Catacomb) error { return catacomb.Stop(context.Background(), c) },
}

// A locker is work that takes a lock when told to.
type locker struct {
	ids     chan int64
	proceed chan struct{}
}

func startLocker(t *testing.T, own func(*testing.T, work) *catacomb.Catacomb, m *lockorder.MutexOf[apple]) (*catacomb.Catacomb, locker) {
	l := locker{make(chan int64, 1), make(chan struct{})}
	c := own(t, func(context.Context) error {
		l.ids <- goruntime.ID()
		<-l.proceed
		nest(m)
		return nil
	})
	c.Kill()
	return c, l
}

func (l locker) block() {
	close(l.proceed)
	(&task{id: <-l.ids}).blocked(inLock)
}

func eachOwnerAndWait(t *testing.T, test func(*testing.T, *catacomb.Catacomb, locker, *lockorder.MutexOf[apple], func() error)) {
	for ownerName, own := range owners {
		for waitName, wait := range waits {
			t.Run(ownerName+"/"+waitName, func(t *testing.T) {
				m := new(lockorder.MutexOf[apple])
				c, l := startLocker(t, own, m)
				test(t, c, l, m, func() error { return wait(c) })
			})
		}
	}
}

func TestWaitingForACatacombThatIsBlockedOnYourLock(t *testing.T) {
	eachOwnerAndWait(t, func(t *testing.T, c *catacomb.Catacomb, l locker, m *lockorder.MutexOf[apple], wait func() error) {
		got := lockordertest.Record(t)
		panicOn(t, lockorder.Deadlock)
		under(m, func() {
			l.block()
			assert.Panics(t, func() { _ = wait() })
		})
		require.NoError(t, c.Wait())
		assert.Subset(t, only(t, got(), lockorder.Deadlock).Locks, []string{"lockorder_test.apple", "catacomb top"})
	})
}

func TestAStopThatDoesNotWaitIsNoDeadlock(t *testing.T) {
	m := new(lockorder.MutexOf[apple])
	c, l := startLocker(t, owners["Work"], m)
	got := lockordertest.Record(t)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	under(m, func() {
		l.block()
		assert.ErrorAs(t, catacomb.Stop(ended, c), new(*catacomb.StuckError))
	})
	require.NoError(t, c.Wait())
	assert.Empty(t, got())
}

func TestBlockingOnTheLockOfSomeoneWhoWaitsForYourCatacomb(t *testing.T) {
	eachOwnerAndWait(t, func(t *testing.T, _ *catacomb.Catacomb, l locker, m *lockorder.MutexOf[apple], wait func() error) {
		got := lockordertest.Record(t)
		waiter := start(func() {
			m.Lock()
			assert.NoError(t, wait())
		}).blocked("sexton/catacomb.")
		l.block()
		until(func() bool { return len(got()) > 0 })
		m.Unlock()
		waiter.wait()
		assert.Subset(t, only(t, got(), lockorder.Deadlock).Locks, []string{"lockorder_test.apple", "catacomb top"})
	})
}

func TestWaitingForACatacombUnderAnUnrelatedLock(t *testing.T) {
	eachOwnerAndWait(t, func(t *testing.T, _ *catacomb.Catacomb, l locker, m *lockorder.MutexOf[apple], wait func() error) {
		lockordertest.Check(t)
		m.Lock()
		l.block()
		waiter := start(func() {
			under(new(lockorder.MutexOf[apple]), func() { assert.NoError(t, wait()) })
		}).blocked("sexton/catacomb.")
		m.Unlock()
		waiter.wait()
	})
}

func TestWaitingForAChildWhileItsOwnerIsBlockedOnYourLock(t *testing.T) {
	lockordertest.Check(t)
	var m lockorder.MutexOf[apple]
	finish := make(chan struct{})
	child := invoke(t, "child", func(context.Context) error { <-finish; return nil })
	waiter := start(func() { under(&m, func() { _ = child.Wait() }) }).blocked(inWait)
	c, l := startLocker(t, func(t *testing.T, f work) *catacomb.Catacomb { return invoke(t, "top", f, child) }, &m)
	l.block()
	close(finish)
	waiter.wait()
	require.NoError(t, c.Wait())
}

func TestChildAddedAfterItBlockedCountsForItsOwner(t *testing.T) {
	got := lockordertest.Record(t)
	panicOn(t, lockorder.Deadlock)
	var m lockorder.MutexOf[apple]
	top := invoke(t, "top", nil)
	under(&m, func() {
		child, l := startLocker(t, owners["Work"], &m)
		l.block()
		require.NoError(t, top.Add(child))
		top.Kill()
		assert.Panics(t, func() { _ = top.Wait() })
	})
	require.NoError(t, top.Wait())
	requireOnly(t, got(), lockorder.Deadlock)
}
