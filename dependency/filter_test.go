package dependency_test

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/retry"
)

func TestFilterMapsTheFirstCause(t *testing.T) {
	for _, c := range []struct {
		filter func(error) error
		state  dependency.State
		want   error
	}{
		{func(error) error { return dependency.ErrMissing }, dependency.Resting, dependency.ErrMissing},
		{retry.Permanent, dependency.Failed, errBoom},
		{func(error) error { return nil }, dependency.BackingOff, catacomb.ErrEnded},
		{func(error) error { panic(dependency.ErrUninstall) }, dependency.BackingOff, errBoom},
	} {
		withEngine(t, func(r *fixture) {
			m := r.traced("a", nil, cleanupReturns(io.EOF), fails(errBoom))
			m.Filter = func(err error) error {
				assert.ErrorIs(r, err, errBoom)
				assert.NotErrorIs(r, err, io.EOF)
				return c.filter(err)
			}
			r.install(m)
			assert.Equal(r, c.state, r.state("a"))
			assert.ErrorIs(r, r.status("a").LastError, c.want)
			assert.ErrorIs(r, r.status("a").LastError, io.EOF)
		})
	}
}

func TestFilterIsNotCalledForACleanStopAndCanDropAStopsError(t *testing.T) {
	withEngine(t, func(r *fixture) {
		clean, noisy := r.traced("clean", nil), r.traced("noisy", nil, cleanupReturns(io.EOF))
		clean.Filter = func(error) error { return errBoom }
		noisy.Filter = func(error) error { return nil }
		r.install(clean, noisy)
		assert.NoError(r, catacomb.Stop(r.ctx, r.Engine))
	})
}

func TestFilterCannotTurnAStopsErrorIntoARequest(t *testing.T) {
	for _, request := range []error{dependency.ErrBounce, dependency.ErrMissing, dependency.ErrUninstall} {
		withEngine(t, func(r *fixture) {
			m := r.traced("a", nil, cleanupReturns(io.EOF))
			m.Filter = func(error) error { return request }
			r.install(m)
			assert.EqualError(r, catacomb.Stop(r.ctx, r.Engine), "e/a/cleanup: EOF")
		})
	}
}

func TestAFilterThatMakesARequestKeepsTheReason(t *testing.T) {
	withEngine(t, func(r *fixture) {
		a := r.traced("a", nil, fails(errBoom))
		a.Filter = func(error) error { return dependency.ErrMissing }
		r.install(a)
		assert.Equal(r, dependency.Resting, r.state("a"))
		assert.EqualError(r, r.status("a").LastError, "e/a: boom: something it needs is missing")
	})
}
