// Package goruntime holds all of the module's assembly and unsafe code, for
// the lock checker: who the calling goroutine is, where it was called from, and how
// to stay out of the race detector's sight.
//
// Each shortcut is compared with the runtime's own answer as the program
// starts, and is replaced by a portable one if they differ. The build tag
// lockorder_portable uses the portable ones throughout.
package goruntime
