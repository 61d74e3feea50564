package catacombtest

import (
	"testing"

	"go.uber.org/goleak"
)

// Main is a TestMain. It runs the tests, and fails them if a goroutine is left.
func Main(m *testing.M, opts ...goleak.Option) {
	goleak.VerifyTestMain(m, opts...)
}
