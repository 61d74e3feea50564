// Package patience bounds the waits of the test helpers.
package patience

import (
	"time"

	"github.com/sexton/sexton/internal/peek"
)

// Limit returns how long a helper waits before it fails the test. In a synctest
// bubble waiting is free, so it outlasts ordinary backoffs and timeouts.
func Limit() time.Duration {
	if peek.InBubble() {
		return 15 * time.Minute
	}
	return 10 * time.Second
}
