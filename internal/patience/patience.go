// Package patience bounds the waits of the test helpers.
package patience

import "time"

// Limit returns how long a helper waits before it fails the test. In a synctest
// bubble waiting is free, so it outlasts ordinary backoffs and timeouts.
func Limit() time.Duration {
	if now := time.Now(); now == now.Round(0) { //nolint:staticcheck // only a bubble's clock has no monotonic reading
		return 15 * time.Minute
	}
	return 10 * time.Second
}
