package inert

import (
	"example.com/sexton/catacomb"
	"example.com/sexton/watcher"
	"lib"
)

type callback func(*watcher.Watcher[int])

func read(w *watcher.Watcher[int]) { <-w.Changes() }

func withUnregistered(work callback) {
	work(lib.Machines()) // want `read but never registered`
}

func withRegistered(c *catacomb.Catacomb, work callback) {
	w := lib.Machines()
	c.Add(w)
	work(w)
}

// In each of these, some callback may register the watcher.

func withOneThatAdds(work callback) { work(lib.Machines()) }
func WithExported(work callback)    { work(lib.Machines()) }
func withAsValue(work callback)     { work(lib.Machines()) }
func withUnknown(work callback)     { work(lib.Machines()) }

func withReplaced(work, other callback) {
	work = other
	work(lib.Machines())
}

func passOn(work callback) { withUnregistered(work) }

func callers(c *catacomb.Catacomb, unknown []callback, later func(func(callback))) {
	withUnregistered(read)
	passOn(func(w *watcher.Watcher[int]) { <-w.Changes() })
	withRegistered(c, read)
	withOneThatAdds(read)
	withOneThatAdds(func(w *watcher.Watcher[int]) { c.Add(w) })
	WithExported(read)
	withAsValue(read)
	later(withAsValue)
	withUnknown(read)
	withUnknown(unknown[0])
	withReplaced(read, unknown[0])

	local := func(work callback) {
		work(lib.Machines()) // want `read but never registered`
	}
	local(read)
}
