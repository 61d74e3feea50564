//go:build !lockorder_off

package lockorder_test

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/lockorder"
	"github.com/sexton/sexton/lockorder/lockordertest"
)

// These put their names in a stack.
func guilty(locks ...sync.Locker)   { nest(locks...) }
func innocent(locks ...sync.Locker) { nest(locks...) }

func TestInversionShowsThePlaceThatLacksTheGate(t *testing.T) {
	for name, run := range map[string]func(gate, other, a, b sync.Locker){
		"seen first, on another instance": func(gate, _, a, b sync.Locker) {
			guilty(new(lockorder.MutexOf[apple]), b)
			innocent(gate, a, b)
		},
		"seen first, under another gate": func(gate, other, a, b sync.Locker) {
			guilty(other, a, b)
			innocent(gate, a, b)
		},
		"seen last": func(gate, _, a, b sync.Locker) {
			innocent(gate, a, b)
			guilty(a, b)
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := lockordertest.Record(t)
			var gate, other lockorder.Mutex
			var a lockorder.MutexOf[apple]
			var b lockorder.MutexOf[banana]
			run(&gate, &other, &a, &b)
			nest(&gate, &b, &a)
			report := only(t, got(), lockorder.Inversion).Error()
			assert.Contains(t, report, ".guilty()")
			assert.NotContains(t, report, ".innocent()")
		})
	}
}

func TestInversionReportedAgainShowsTheNewOffender(t *testing.T) {
	got := lockordertest.Record(t)
	panicOn(t, lockorder.Inversion)
	var a, b lockorder.Mutex
	nest(&a, &b)
	require.NotNil(t, start(func() { nest(&b, &a) }).wait())
	require.Panics(t, func() { guilty(&b, &a) })
	require.Len(t, got(), 2)
	assert.Contains(t, got()[1].Error(), ".guilty()")
}

func TestLongWaitShowsAHolderThatIsStuckInTheHandler(t *testing.T) {
	got := lockordertest.Record(t)
	release := make(chan struct{})
	defer lockorder.SetLongWait(time.Millisecond)()
	defer lockorder.SetHandler(func(v lockorder.Violation) {
		if v.Kind == lockorder.Held {
			dawdle(release)
		}
	})()
	var m lockorder.Mutex
	holder := start(func() { under(&m, func() { lockorder.AssertNoneHeld("test") }) }).blocked("dawdle")
	waiter := start(func() { nest(&m) })
	until(func() bool { return len(got()) == 2 })
	close(release)
	holder.wait()
	waiter.wait()
	assert.Regexp(t, `and is now at:\n  \S+dawdle\(\)`, got()[1].Error())
}
