package kubelease_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/catacombtest"
	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/dependency/kubelease"
)

// newOwner returns a catacomb that may fail, and a context that outlives it.
func newOwner(t *testing.T) (context.Context, *catacomb.Catacomb) {
	ctx, c := catacombtest.Context(t, "readLoop"), new(catacomb.Catacomb) // connections are the client's
	require.NoError(t, catacomb.Invoke(ctx, catacomb.Plan{Name: "owner", Site: c}))
	catacombtest.Own(t, c)
	return ctx, c
}

func (s *server) holder() (holder string) {
	s.edit(func() { holder = *s.lease.Spec.HolderIdentity })
	return holder
}

func TestABadConfigNamesItsField(t *testing.T) {
	ctx, c := newOwner(t)
	for want, spoil := range map[string]func(*kubelease.Config){
		"Config.Client":        func(cfg *kubelease.Config) { cfg.Client = nil },
		"Config.Namespace":     func(cfg *kubelease.Config) { cfg.Namespace = "" },
		"Config.Name ":         func(cfg *kubelease.Config) { cfg.Name = "My Lease" },
		"Config.Identity":      func(cfg *kubelease.Config) { cfg.Identity = "" },
		"Config.Duration -1s":  func(cfg *kubelease.Config) { cfg.Duration = -time.Second },
		"Config.Duration 1.5s": func(cfg *kubelease.Config) { cfg.Duration = 1500 * time.Millisecond },
	} {
		cfg := new(replica).config("a", 0)
		spoil(&cfg)
		assert.ErrorContains(t, kubelease.Acquire(ctx, c, cfg), want)
	}
	cfg := new(replica).config("a", 0)
	assert.ErrorContains(t, kubelease.Acquire(ctx, nil, cfg), "needs a catacomb")
	assert.ErrorIs(t, kubelease.Acquire(ctx, new(catacomb.Catacomb), cfg), catacomb.ErrNotInvoked)
}

func TestTheLeaseLastsFifteenSecondsAndOutlivesTheContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := new(server)
		ctx, c := newOwner(t)
		ctx, cancel := context.WithCancel(ctx)
		require.NoError(t, kubelease.Acquire(ctx, c, (&replica{server: s}).config("a", 0)))
		cancel()
		b := (&replica{server: s}).start(t, "b", 0)
		after(time.Minute)
		assert.False(t, b.working.Load())
		s.edit(func() { assert.EqualValues(t, 15, *s.lease.Spec.LeaseDurationSeconds) })

		require.NoError(t, catacomb.Stop(t.Context(), c))
		after(5 * time.Second)
		assert.True(t, b.working.Load())
	})
}

func TestAStandbyThatGivesUpStopsAsking(t *testing.T) {
	for name, giveUp := range map[string]func(context.CancelFunc, *catacomb.Catacomb){
		"its context ends":    func(cancel context.CancelFunc, _ *catacomb.Catacomb) { cancel() },
		"its owner is killed": func(_ context.CancelFunc, c *catacomb.Catacomb) { c.Kill() },
	} {
		synctest.Test(t, func(t *testing.T) {
			s := new(server)
			a := (&replica{server: s}).start(t, "a", duration)
			ctx, c := newOwner(t)
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			time.AfterFunc(time.Minute, func() { giveUp(cancel, c) })
			require.ErrorIs(t, kubelease.Acquire(ctx, c, (&replica{server: s}).config("b", duration)), context.Canceled, name)

			require.NoError(t, catacomb.Stop(t.Context(), a.engine))
			after(time.Minute)
			assert.Empty(t, s.holder(), name)
		})
	}
}

// startStopping returns a leader that was killed, and whose work goes on until finish is called.
func startStopping(t *testing.T, r *replica) (_ *catacomb.Catacomb, finish context.CancelFunc) {
	ctx, c := newOwner(t)
	require.NoError(t, kubelease.Acquire(ctx, c, r.config("a", duration)))
	working, finish := context.WithCancel(t.Context())
	require.NoError(t, c.Go("work", func(context.Context) error { <-working.Done(); return nil }))
	c.Kill()
	return c, finish
}

func TestTheLeaseIsRenewedUntilTheWorkHasStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := new(server)
		c, finish := startStopping(t, &replica{server: s})
		b := (&replica{server: s}).start(t, "b", duration)
		after(3 * duration)
		assert.Equal(t, "a", s.holder())

		finish()
		require.NoError(t, c.Wait())
		after(duration / 3)
		assert.True(t, b.working.Load())
	})
}

func TestALossWhileStoppingIsAFailureAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := new(server)
		c, finish := startStopping(t, &replica{server: s})
		after(time.Second)
		s.edit(func() { s.lease.Spec.HolderIdentity, s.lease.ResourceVersion = new("other"), "edited" })
		after(2 * time.Second)
		assert.Contains(t, c.Report().Error, `its holder is now "other"`)

		after(3 * duration)
		assert.Equal(t, "other", s.holder(), "it does not run again")
		finish()
		assert.ErrorIs(t, catacombtest.Died(t, c), kubelease.ErrLost)
	})
}

type panicky struct{ *replica }

func (p panicky) Leases(string) coordinationv1.LeaseInterface { return p }

func (panicky) Update(context.Context, *v1.Lease, metav1.UpdateOptions) (*v1.Lease, error) {
	time.Sleep(time.Second)
	panic("a bug in the client")
}

func TestAPanicInTheClientFailsTheOwner(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, c := newOwner(t)
		r := &replica{server: new(server)}
		cfg := r.config("a", duration)
		cfg.Client = panicky{r}
		require.NoError(t, kubelease.Acquire(ctx, c, cfg))
		err := catacombtest.Died(t, c)
		assert.ErrorIs(t, err, kubelease.ErrLost)
		_, ok := errors.AsType[*catacomb.PanicError](err)
		assert.True(t, ok, "%v", err)
	})
}

func TestALossEndsADependentsDrain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := (&replica{server: new(server)}).start(t, "a", duration)
		var draining context.Context
		require.NoError(t, a.engine.Install(dependency.Manifold[struct{}]{
			Key:    "call",
			Inputs: []dependency.Input{dependency.Key[struct{}]("lease")},
			Start: func(ctx context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (struct{}, error) {
				ctx, cancel := catacomb.Drain(ctx, time.Hour)
				draining = ctx
				return struct{}{}, c.Go("call", func(context.Context) error { defer cancel(); <-ctx.Done(); return nil })
			},
		}))
		synctest.Wait()
		a.engine.Kill()
		after(2 * duration)
		require.NoError(t, draining.Err())

		a.refuse.Set(errors.New("cut off"))
		after(duration * 2 / 3)
		assert.Error(t, draining.Err())
		assert.ErrorIs(t, catacombtest.Died(t, a.engine), kubelease.ErrLost)
	})
}
