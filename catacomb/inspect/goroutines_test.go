package inspect_test

import (
	"context"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/inspect"
	"github.com/sexton/sexton/retry"
)

// spawn is a worker of n goroutines.
func spawn(n int) func(context.Context) error {
	return func(ctx context.Context) error {
		for range n - 1 {
			go func() { <-ctx.Done() }()
		}
		return untilDone(ctx)
	}
}

// contextOf returns the context of a new task of c, which has one goroutine.
func contextOf(t *testing.T, c *catacomb.Catacomb, name string) context.Context {
	got := make(chan context.Context)
	require.NoError(t, c.Keep(name, func(ctx context.Context) error {
		got <- ctx
		return untilDone(ctx)
	}))
	return <-got
}

func goroutines(d document) map[string]int {
	counts := map[string]int{d.Name: d.Goroutines}
	for _, child := range d.Children {
		for path, n := range goroutines(child) {
			counts[d.Name+"/"+path] = n
		}
	}
	return counts
}

func TestGoroutinesAreCountedForTheirWorkerAndItsOwners(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root := invoke(t.Context(), t, "app", spawn(2))
		require.NoError(t, root.Keep("a/b", spawn(3)))
		require.NoError(t, root.Keep("conn", spawn(1)))
		require.NoError(t, root.Keep("conn", spawn(1)))
		invoke(contextOf(t, root, "maker"), t, "made", spawn(4))
		require.NoError(t, root.Add(invoke(t.Context(), t, "adopted", spawn(5))))
		invoke(t.Context(), t, "stranger", spawn(7))
		synctest.Wait()

		h := inspect.Handler(root)
		assert.Equal(t, map[string]int{
			"app": 17, "app/a/b": 3, "app/conn": 2, "app/maker": 1, "app/made": 4, "app/adopted": 5,
		}, goroutines(decode(t, h, "")))
		assert.Contains(t, body(t, h, ""), "2 shared")
	})
}

func TestGoroutinesAreFoundForARootThatHasAnOwner(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inner := invoke(contextOf(t, invoke(t.Context(), t, "main", nil), "task"), t, "inner", spawn(2))
		require.NoError(t, inner.Keep("loop", spawn(3)))
		synctest.Wait()
		assert.Equal(t, map[string]int{"inner": 5, "inner/loop": 3}, goroutines(decode(t, inspect.Handler(inner), "")))
	})
}

func TestGoroutinesThatOutliveTheirWorkerAreShownAtItsOwner(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		defer close(release)
		root := invoke(t.Context(), t, "app", nil)
		require.NoError(t, root.Go("leaky", func(context.Context) error {
			go func() { <-release }()
			return nil
		}))
		synctest.Wait()

		h := inspect.Handler(root)
		assert.Contains(t, body(t, h, ""), "1 goroutine of workers not listed")
		assert.Equal(t, []string{"app/leaky"}, decode(t, h, "&stacks=1").Stacks[0].Workers)
	})
}

func TestStacksComeOnRequestAndAreMerged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root := invoke(t.Context(), t, "app", nil)
		require.NoError(t, root.Keep("a", untilDone))
		require.NoError(t, root.Keep("b", untilDone))
		synctest.Wait()

		h := inspect.Handler(root)
		for _, format := range []string{"html", "json", "text"} {
			assert.NotContains(t, body(t, h, "?format="+format), "untilDone")
			assert.Contains(t, body(t, h, "?stacks=1&format="+format), "untilDone")
		}
		all := decode(t, h, "&stacks=1").Stacks
		require.Len(t, all, 1)
		assert.Equal(t, 2, all[0].Goroutines)
		assert.Equal(t, []string{"app/a", "app/b"}, all[0].Workers)
		assert.Regexp(t, `^.*untilDone\n.*helpers_test.go:\d+\n`, all[0].Stack)
		assert.Equal(t, []string{"app/b"}, decode(t, h, "&stacks=1&path=app/b").Stacks[0].Workers)
	})
}

func sendToNobody[T any](ch chan T) { ch <- *new(T) }

func TestStuckWorkerIsShownWithTheLineItIsBlockedOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ch := make(chan report) // the profile spells out this type, slashes and all
		root := invoke(t.Context(), t, "app", nil)
		require.NoError(t, root.Keep("flush", func(context.Context) error { sendToNobody(ch); return nil }))
		root.Kill()
		time.Sleep(time.Minute)
		assert.Regexp(t, `Blocked in <b>inspect_test.sendToNobody\[\.\.\.\] \(goroutines_test.go:\d+\)`, section(t, body(t, inspect.Handler(root), ""), "problems"))
		<-ch
	})
}

func TestThePathInAWorkersLogLeadsToIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root := invoke(t.Context(), t, "app", nil)
		require.NoError(t, root.Add(invoke(contextOf(t, root, "accept"), t, "conn", spawn(2))))
		synctest.Wait()
		h := inspect.Handler(root)
		assert.Equal(t, map[string]int{"conn": 2}, goroutines(decode(t, h, "&path=app/accept/conn")))
		assert.Equal(t, http.StatusNotFound, get(h, "?path=app/other/conn").Code)
	})
}

func TestGoroutinesAreCountedWhereLabelsAreShortened(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		outer := invoke(t.Context(), t, "outer", nil)
		root := invoke(contextOf(t, outer, "task"), t, "root", spawn(1))
		require.NoError(t, root.Keep(strings.Repeat("a", 2000), spawn(2)))
		require.NoError(t, root.Keep(strings.Repeat("a", 1000)+"b"+strings.Repeat("a", 999), spawn(3)))
		synctest.Wait()
		d := decode(t, inspect.Handler(root), "")
		assert.Equal(t, []int{6, 2, 3}, []int{d.Goroutines, d.Children[0].Goroutines, d.Children[1].Goroutines})
	})
}

// blockedLines starts a task for each name, four lines in turn, and returns the problems
// as they are shown once all are stuck.
func blockedLines(t *testing.T, names ...string) (page, text string) {
	release := make(chan struct{})
	defer close(release)
	lines := []func(context.Context) error{
		func(context.Context) error { <-release; return nil },
		func(context.Context) error { <-release; return nil },
		func(context.Context) error { <-release; return nil },
		func(context.Context) error { <-release; return nil },
	}
	root := invoke(t.Context(), t, "app", nil)
	for i, name := range names {
		require.NoError(t, root.Keep(name, lines[i%4]))
	}
	root.Kill()
	time.Sleep(time.Minute)
	h := inspect.Handler(root)
	return section(t, body(t, h, ""), "problems"), body(t, h, "?format=text")
}

func TestTasksStuckOnDifferentLinesShowEachLine(t *testing.T) {
	for name, c := range map[string]struct {
		tasks []string
		alike int
	}{
		"four names":     {strings.Split("abcd", ""), 0},
		"one name":       {strings.Split("aaaa", ""), 0},
		"four on a line": {strings.Split("abcdefghijklmnop", ""), 4},
	} {
		synctest.Test(t, func(t *testing.T) {
			page, text := blockedLines(t, c.tasks...)
			for _, shown := range []string{page, text} {
				lines := make(map[string]bool)
				for _, line := range regexp.MustCompile(`goroutines_test.go:\d+`).FindAllString(shown, -1) {
					lines[line] = true
				}
				assert.Len(t, lines, 4, name)
			}
			assert.Equal(t, c.alike, strings.Count(page, "All alike"), name)
		})
	}
}

func TestTaskStuckInsideALibraryShowsTheProgramsLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root := invoke(t.Context(), t, "app", nil)
		require.NoError(t, root.Keep("check", func(context.Context) error {
			assert.Never(t, func() bool { return false }, 2*time.Minute, time.Hour) // it blocks inside testify
			return nil
		}))
		root.Kill()
		time.Sleep(time.Minute)
		assert.Contains(t, body(t, inspect.Handler(root), "?format=text"), "(goroutines_test.go:")
	})
}

func TestQueuesHungKeyShowsItsLineAndItsStack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		queue := retry.NewQueue(retry.QueueConfig[string]{
			Name:   "pods",
			Handle: func(ctx context.Context, _ string) (time.Duration, error) { return 0, untilDone(ctx) },
		})
		root := invoke(t.Context(), t, "app", nil)
		require.NoError(t, root.Add(queue))
		require.NoError(t, queue.Add("web-0"))
		time.Sleep(time.Minute)
		synctest.Wait()

		h := inspect.Handler(root)
		page := body(t, h, "")
		assert.Contains(t, section(t, page, "problems"), "Blocked in <b>inspect_test.untilDone (helpers_test.go:")
		assert.NotContains(t, page, "stack=")
		assert.Contains(t, section(t, body(t, h, follow(t, section(t, page, "problems"), "stacks")), "stacks"), "untilDone")
	})
}
