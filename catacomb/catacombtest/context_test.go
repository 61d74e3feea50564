package catacombtest_test

import (
	"context"
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/catacombtest"
)

func TestALeakFailsItsOwnTestAndNoOtherUnderParallel(t *testing.T) {
	bystander := catacombtest.Context(t)
	catacombtest.Own(t, start(t, bystander, "bystander", idle))
	for i := range 6 {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				name, leaks := fmt.Sprint("cache", i), i%2 == 0
				failures := failuresOf(t, func(t testing.TB) {
					if w := start(t, catacombtest.Context(t), name, idle); !leaks { //lostworker:ignore it is the leak
						catacombtest.Own(t, w)
					}
				})
				if leaks {
					assert.Regexp(t, fmt.Sprintf(`^goroutines are still running.*\n\nworker %q:\n\S+\.idle\n[^"]*$`, name), failures)
				} else {
					assert.Empty(t, failures)
				}
			})
		})
	}
}

func TestAWorkerThatHasNotRunYetIsALeakToo(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	synctest.Test(t, func(t *testing.T) {
		s := &standIn{TB: t}
		start(s, catacombtest.Context(s), "cache", idle) //lostworker:ignore it is the leak
		assert.Contains(t, s.finish(), `worker "cache"`)
	})
}

func TestALeakIsFoundInRealTimeToo(t *testing.T) {
	t.Parallel()
	assert.Contains(t, failuresOf(t, func(t testing.TB) { start(t, catacombtest.Context(t), "cache", idle) }), `worker "cache"`) //lostworker:ignore it is the leak
}

func TestABareGoroutineIsBlamedOnItsWorkerUnlessIgnored(t *testing.T) {
	for ignore, leaks := range map[string]bool{
		"other": true, "root/ca": true, "gate.block": false, "root/cache": false, "root": false,
		"block": false, "lock": true, "catacombtest_test": true, "": true,
	} {
		synctest.Test(t, func(t *testing.T) {
			g := make(gate)
			defer close(g)
			failures := failuresOf(t, func(t testing.TB) {
				assert.NoError(t, catacomb.Run(catacombtest.Context(t, ignore), "root", func(_ context.Context, c *catacomb.Catacomb) error {
					return c.Go("cache", func(ctx context.Context) error {
						go g.block(ctx) //nolint:errcheck // it is the leak
						return nil
					})
				}))
			})
			if leaks {
				assert.Regexp(t, `worker "root/cache":\n\S+gate.block`, failures, ignore)
			} else {
				assert.Empty(t, failures, ignore)
			}
		})
	}
}

func TestIgnoringANameDoesNotMatchTheLibrarysOwnFunctions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		assert.Contains(t, failuresOf(t, func(t testing.TB) {
			start(t, catacombtest.Context(t, "run"), "cache", idle) //lostworker:ignore it is the leak
		}), `worker "cache"`)
	})
}

func TestAGoroutineOnItsWayOutIsNoLeak(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		assert.Empty(t, failuresOf(t, func(t testing.TB) {
			start(t, catacombtest.Context(t), "slow", func(context.Context) error { //lostworker:ignore it is the leak
				time.Sleep(100 * time.Millisecond)
				return nil
			})
		}))
	})
}

func TestContextLogsToTheTestUntilItEnds(t *testing.T) {
	s := &standIn{TB: t}
	var ctx context.Context
	assert.Empty(t, s.run(func(t testing.TB) {
		ctx = catacombtest.Context(t)
		catacomb.Logger(ctx).Debug("during")
		t.Cleanup(func() { assert.NoError(t, ctx.Err()) })
	}))
	catacomb.Logger(ctx).Error("after")

	assert.ErrorIs(t, ctx.Err(), context.Canceled)
	if assert.Len(t, s.logs, 1) {
		assert.Regexp(t, "msg=during$", s.logs[0])
	}
}
