//go:build !lockorder_off

package lockordertest_test

import (
	"os"
	"os/exec"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sexton/sexton/lockorder"
	"github.com/sexton/sexton/lockorder/lockordertest"
)

// leaveLocked is ended by Check with the lock held, and then waits for it.
func leaveLocked(t *testing.T) {
	lockordertest.Check(t)
	together(func() {
		a.Lock()
		nest(&a)
	})
	nest(&a)
}

// These fail a real test, so each runs in a process of its own.
func TestCheckNeverHangsARealTest(t *testing.T) {
	const stuck = "is still stuck after:\n\tlockorder: Reentry"
	for name, test := range map[string]struct {
		run  func(t *testing.T)
		want string
	}{
		"on_its_goroutine": {func(t *testing.T) {
			lockordertest.Check(t)
			nest(&a, &a)
		}, "\nFAIL\n"},
		"in_a_bubble": {func(t *testing.T) {
			lockordertest.Check(t)
			synctest.Test(t, func(*testing.T) {
				go nest(&a, &a)
				time.Sleep(time.Hour)
			})
		}, "\nFAIL\n"},
		"left_stuck": {func(t *testing.T) {
			*lockordertest.Grace = time.Millisecond
			leaveLocked(t)
		}, stuck},
		"left_stuck_in_a_bubble": {func(t *testing.T) {
			lockorder.SetLongWait(time.Millisecond)
			synctest.Test(t, leaveLocked)
		}, stuck},
	} {
		t.Run(name, func(t *testing.T) {
			if os.Getenv("LOCKORDER_TEST_FAIL") != "" {
				test.run(t)
				return
			}
			cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=CheckNeverHangs/^"+name+"$", "-test.timeout=1m")
			cmd.Env = append(os.Environ(), "LOCKORDER_TEST_FAIL=1", "GORACE=atexit_sleep_ms=0")
			out, err := cmd.CombinedOutput()
			assert.Error(t, err)
			assert.Contains(t, string(out), "lockorder: Reentry")
			assert.Contains(t, string(out), test.want)
		})
	}
}
