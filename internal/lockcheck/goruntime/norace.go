//go:build !race

package goruntime

// RaceDisable does nothing without the race detector.
func RaceDisable() {}

// RaceEnable does nothing without the race detector.
func RaceEnable() {}

// RaceRelease does nothing without the race detector.
func RaceRelease[T any](*T) {}

// RaceAcquire does nothing without the race detector.
func RaceAcquire[T any](*T) {}
