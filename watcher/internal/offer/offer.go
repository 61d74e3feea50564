// Package offer gives package watchertest a Send that it can call off.
package offer

// Send is that of a *watcher.Sink[T], given a *T, but it stops waiting for the
// reader if abort is closed. It is set by package watcher.
var Send func(sink, event any, abort <-chan struct{}) (sent bool, err error)
