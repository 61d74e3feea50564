//go:build lockorder_off

package lockorder_test

import (
	"reflect"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sexton/sexton/internal/lockcheck/hook"
	"github.com/sexton/sexton/lockorder"
	"github.com/sexton/sexton/lockorder/lockordertest"
)

func size[T any]() uintptr { return reflect.TypeFor[T]().Size() }

func TestOffHasTheSizeOfSync(t *testing.T) {
	assert.Equal(t, size[sync.Mutex](), size[lockorder.Mutex]())
	assert.Equal(t, size[sync.Mutex](), size[lockorder.MutexOf[int]]())
	assert.Equal(t, size[sync.RWMutex](), size[lockorder.RWMutex]())
	assert.Equal(t, size[sync.RWMutex](), size[lockorder.RWMutexOf[int]]())
}

func TestOffChecksNothing(t *testing.T) {
	lockordertest.Check(t)
	got := lockordertest.Record(t)
	defer lockorder.SetHandler(func(v lockorder.Violation) { t.Error(v) })()
	defer lockorder.SetLongWait(1)()
	lockorder.Before[int, string]()

	var a lockorder.MutexOf[int]
	var b lockorder.RWMutexOf[string]
	a.AssertHeld()
	b.AssertRHeld()
	b.Lock()
	a.Lock()
	lockorder.AssertNoneHeld("test")
	a.Unlock()
	b.Unlock()

	assert.Empty(t, got())
	assert.Empty(t, lockorder.Violations())
	assert.Nil(t, hook.Locks)
}
