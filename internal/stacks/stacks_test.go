package stacks_test

import (
	"context"
	"fmt"
	"runtime/pprof"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/sexton/sexton/internal/stacks"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func park[T any](release <-chan T) { <-release }

// parked starts a goroutine that has the labels until the test ends.
func parked(t *testing.T, labels ...string) {
	release := make(chan struct{})
	var wg sync.WaitGroup
	pprof.Do(context.Background(), pprof.Labels(labels...), func(context.Context) {
		wg.Go(func() { park(release) })
	})
	t.Cleanup(func() {
		close(release)
		wg.Wait()
	})
}

func TestGoroutinesAreGroupedAndFoundByAnyLabel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, worker := range []string{"a", "a", "b"} {
			parked(t, "worker", worker, "zone", "east")
		}
		synctest.Wait()

		p := stacks.Take()
		assert.Len(t, p.With("zone", "east"), 2)
		assert.Empty(t, p.With("worker", "east"))
		require.Len(t, p.With("worker", "a"), 1)
		g := p.With("worker", "a")[0]
		assert.Equal(t, map[string]string{"worker": "a", "zone": "east"}, g.Labels)
		assert.True(t, g.Calls("stacks_test.park["))
		assert.False(t, g.Calls("stacks_test.go"), "a file is not a function")
		assert.Regexp(t, `^2 goroutines:\n\S+/stacks_test.park\[\.\.\.\]\n\t.+/stacks_test.go:\d+\n`, g)
	})
}

func TestGroupsWithOneStackShareItsID(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		parked(t, "job", "a")
		parked(t, "job", "b")
		synctest.Wait()
		pprof.Do(t.Context(), pprof.Labels("job", "caller"), func(context.Context) {
			jobs := stacks.Take().By("job")
			require.Len(t, jobs, 3)
			assert.Equal(t, jobs["a"][0].StackID, jobs["b"][0].StackID)
			assert.NotEqual(t, jobs["a"][0].StackID, jobs["caller"][0].StackID)
			assert.True(t, jobs["caller"][0].Calls("stacks.Take"))
		})
	})
}

func TestLabelsMayHoldAnyText(t *testing.T) {
	for _, text := range []string{"", `a", "b":"c`, "two\n\nlines", "1 @ 0x1", "#\ta\tb\tc", "{é}\xff\\"} {
		synctest.Test(t, func(t *testing.T) {
			parked(t, "k"+text, text, "last", "x")
			synctest.Wait()
			groups := stacks.Take().With("k"+text, text)
			require.Len(t, groups, 1, "%q", text)
			assert.Equal(t, map[string]string{"k" + text: text, "last": "x"}, groups[0].Labels)
		})
	}
}

func TestASharedProfileIsNeverOlderThanTheCall(t *testing.T) {
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() {
			for round := range 10 {
				id := fmt.Sprint(i, round)
				pprof.Do(context.Background(), pprof.Labels("caller", id), func(context.Context) {
					assert.Len(t, stacks.Take().With("caller", id), 1)
				})
			}
		})
	}
	wg.Wait()
}
