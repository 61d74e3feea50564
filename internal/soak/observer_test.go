package soak_test

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sexton/sexton/catacomb"
)

// An observer counts the events of the whole soak.
type observer struct {
	t      *testing.T
	counts [catacomb.EventSlowStop + 1]atomic.Int64
}

func (o *observer) observe(e catacomb.Event) {
	o.counts[e.Kind].Add(1)
	// Only keys have digits here, and a metric labelled by them would grow without bound.
	if strings.ContainsAny(e.Group, "0123456789") {
		o.t.Errorf("the group %q has a key in it", e.Group)
	}
}

// check is for when everything has stopped.
func (o *observer) check(restarts int64) {
	started := o.counts[catacomb.EventStarted].Load()
	assert.Greater(o.t, started, restarts)
	assert.Equal(o.t, started, o.counts[catacomb.EventStopped].Load()+o.counts[catacomb.EventFailed].Load(), "each start has one end")
	assert.Positive(o.t, o.counts[catacomb.EventRetrying].Load())
	assert.Zero(o.t, o.counts[catacomb.EventSlowStop].Load())
}
