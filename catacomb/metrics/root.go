package metrics

import (
	"reflect"
	"sync/atomic"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/inspect"
)

// A watchedRoot stands between a root and [inspect.Problems], and keeps a summary of
// the report that passes. So a scrape takes one report, and inspect bounds the wait
// for it and contains its panic.
type watchedRoot struct {
	root catacomb.Reporter
	last atomic.Pointer[summary]
}

// A reading is what one scrape learns of a root.
type reading struct {
	problems []inspect.Problem
	summary  *summary // of the last report that it gave, or nil
}

func (w *watchedRoot) read() reading {
	problems := inspect.Problems(w)
	return reading{problems, w.last.Load()}
}

func (w *watchedRoot) Report() catacomb.Report {
	r := w.root.Report()
	w.last.Store(summarize(&r))
	return r
}

// Unwrap gives inspect the root itself, whose catacomb it trusts above its report.
func (w *watchedRoot) Unwrap() catacomb.Reporter { return w.root }

func (w *watchedRoot) isDead() bool {
	if v := reflect.ValueOf(w.root); v.Kind() == reflect.Pointer && v.IsNil() {
		return false
	}
	var dead <-chan struct{}
	if root, ok := w.root.(interface{ Dead() <-chan struct{} }); ok {
		dead = root.Dead()
	}
	select {
	case <-dead:
		return true
	default:
		last := w.last.Load() // for a root that has no channel, such as an engine
		return last != nil && last.dead
	}
}

func (w *watchedRoot) is(root catacomb.Reporter) bool {
	return (root == nil || reflect.ValueOf(root).Comparable()) && w.root == root
}
