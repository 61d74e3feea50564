// Package testutil holds what the tests and the public test helpers share.
package testutil

import (
	"time"

	"github.com/sexton/sexton/internal/lockcheck/goruntime"
)

// Timeout returns how long a helper waits before it fails the test. In a synctest
// bubble waiting is free, so it outlasts ordinary backoffs and timeouts.
func Timeout() time.Duration {
	if goruntime.InBubble() {
		return 15 * time.Minute
	}
	return 10 * time.Second
}
