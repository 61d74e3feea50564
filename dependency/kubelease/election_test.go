package kubelease_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/catacombtest"
	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/dependency/kubelease"
	"github.com/sexton/sexton/retry"
	"github.com/sexton/sexton/watcher"
)

func TestMain(m *testing.M) { catacombtest.Main(m) }

// A server holds one lease, and refuses a write from an old version.
type server struct {
	mu      sync.Mutex
	lease   *v1.Lease
	version int
}

func (s *server) edit(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

// A replica is an engine with a gate, and its own fault-injecting client for the server.
type replica struct {
	coordinationv1.LeaseInterface
	server  *server
	engine  *dependency.Engine
	working atomic.Bool
	refuse  watcher.Value[error]         // fails its writes
	lag     watcher.Value[time.Duration] // delays their answers, whatever the context
}

func (r *replica) Leases(string) coordinationv1.LeaseInterface { return r }

func (r *replica) Get(_ context.Context, name string, _ metav1.GetOptions) (lease *v1.Lease, err error) {
	r.server.edit(func() { lease = r.server.lease.DeepCopy() })
	if lease == nil {
		return nil, apierrors.NewNotFound(v1.Resource("leases"), name)
	}
	return lease, nil
}

func (r *replica) Create(ctx context.Context, lease *v1.Lease, _ metav1.CreateOptions) (*v1.Lease, error) {
	return r.Update(ctx, lease, metav1.UpdateOptions{})
}

func (r *replica) Update(_ context.Context, lease *v1.Lease, _ metav1.UpdateOptions) (*v1.Lease, error) {
	s, err := r.server, r.refuse.Get()
	lease = lease.DeepCopy()
	s.edit(func() {
		if s.lease == nil && lease.ResourceVersion != "" || s.lease != nil && s.lease.ResourceVersion != lease.ResourceVersion {
			err = errors.New("conflict")
		} else if err == nil {
			s.version++
			lease.ResourceVersion = strconv.Itoa(s.version)
			s.lease = lease.DeepCopy()
		}
	})
	time.Sleep(r.lag.Get())
	return lease, err
}

func (r *replica) config(identity string, duration time.Duration) kubelease.Config {
	return kubelease.Config{Client: r, Namespace: "default", Name: "test", Identity: identity, Duration: duration}
}

func (r *replica) start(t *testing.T, identity string, duration time.Duration) *replica {
	r.install(t, r.config(identity, duration))
	synctest.Wait()
	return r
}

func (r *replica) install(t *testing.T, cfg kubelease.Config) *replica {
	var err error
	r.engine, err = dependency.NewEngine(catacombtest.Context(t, "readLoop"), dependency.Config{Backoff: retry.Backoff{Initial: time.Second, Max: time.Second}}) // connections are the client's
	require.NoError(t, err)
	catacombtest.Own(t, r.engine)
	require.NoError(t, r.engine.Install(dependency.Manifold[struct{}]{
		Key: "lease",
		Start: func(ctx context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (struct{}, error) {
			return struct{}{}, kubelease.Acquire(ctx, c, cfg)
		},
	}, dependency.Manifold[struct{}]{
		Key:    "work",
		Inputs: []dependency.Input{dependency.Key[struct{}]("lease")},
		Start: func(_ context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (struct{}, error) {
			r.working.Store(true)
			return struct{}{}, c.Defer("stop", func(context.Context) error { r.working.Store(false); return nil })
		},
	}))
	return r
}

func after(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

const duration = 24 * time.Second // renewed every 3 s, and given up after 16 s

func TestAHungRenewalStopsTheWorkByItsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := (&replica{server: new(server)}).start(t, "a", duration)
		a.lag.Set(duration)
		after(16*time.Second - 1)
		assert.True(t, a.working.Load())
		a.lag.Set(0)
		after(1)
		assert.False(t, a.working.Load())
		after(duration)
		assert.ErrorContains(t, a.engine.Status()["lease"].LastError, "a request has not returned")
		assert.True(t, a.working.Load(), "it leads again once the renewal has returned")
	})
}

func TestALeaseThatIsGrantedTooLateStartsNoWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := &replica{server: new(server)}
		a.lag.Set(17 * time.Second)
		a.start(t, "a", duration)
		after(20 * time.Second)
		assert.Zero(t, a.engine.Status()["work"].Starts)
		a.lag.Set(0)
		after(duration)
	})
}

func TestAnotherHolderStopsTheWorkAtTheNextRenewal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := new(server)
		a := (&replica{server: s}).start(t, "a", duration)
		s.edit(func() { s.lease.Spec.HolderIdentity, s.lease.ResourceVersion = new("other"), "edited" })
		after(3 * time.Second)
		assert.False(t, a.working.Load())
		assert.ErrorIs(t, a.engine.Status()["lease"].LastError, kubelease.ErrLost)
		after(2 * time.Second)
		assert.Contains(t, a.engine.Report().String(), "held by other")
	})
}

func TestAStandbySaysWhyItCannotWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := &replica{server: new(server)}
		a.refuse.Set(errors.New("forbidden"))
		a.start(t, "a", duration)
		after(duration)
		assert.Contains(t, a.engine.Report().String(), "forbidden")
	})
}

func TestADeletedLeaseStillHasToRunOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := new(server)
		a := (&replica{server: s}).start(t, "a", duration)
		b := (&replica{server: s}).start(t, "b", duration)
		a.refuse.Set(errors.New("cut off"))
		s.edit(func() { s.lease = nil })
		after(duration - 1)
		assert.False(t, b.working.Load())
		after(duration / 3)
		assert.True(t, b.working.Load())
	})
}

func TestAStandbyCountsFromTheLastRenewalWithinASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := new(server)
		a := (&replica{server: s}).start(t, "a", 2*time.Second)
		b := (&replica{server: s}).start(t, "b", 2*time.Second)
		after(750 * time.Millisecond) // the third renewal
		a.refuse.Set(errors.New("cut off"))
		after(2*time.Second - 1)
		assert.False(t, b.working.Load())
		after(2 * time.Second)
		assert.True(t, b.working.Load())
	})
}

// The lease is so short that several renewals fall in one second.
func TestTwoReplicasNeverWorkAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		random, s := rand.New(rand.NewPCG(1, 2)), new(server)
		var replicas []*replica
		for i := range 3 {
			replicas = append(replicas, (&replica{server: s}).start(t, strconv.Itoa(i), 2*time.Second))
		}
		var leader *replica
		takeovers := 0
		for step := range 6000 {
			if r := replicas[random.IntN(3)]; random.IntN(20) == 0 {
				r.refuse.Set([]error{nil, nil, errors.New("cut off")}[random.IntN(3)])
				r.lag.Set([]time.Duration{0, 0, 0, 3 * time.Second}[random.IntN(4)])
			}
			after(50 * time.Millisecond)
			for _, r := range replicas {
				if r.working.Load() && r != leader {
					require.False(t, leader != nil && leader.working.Load(), "step %d", step)
					leader = r
					takeovers++
				}
			}
		}
		assert.Greater(t, takeovers, 10)
		for _, r := range replicas {
			r.lag.Set(0)
		}
		after(3 * time.Second)
	})
}
