//go:build race

package goruntime

import (
	"runtime"
	"unsafe"
)

// Mute hides the goroutine's locks and atomics from the race detector until
// Unmute, so that they order nothing in the user's program. Calls nest.
//
// Memory that only muted synchronisation protects looks unprotected. It must
// be touched only in go:norace functions, and never through a map, append,
// copy or string operation, which the runtime checks on its own account.
func Mute() { runtime.RaceDisable() }

// Unmute undoes Mute.
func Unmute() { runtime.RaceEnable() }

// Publish tells the race detector that what the goroutine has done so far
// comes before every later Observe of p. Publishers learn nothing of each other.
func Publish[T any](p *T) { runtime.RaceReleaseMerge(unsafe.Pointer(p)) }

// Observe is the other half of Publish.
func Observe[T any](p *T) { runtime.RaceAcquire(unsafe.Pointer(p)) }
