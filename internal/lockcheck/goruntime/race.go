//go:build race

package goruntime

import (
	"runtime"
	"unsafe"
)

// RaceDisable hides the goroutine's locks and atomics from the race detector until
// RaceEnable, so that they order nothing in the user's program. Calls nest.
func RaceDisable() { runtime.RaceDisable() }

// RaceEnable undoes RaceDisable.
func RaceEnable() { runtime.RaceEnable() }

// RaceRelease tells the race detector that what the goroutine has done so far
// comes before every later RaceAcquire of p. Callers learn nothing of each other.
func RaceRelease[T any](p *T) { runtime.RaceReleaseMerge(unsafe.Pointer(p)) }

// RaceAcquire is the other half of RaceRelease.
func RaceAcquire[T any](p *T) { runtime.RaceAcquire(unsafe.Pointer(p)) }
