// Package stacks lists the program's goroutines with their pprof labels, which
// only the goroutine profile reveals.
package stacks

import (
	"fmt"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

// A Group is the goroutines that have the same stack and labels.
type Group struct {
	Count  int
	Labels map[string]string
	Frames []Frame // innermost first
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

// String lays the stack out much as a panic does.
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
	byLabel map[label][]Group
}

type label struct{ key, value string }

// With returns the goroutines that carry a label.
func (p *Profile) With(key, value string) []Group { return p.byLabel[label{key, value}] }

// A profile costs time for each goroutine, and a thousand stuck workers ask at
// the same moment, so those who ask while one is being taken share the next.
var (
	next   atomic.Pointer[request]
	taking sync.Mutex // guards each request's profile
)

type request struct{ profile *Profile }

// Take returns a profile that was begun after the call.
func Take() *Profile {
	var r *request
	for r == nil {
		next.CompareAndSwap(nil, new(request))
		r = next.Load()
	}
	taking.Lock()
	defer taking.Unlock()
	if r.profile == nil {
		next.Store(nil)
		var text strings.Builder
		_ = pprof.Lookup("goroutine").WriteTo(&text, 1) // a Builder cannot fail
		r.profile = parse(text.String())
	}
	return r.profile
}

// parse reads records of this form, between blank lines:
//
//	2 @ 0x47d20e 0x4138cb
//	# labels: {"worker":"a/b"}
//	#	0x4d1e24	main.loop+0x24	/src/main.go:12
func parse(text string) *Profile {
	p := &Profile{byLabel: make(map[label][]Group)}
	var g Group
	for line := range strings.SplitSeq(text+"\n", "\n") {
		if labels, ok := strings.CutPrefix(line, "# labels: "); ok {
			g.Labels = parseLabels(labels)
		} else if frame, ok := strings.CutPrefix(line, "#\t"); ok {
			if f := strings.FieldsFunc(frame, func(r rune) bool { return r == '\t' }); len(f) == 3 {
				name, _, _ := strings.Cut(f[1], "+0x")
				g.Frames = append(g.Frames, Frame{name, f[2]})
			}
		} else if count, _, ok := strings.Cut(line, " @"); ok {
			g.Count, _ = strconv.Atoi(count)
		} else {
			for key, value := range g.Labels {
				l := label{key, value}
				p.byLabel[l] = append(p.byLabel[l], g)
			}
			g = Group{}
		}
	}
	return p
}

func parseLabels(s string) map[string]string {
	next := func() (string, bool) {
		s = strings.TrimLeft(s, "{:, ")
		quoted, err := strconv.QuotedPrefix(s)
		s = s[len(quoted):]
		text, _ := strconv.Unquote(quoted)
		return text, err == nil
	}
	labels := make(map[string]string)
	for key, ok := next(); ok; key, ok = next() {
		labels[key], _ = next()
	}
	return labels
}
