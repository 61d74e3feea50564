// Package stacks lists the program's goroutines with their pprof labels, which
// only the goroutine profile reveals.
package stacks

import (
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// A Group is the goroutines that have the same stack and labels.
type Group struct {
	Count  int
	Labels map[string]string
	Frames []Frame // innermost first

	// StackID is equal for the groups of one profile that have the same stack.
	StackID int
}

// A Frame is one call in a stack.
type Frame struct {
	Func string // with its package's import path
	Line string // file:line
}

// Calls reports whether the name of a function on the stack contains name.
func (g Group) Calls(name string) bool {
	return slices.ContainsFunc(g.Frames, func(f Frame) bool { return strings.Contains(f.Func, name) })
}

// Runs reports whether function is on g's stack. Unlike a name given to Calls, it
// cannot go stale.
func Runs[F any](g Group, function F) bool {
	name := runtime.FuncForPC(reflect.ValueOf(function).Pointer()).Name()
	return slices.ContainsFunc(g.Frames, func(f Frame) bool { return f.Func == name })
}

// String formats the stack much as a panic does.
func (g Group) String() string {
	var b strings.Builder
	if g.Count > 1 {
		fmt.Fprintf(&b, "%d goroutines:\n", g.Count)
	}
	for _, f := range g.Frames {
		fmt.Fprintf(&b, "%s\n\t%s\n", f.Func, f.Line)
	}
	return b.String()
}

// A Profile is every labelled goroutine at one moment. It is shared, and must
// not be changed.
type Profile struct {
	byLabel map[string]map[string][]Group // by key, then by value
}

// By returns the goroutines that have a label with this key, by its value.
func (p *Profile) By(key string) map[string][]Group { return p.byLabel[key] }

// With returns the goroutines that carry a label.
func (p *Profile) With(key, value string) []Group { return p.byLabel[key][value] }

// A profile takes time for each goroutine, and many stuck workers may ask at once,
// so the calls that arrive during one capture share the next.
var (
	next      atomic.Pointer[batch]
	captureMu sync.Mutex // guards each batch's profile
)

type batch struct{ profile *Profile }

// Take returns a profile whose capture started after the call did.
func Take() *Profile {
	var b *batch
	for b == nil {
		next.CompareAndSwap(nil, new(batch))
		b = next.Load()
	}
	captureMu.Lock()
	defer captureMu.Unlock()
	if b.profile == nil {
		next.Store(nil)
		b.profile = parse(capture())
	}
	return b.profile
}
