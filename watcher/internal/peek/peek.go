// Package peek lets package watchertest reach what package watcher does not export.
package peek

// Offer is the Send of a *watcher.Sink[T], given a *T, but it stops waiting for
// the reader if abort is closed. It is set by package watcher.
var Offer func(sink, event any, abort <-chan struct{}) (sent bool, err error)
