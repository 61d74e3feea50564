package lifecycle_test

import (
	"context"
	"errors"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/catacombtest"
	"github.com/sexton/sexton/internal/lifecycle"
)

func TestMain(m *testing.M) { catacombtest.Main(m) }

var errBoom = errors.New("boom")

type handle = lifecycle.Handle

// A thing is an inert worker, built as a watcher is.
type thing struct {
	handle
	inert  lifecycle.Inert
	c      catacomb.Catacomb
	starts int
}

func newThing(name string, bad error) *thing {
	t := new(thing)
	t.handle = lifecycle.NewHandle(t, &t.c, &t.inert)
	t.inert.Init("thing", name, func(ctx context.Context) error {
		if t.starts++; bad != nil {
			return bad
		}
		return catacomb.Invoke(ctx, catacomb.Plan{Name: t.inert.Name(), Site: &t.c})
	})
	return t
}

func (t *thing) Kill()       { t.c.Kill() }
func (t *thing) Wait() error { return t.inert.Wait(&t.c) }

func invoke(t *testing.T, ctx context.Context, name string, work func(context.Context) error) *catacomb.Catacomb {
	t.Helper()
	c := new(catacomb.Catacomb)
	require.NoError(t, catacomb.Invoke(ctx, catacomb.Plan{Name: name, Site: c, Work: work}))
	return c
}

func stop(w catacomb.Worker) error { return catacomb.Stop(context.Background(), w) }

func TestAnInertWorkerNamesItsLineUntilItIsTaken(t *testing.T) {
	w := newThing("x", nil)
	assert.Regexp(t, `^thing "x" \(made at handle_test.go:\d+\) is not registered: pass it to`, w.inert.Check())
	assert.ErrorIs(t, w.Wait(), catacomb.ErrUnregistered)

	owner := invoke(t, t.Context(), "owner", nil)
	require.NoError(t, errors.Join(owner.Add(w), owner.Add(w)))
	assert.NoError(t, w.inert.Check())
	assert.Equal(t, 1, w.starts)
	w.c.Fail(errBoom)
	assert.EqualError(t, owner.Wait(), "owner/x: boom")
}

func TestAnInertWorkersBadConfigFailsItsRegistrationAndItsWait(t *testing.T) {
	w, owner := newThing("x", errBoom), invoke(t, t.Context(), "owner", nil)
	assert.Regexp(t, `^thing "x" \(made at .*\): boom$`, owner.Add(w))
	assert.NoError(t, w.inert.Check())
	assert.ErrorIs(t, w.Wait(), errBoom)
	assert.NoError(t, stop(owner))
}

func TestAnInertWorkerThatNeverRanStopsCleanly(t *testing.T) {
	assert.NoError(t, stop(newThing("killed", nil)))

	late, owner := newThing("late", nil), invoke(t, t.Context(), "owner", nil)
	require.NoError(t, stop(owner))
	assert.Equal(t, catacomb.ErrDying, owner.Add(late))
	assert.NoError(t, late.Wait())
}

func TestComparable(t *testing.T) {
	for _, v := range []any{1, new(thing), struct{ any }{"text"}} {
		assert.True(t, lifecycle.Comparable(v), "%T", v)
	}
	for _, v := range []any{math.NaN(), []int{}, struct{ any }{func() {}}, struct{ _ [0]func() }{}} {
		assert.False(t, lifecycle.Comparable(v), "%T", v)
	}
}

func TestPrintableEscapesWhatCouldDriveATerminal(t *testing.T) {
	assert.Equal(t, `é "q" \ \n\x1b\xff\u202e`+"\ufffd", lifecycle.Printable("é \"q\" \\ \n\x1b\xff\u202e\ufffd"))
}

type (
	base   struct{ catacomb.Catacomb }
	deeper struct{ base }

	// These embed two workers that have a node.
	both struct {
		base
		*thing
	}
	bothDeeper struct {
		deeper
		*thing
	}
)

func (b *both) Kill()             { b.Catacomb.Kill() }
func (b *both) Wait() error       { return b.Catacomb.Wait() }
func (b *bothDeeper) Kill()       { b.Catacomb.Kill() }
func (b *bothDeeper) Wait() error { return b.Catacomb.Wait() }

func TestAnEmbeddedCatacombCountsBeforeAnEmbeddedHandle(t *testing.T) {
	one, two := &both{thing: newThing("x", nil)}, &bothDeeper{thing: newThing("x", nil)}
	for w, site := range map[catacomb.Worker]*catacomb.Catacomb{one: &one.Catacomb, two: &two.Catacomb} {
		require.NoError(t, catacomb.Invoke(t.Context(), catacomb.Plan{Name: "w", Site: site}))
		owner, other := invoke(t, t.Context(), "owner", nil), invoke(t, t.Context(), "other", nil)
		assert.NoError(t, owner.Add(w))
		assert.EqualError(t, other.Add(w), "worker already has an owner: w belongs to owner")
		assert.NoError(t, errors.Join(stop(owner), stop(other)))
	}
}

func TestPrintableKeepsAJoinerOnlyWhereAScriptNeedsIt(t *testing.T) {
	const persian = "می\u200cشود"
	assert.Equal(t, persian+` ad\u200cmin`, lifecycle.Printable(persian+" ad\u200cmin"))
}
