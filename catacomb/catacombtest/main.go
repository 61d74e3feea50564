package catacombtest

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"go.uber.org/goleak"

	"github.com/sexton/sexton/internal/lockcheck"
	"github.com/sexton/sexton/lockorder"
)

// Main is a TestMain. It runs the tests, and fails them if a goroutine is left
// or if [lockorder.Violations] has anything. It panics if a test's own goroutine is
// [lockorder.Stuck]. The options are goleak's.
func Main(m *testing.M, opts ...goleak.Option) {
	goleak.VerifyTestMain(checkedRun{m, opts}, opts...)
}

// A checkedRun runs the tests and checks their locks. Goleak takes it from there,
// so that a goleak.Cleanup gets the final exit code.
type checkedRun struct {
	m    *testing.M
	opts []goleak.Option
}

func (r checkedRun) Run() int {
	hung := func(r *lockcheck.Report) { panic("catacombtest: a test can never end:\n" + r.Text()) }
	defer lockcheck.TestHangs.Store(lockcheck.TestHangs.Swap(&hung))
	code := r.m.Run()
	violations := lockorder.Violations()
	for _, v := range violations {
		fmt.Fprintf(os.Stderr, "catacombtest: %v\n", v)
	}
	if code != 0 || len(violations) == 0 {
		return code
	}
	// Goleak does not look after a failure, and Find refuses a Cleanup.
	if err := goleak.Find(append(slices.Clip(r.opts), goleak.Cleanup(nil))...); err != nil {
		fmt.Fprintf(os.Stderr, "goleak: %v\n", err)
	}
	return 1
}
