//go:build !lockorder_off

package lockordertest_test

import (
	"fmt"
	"testing"

	"github.com/sexton/sexton/lockorder"
	"github.com/sexton/sexton/lockorder/lockordertest"
)

// exampleT stands in for the *testing.T of a test.
type exampleT struct {
	testing.TB
	cleanup func()
}

func (*exampleT) Helper()            {}
func (t *exampleT) Cleanup(f func()) { t.cleanup = f }

func ExampleRecord() {
	t := new(exampleT)
	violations := lockordertest.Record(t)
	defer t.cleanup()

	var mu lockorder.RWMutex
	mu.RLock()
	defer mu.RUnlock()
	mu.RLock()
	defer mu.RUnlock()

	for _, v := range violations() {
		fmt.Println(v.Kind)
	}
	// Output: Reentry
}
