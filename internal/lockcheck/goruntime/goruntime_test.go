package goruntime

import (
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The fallback is silent, so this is what notices a Go release that needs it.
func TestShortcutsAreUsedWhereTheyExist(t *testing.T) {
	assert.Equal(t, hasWalk, Fast)
	assert.Equal(t, hasReadID, fastID)
}

func TestFieldThatEqualsAnIDByChanceIsRuledOut(t *testing.T) {
	assert.Equal(t, 152, onlyCommon([][]int{{152, 176}, {144, 152}, {152}}))
	assert.Zero(t, onlyCommon([][]int{{144, 152}, {144, 152}}))
	assert.Zero(t, onlyCommon([][]int{{152}, {}}))
}

func TestGoroutinesHaveTheRuntimesIDsAndTheirOwnAddresses(t *testing.T) {
	const n = 20
	var addresses [n]uint64
	var alive, done sync.WaitGroup
	alive.Add(n)
	for i := range n {
		done.Go(func() {
			assert.Equal(t, parseID(), ID())
			addresses[i] = uint64(ID())
			if Fast {
				assert.Equal(t, parseID(), Self().ID())
				addresses[i] = Self().Address()
				descend(2000, func() { assert.Equal(t, addresses[i], Self().Address(), "after the stack has moved") })
			}
			alive.Done()
			alive.Wait()
		})
	}
	done.Wait()
	slices.Sort(addresses[:])
	assert.Len(t, slices.Compact(addresses[:]), n)
}

//go:noinline
func descend(depth int, f func()) {
	if depth == 0 {
		f()
		return
	}
	descend(depth-1, f)
}

func count(pcs []uintptr, function string) (n int) {
	frames := runtime.CallersFrames(pcs)
	for more := true; more; {
		var f runtime.Frame
		if f, more = frames.Next(); f.Function == "github.com/sexton/sexton/internal/lockcheck/goruntime."+function {
			n++
		}
	}
	return n
}

func TestStackIsWholeUpToALimit(t *testing.T) {
	descend(9, func() { assert.Equal(t, 10, count(Stack(), "descend")) })
	descend(100, func() { assert.InDelta(t, 45, count(Stack(), "descend"), 3) })
}

func TestHereStopsAtTheTopOfTheStack(t *testing.T) {
	if !Fast {
		t.Skip("no frame pointers")
	}
	sites := make(chan Site)
	go func() {
		var site Site
		Here(&site)
		sites <- site
	}()
	assert.Zero(t, (<-sites)[3])
}

func TestRealTimePassesInABubble(t *testing.T) {
	if runtime.GOOS == "js" {
		t.Skip("no real clock in a bubble")
	}
	require.False(t, InBubble())
	began := time.Now()
	synctest.Test(t, func(t *testing.T) {
		assert.True(t, InBubble())
		for start := RealNow(); RealNow()-start < 2*time.Millisecond; {
			RealSleep(time.Millisecond)
		}
	})
	assert.Greater(t, time.Since(began), time.Millisecond)
}

func TestEachBubbleHasItsOwnNumber(t *testing.T) {
	var numbers [2]int64
	for i := range numbers {
		synctest.Test(t, func(t *testing.T) {
			numbers[i] = Bubble()
			go func() { assert.Equal(t, numbers[i], Bubble()) }()
			synctest.Wait()
		})
	}
	assert.NotEqual(t, numbers[0], numbers[1])
}
