//go:build !race

package goruntime

// Mute does nothing without the race detector.
func Mute() {}

// Unmute does nothing without the race detector.
func Unmute() {}

// Publish does nothing without the race detector.
func Publish[T any](*T) {}

// Observe does nothing without the race detector.
func Observe[T any](*T) {}
