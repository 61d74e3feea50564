package peek

import (
	"syscall"
	"time"
)

// InBubble reports whether the goroutine runs on testing/synctest's clock,
// which alone has no monotonic reading.
func InBubble() bool {
	now := time.Now()
	return now == now.Round(0) //nolint:staticcheck // Equal ignores the difference sought
}

// Outlast reports whether d of real time passes before over returns true. It
// polls, because the timers of a bubble stand still while any goroutine in it
// waits for a mutex. Where there is no clock to poll, it returns false.
func Outlast(d time.Duration, over func() bool) bool {
	start := realNow()
	for start != 0 && !over() {
		passed := realNow() - start
		if passed >= d {
			return true
		}
		nap(min(passed/4, 10*time.Millisecond))
	}
	return false
}

func realNow() time.Duration {
	var tv syscall.Timeval
	_ = syscall.Gettimeofday(&tv) // leaves tv zero on js/wasm
	return time.Duration(tv.Sec)*time.Second + time.Duration(tv.Usec)*time.Microsecond
}
