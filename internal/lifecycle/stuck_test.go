package lifecycle

import (
	"context"
	"os"
	"os/exec"
	"runtime"
	"runtime/pprof"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/internal/testutil"
)

func TestNoTimerKeepsASlowStopReachable(t *testing.T) {
	for _, age := range []time.Duration{300 * time.Millisecond, 6 * time.Second} { // before and after the first log
		synctest.Test(t, func(t *testing.T) {
			n := new(Node)
			require.NoError(t, n.invoke(context.Background(), n, &Options{KeepAlive: true}, nil))
			n.Kill()
			dying := weak.Make(n)
			time.Sleep(age)
			runtime.GC()
			assert.Nil(t, dying.Value(), "after %v", age)
			time.Sleep(time.Hour) // the timers find it gone
		})
	}
}

func TestASlowStopIsLoggedThoughOnlyItsHungGoroutineRefersToIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log testutil.LogRecorder
		hung := make(chan struct{})
		defer close(hung)
		n := new(Node)
		require.NoError(t, n.invoke(WithLogger(t.Context(), log.Logger()), n, &Options{Work: func(context.Context) error {
			<-hung
			return nil
		}}, nil))
		n.Kill()
		for range 2 {
			time.Sleep(4 * time.Second)
			runtime.GC()
			time.Sleep(4 * time.Second)
		}
		assert.Len(t, log.Find("slow to stop"), 2)
	})
}

// A deaf worker never stops.
type deaf chan struct{}

func (deaf) Kill() {}

func (d deaf) Wait() error {
	<-d
	return nil
}

func hangInWait() {
	owner, child := new(Node), new(Node)
	_ = owner.invoke(context.Background(), owner, &Options{}, nil)
	_ = child.invoke(owner.Scope(), child, &Options{Work: func(context.Context) error { return make(deaf).Wait() }}, nil)
	owner.Kill()
	_ = owner.Wait()
}

func hangInStop() { _ = Stop(context.Background(), make(deaf)) }

// The hangs are for good, so they get a process of their own.
func TestTheRuntimeProvesAHungShutdown(t *testing.T) {
	leaks := pprof.Lookup("goroutineleak")
	if leaks == nil {
		t.Skip("needs Go 1.27, or GOEXPERIMENT=goroutineleakprofile")
	}
	if os.Getenv("LIFECYCLE_TEST_HANG") == "" {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=30s")
		cmd.Env = append(os.Environ(), "LIFECYCLE_TEST_HANG=1", "GORACE=atexit_sleep_ms=0")
		out, err := cmd.CombinedOutput()
		assert.NoError(t, err, "%s", out)
		return
	}
	go hangInWait()
	go hangInStop()
	for {
		time.Sleep(strongSlowStop / 2) // the runtime proves nothing inside a bubble
		var proved strings.Builder
		require.NoError(t, leaks.WriteTo(&proved, 1))
		if strings.Contains(proved.String(), "hangInWait+") && strings.Contains(proved.String(), "hangInStop+") {
			os.Exit(0) // before goleak looks
		}
	}
}
