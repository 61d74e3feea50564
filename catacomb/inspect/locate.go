package inspect

import (
	"cmp"
	"fmt"
	"net/url"
	"path"
	"reflect"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"github.com/sexton/sexton/internal/lifecycle"
	"github.com/sexton/sexton/internal/stacks"
)

// locateBlocked sets blockedIn for each node whose problem is that it does not move on.
func (t *tree) locateBlocked(profile goroutineProfile) {
	byStack := make(map[int]string)
	for _, n := range t.nodes {
		if stack := n.reportedStack(); stack != "" && n.kind != noProblem {
			n.blockedIn = truncate(thisProgram().locate(parseFrames(stack)), maxPath)
			continue
		}
		if n.ordinal > 0 || !n.isBlocked() {
			continue
		}
		samePath := n.entry.nodes
		if slices.ContainsFunc(samePath, func(other *node) bool { return other.kind != n.kind }) {
			continue // its goroutines are mixed with those of workers that are not blocked
		}
		var lines []string
		for _, g := range n.ownGoroutines(profile) {
			if byStack[g.StackID] == "" {
				byStack[g.StackID] = thisProgram().locate(g.Frames)
			}
			lines = append(lines, byStack[g.StackID])
		}
		slices.Sort(lines)
		text := joinFirst(slices.Compact(lines), maxLocations, func(line string) string { return truncate(line, maxPath) })
		for _, n := range samePath {
			n.blockedIn = text
		}
	}
}

func (n *node) reportedStack() string { return detail[string](n, lifecycle.DetailStack) }

// parseFrames is the reverse of [stacks.Group.String].
func parseFrames(stack string) (frames []stacks.Frame) {
	function := ""
	for line := range strings.SplitSeq(stack, "\n") {
		if file, indented := strings.CutPrefix(line, "\t"); indented {
			frames = append(frames, stacks.Frame{Func: function, Line: file})
		}
		function = line
	}
	return frames
}

// maxLocations is how many lines are given for workers that share a path.
const maxLocations = 10

func (n *node) isBlocked() bool {
	switch n.kind {
	case deadlocked, stuck, unresponsive:
		return true
	case waiting, overdue:
		return n.State == lifecycle.StateStarting
	}
	return false
}

// ownGoroutines returns the goroutines that were started to run n, or to call its Report
// if that is what blocks. Others may have inherited its label.
func (n *node) ownGoroutines(profile goroutineProfile) []stacks.Group {
	var groups []stacks.Group
	for _, label := range n.entry.labels {
		groups = append(groups, profile.workers[label]...)
	}
	started := lifecycle.RunsEntry
	switch {
	case n.kind == unresponsive && n.owner == nil:
		groups, started = slices.Clone(profile.reportCallers), callsRoot
	case n.kind == unresponsive:
		started = lifecycle.RunsReport
	}
	return slices.DeleteFunc(groups, func(g stacks.Group) bool { return !started(g) })
}

func callsRoot(g stacks.Group) bool { return stacks.Runs(g, (*source).run) }

// A program knows which module each function of a binary comes from.
type program struct {
	main    string          // the main module's path, if known
	modules map[string]bool // that and its dependencies', as far as they are known
	goroot  string          // the standard library's directory; empty under -trimpath
}

var thisProgram = sync.OnceValue(func() program {
	p := program{modules: map[string]bool{sexton: true}}
	if info, ok := debug.ReadBuildInfo(); ok {
		p.main, p.modules[info.Main.Path] = info.Main.Path, true
		for _, dep := range info.Deps {
			p.modules[dep.Path] = true
		}
	}
	pc := reflect.ValueOf(runtime.Stack).Pointer()
	file, _ := runtime.FuncForPC(pc).FileLine(pc)
	p.goroot = strings.TrimSuffix(path.Dir(file), "runtime")
	return p
})

// sexton is this module's path.
var sexton = strings.TrimSuffix(reflect.TypeFor[source]().PkgPath(), "/catacomb/inspect")

// locate names the innermost frame that is the program's own. If none is from the main
// module, the program is whichever module the outermost frame is from.
func (p program) locate(frames []stacks.Frame) string {
	if len(frames) == 0 {
		return ""
	}
	origins := make([]string, len(frames))
	outermost := ""
	for i, f := range frames {
		origins[i] = p.origin(f)
		outermost = cmp.Or(origins[i], outermost)
	}
	i := slices.Index(origins, "main")
	if i < 0 && outermost != "" {
		i = slices.Index(origins, outermost)
	}
	if i < 0 {
		i = slices.IndexFunc(frames, func(f stacks.Frame) bool {
			return !hasAnyPrefix(f.Func, "runtime.", "internal/", "sync.", "time.")
		})
	}
	f := frames[max(i, 0)]
	return fmt.Sprintf("%s (%s)", path.Base(f.Func), path.Base(f.Line))
}

// origin returns the module that f is from, or its package if that is unknown. It is
// "main" for the main module, and empty for Sexton and the standard library.
func (p program) origin(f stacks.Frame) string {
	dir, base := path.Split(f.Func)
	base, _, _ = strings.Cut(base, ".")
	base, _ = url.PathUnescape(base) // a dot in it is written %2e
	pkg, isTest := strings.CutSuffix(dir+base, "_test")

	module := pkg
	for module != "" && !p.modules[module] {
		module = module[:max(0, strings.LastIndexByte(module, '/'))]
	}
	host, _, _ := strings.Cut(pkg, "/")
	switch {
	case pkg == "main" || isTest:
		return "main"
	case p.goroot != "" && strings.HasPrefix(f.Line, p.goroot):
		return ""
	case strings.HasPrefix(pkg, sexton+"/") && !strings.HasPrefix(pkg, sexton+"/examples/"):
		return ""
	case module != "" && module == p.main:
		return "main"
	case module == "" && p.goroot == "" && !strings.Contains(host, "."):
		return ""
	}
	return cmp.Or(module, pkg)
}

func hasAnyPrefix(s string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(s, prefix) })
}
