package lifecycle_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/lifecycle"
)

func TestACallShowsOnlyOnceItIsLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, scope, _ := root(t, func() {})
		began := time.Now()
		call := lifecycle.BeginCall(scope, began, "trying", "fetch")
		catacomb.SetStatus(scope, "page 3")
		time.Sleep(lifecycle.LongWait - 1)
		assert.Equal(t, "root [running] page 3", c.Report().String())

		time.Sleep(time.Nanosecond)
		call.SetNext(began.Add(time.Hour))
		r := c.Report()
		assert.Equal(t, "trying fetch; page 3", r.Status)
		assert.Equal(t, map[string]any{"waitingSince": began, "nextTry": began.Add(time.Hour)}, r.Details)
		call.End()
		assert.Equal(t, "root [running] page 3", c.Report().String())
	})
}

func TestACallAllocatesNothing(t *testing.T) {
	_, scope, _ := root(t, func() {})
	assert.Zero(t, testing.AllocsPerRun(1000, func() { lifecycle.BeginCall(scope, time.Now(), "trying", "fetch").End() }))
}

func TestKeysAreStarsInAGroup(t *testing.T) {
	var got lifecycle.Event
	ctx := lifecycle.WithObserver(t.Context(), func(e lifecycle.Event) { got = e })
	set, scope := start(t, ctx, lifecycle.Options{Name: "set", NoEvents: true})
	_, scope = start(t, scope, lifecycle.Options{Name: "a/b", Keyed: true, NoEvents: true})
	_, scope = start(t, scope, lifecycle.Options{Name: "queue", NoEvents: true})
	lifecycle.Emit(&lifecycle.KeyContext{Context: scope, Name: "k"}, lifecycle.Event{Kind: lifecycle.EventRetrying})
	assert.NoError(t, stop(set))
	assert.Equal(t, lifecycle.Event{Kind: lifecycle.EventRetrying, Path: "set/a/b/queue/k", Group: "set/*/queue/*"}, got)
}
