package ledger_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
)

func wanting(owners ...string) func(context.Context) ([]string, error) {
	return func(context.Context) ([]string, error) { return owners, nil }
}

// withOwners starts a ledger on which each of a, b and c has a VM.
func withOwners(t *testing.T, test func(r *fixture, p *process)) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		for _, owner := range []string{"a", "b", "c"} {
			p.create(owner, vm)
		}
		test(r, p)
	})
}

// wantLeft checks which owners have a VM once every release has had time to finish.
func (r *fixture) wantLeft(want ...string) {
	r.Helper()
	advance(time.Hour)
	var got []string
	for _, res := range r.cloud.Resources("") {
		got = append(got, res.Owner)
	}
	assert.ElementsMatch(r, want, got)
}

func TestReleaseUnwantedStoresTheReleasesWithoutWaiting(t *testing.T) {
	withOwners(t, func(r *fixture, p *process) {
		r.failDeletes(errDown)
		start := time.Now()
		for range 2 {
			require.NoError(r, p.ReleaseUnwanted(r.ctx, wanting("b", "not yet created")))
		}
		assert.Zero(r, time.Since(start))
		advance(time.Second)
		assert.Equal(r, 2, strings.Count(r.logged(), "releasing an owner that is not wanted"), "once for each")

		p.crash()
		r.hookDelete(nil)
		p = r.start()
		r.wantLeft("b")
		assert.Equal(r, []string{"b"}, p.owners())
	})
}

func TestReleaseUnwantedKeepsAnOwnerThatComesAfterTheAnswerWasMade(t *testing.T) {
	withOwners(t, func(r *fixture, p *process) {
		require.NoError(r, p.ReleaseUnwanted(r.ctx, func(context.Context) ([]string, error) {
			p.create("new", vm)
			return nil, nil
		}))
		r.wantLeft("new")
	})
}

func TestReleaseUnwantedReleasesNothingWithoutAWholeAnswer(t *testing.T) {
	withOwners(t, func(r *fixture, p *process) {
		assert.ErrorContains(r, p.ReleaseUnwanted(r.ctx, nil), "the wanted function is nil")
		assert.ErrorIs(r, p.ReleaseUnwanted(r.ctx, func(context.Context) ([]string, error) { return []string{"a"}, errDown }), errDown)

		ctx, cancel := context.WithCancel(r.ctx)
		assert.ErrorIs(r, p.ReleaseUnwanted(ctx, func(context.Context) ([]string, error) {
			cancel()
			return []string{"a"}, nil
		}), context.Canceled)
		r.wantLeft("a", "b", "c")

		p.crash()
		assert.ErrorIs(r, p.ReleaseUnwanted(r.ctx, wanting()), catacomb.ErrDying)
	})
}

func TestReleaseUnwantedGoesOnPastAnOwnerThatFails(t *testing.T) {
	withOwners(t, func(r *fixture, p *process) {
		r.hookSwap(func(context.Context, func() error) error {
			r.hookSwap(nil)
			return errDown
		})
		err := p.ReleaseUnwanted(r.ctx, wanting("c"))
		assert.ErrorIs(r, err, errDown)
		assert.ErrorContains(r, err, `release "a"`)
		r.wantLeft("a", "c")
	})
}
