// Package peek lets package watchertest see what package watcher does not export.
package peek

// Merges reports whether a *watcher.Sink merges its events, so that its Send does
// not wait for a reader. It is set by package watcher.
var Merges func(sink any) bool
