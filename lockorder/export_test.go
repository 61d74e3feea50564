//go:build !lockorder_off

package lockorder

// Flood reports n violations, far faster than they could be committed.
func Flood(n int) {
	for range n {
		current().deliver(Violation{Kind: Held}, false)
	}
}

// Records returns how many goroutines the checker has a record of.
func Records() int { return len(everyGoroutine()) }

// Forget makes the checker start from nothing learned or reported.
func Forget() { graph.Reset() }
