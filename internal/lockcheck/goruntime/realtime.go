package goruntime

import (
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// InBubble reports whether the goroutine runs on testing/synctest's clock,
// which alone has no monotonic reading.
func InBubble() bool {
	now := time.Now()
	return now == now.Round(0) //nolint:staticcheck // Equal ignores the difference sought
}

// Bubble returns a number that no goroutine outside the caller's bubble has.
// The goroutines of a bubble share it, so long as the runtime's traces name
// their bubble.
func Bubble() int64 {
	var buf [160]byte
	_, rest, _ := strings.Cut(string(buf[:runtime.Stack(buf[:], false)]), ", synctest bubble ")
	digits := rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789"))]
	if id, err := strconv.ParseInt(digits, 10, 64); err == nil {
		return id
	}
	return -ID()
}

// RealNow returns the real time since 1970, even in a bubble, or zero where that
// cannot be had.
func RealNow() time.Duration {
	var tv syscall.Timeval
	_ = syscall.Gettimeofday(&tv) // leaves tv zero on js/wasm
	return time.Duration(tv.Sec)*time.Second + time.Duration(tv.Usec)*time.Microsecond
}
