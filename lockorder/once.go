//go:build !lockorder_off

package lockorder

import (
	"cmp"
	"hash/maphash"
	"runtime"
	"slices"

	"github.com/sexton/sexton/internal/lockcheck/goruntime"
	"github.com/sexton/sexton/internal/lockgraph"
)

// A finding identifies a violation, so that it is reported once.
type finding struct {
	on    *label // of its youngest vertex, with which the memory of it dies
	key   uint64
	hangs bool   // the goroutine will block for good if the handler returns
	test  *scope // to which it belongs; if nil, the current one
}

// A mark says that a finding is being reported, or has been.
type mark struct {
	key  uint64
	era  lockgraph.Era
	by   *goroutine // whose handler is running; nil once it has returned
	next *mark
}

var (
	reported goruntime.Mutex // guards all marks
	seed     = maphash.MakeSeed()
)

//go:norace
func newFinding(kind Kind, vertices ...*lockgraph.Vertex) finding {
	ids := make([]uint64, len(vertices))
	youngest := vertices[0]
	for i, v := range vertices {
		if ids[i] = v.ID; v.ID > youngest.ID {
			youngest = v
		}
	}
	slices.Sort(ids)
	f := finding{on: labelOf(youngest), key: uint64(kind)}
	for _, id := range slices.Compact(ids) {
		f.key = maphash.Comparable(seed, [2]uint64{f.key, id})
	}
	return f
}

// and returns f narrowed by a detail. The order of the details does not matter.
func (f finding) and(detail string) finding {
	f.key += maphash.String(seed, detail)
	return f
}

// at returns f narrowed to a call site.
func (f finding) at(site goruntime.Site) finding { return f.and(callSite(site[:])) }

// look reports whether f has been dealt with, and if not, who is dealing with
// it: g if it is, else anyone. The caller holds reported.
//
//go:norace
func (f finding) look(g *goroutine) (done bool, by *goroutine) {
	for next := &f.on.marks; *next != nil; {
		m := *next
		if m.era != graph.Era() {
			*next = m.next
			continue
		}
		if m.key == f.key && m.by == nil {
			return true, nil
		}
		if m.key == f.key && (by == nil || m.by == g) {
			by = m.by
		}
		next = &m.next
	}
	return false, by
}

//go:norace
func (f finding) dealtWith() bool {
	reported.Lock()
	defer reported.Unlock()
	done, _ := f.look(nil)
	return done
}

// claim returns a mark if g is to report f, and otherwise whether f is done.
//
// If another goroutine's handler is running, that is usually enough. But it may
// yet panic, and if g is about to hang, g needs that panic too. It cannot wait
// long to find out, since the handler may want a lock that g holds.
//
//go:norace
func (f finding) claim(g *goroutine) (m *mark, done bool) {
	for patience := 1000; ; patience-- {
		reported.Lock()
		done, by := f.look(g)
		yield := by != nil && (by == g || !f.hangs)
		if !done && !yield && (by == nil || patience == 0) {
			m = &mark{key: f.key, era: graph.Era(), by: g, next: f.on.marks}
			f.on.marks = m
		}
		reported.Unlock()
		if m != nil || done || yield {
			return m, done
		}
		runtime.Gosched()
	}
}

// report hands a violation to the handler, unless that has been done. It
// reports whether a handler has returned from it.
//
//go:norace
func (g *goroutine) report(f finding, what describer) (done bool) {
	m, done := f.claim(g)
	if m == nil {
		return done
	}
	defer g.conclude(f, m, &done)
	cmp.Or(f.test, current()).deliver(what.describe(), f.hangs)
	return true
}

// conclude keeps the mark if the handler returned. If not, the call that
// entered the checker is being unwound, so conclude leaves on its behalf.
//
//go:norace
func (g *goroutine) conclude(f finding, m *mark, returned *bool) {
	reported.Lock()
	defer reported.Unlock()
	if *returned {
		m.by = nil
		return
	}
	for next := &f.on.marks; *next != nil; next = &(*next).next {
		if *next == m {
			*next = m.next
			break
		}
	}
	g.leave()
}

// reportInversion reports whether the cycle has been dealt with. writer is the
// first writer whose coming made it a violation, or nil.
//
//go:norace
func (g *goroutine) reportInversion(c lockgraph.Cycle, writer *holding) bool {
	for _, shorter := range c.Shortcuts() {
		if newFinding(Inversion, shorter...).dealtWith() {
			return true
		}
	}
	vertices := make([]*lockgraph.Vertex, len(c))
	for i := range c {
		vertices[i] = c[i].From
	}
	return g.report(newFinding(Inversion, vertices...), inversion{c, writer})
}

//go:norace
func (g *goroutine) reportReentry(first holding, mode lockgraph.Mode, at *goruntime.Site) {
	f := newFinding(Reentry, first.node.vertex()).at(*at)
	if f.hangs = first.mode == write || mode == write; f.hangs {
		f = f.and("hangs") // a second RLock from this line must not have spent the report
	}
	g.report(f, reentry{first, mode})
}

//go:norace
func (g *goroutine) reportHeld(holds []holding, what string, at *goruntime.Site) {
	vertices := make([]*lockgraph.Vertex, len(holds))
	for i, h := range holds {
		vertices[i] = h.node.vertex()
	}
	g.report(newFinding(Held, vertices...).at(*at), held{holds, what})
}

//go:norace
func (g *goroutine) reportNotHeld(n *node, t *tracker, method string, at *goruntime.Site) {
	g.report(newFinding(NotHeld, n.vertex()).at(*at), notHeld{g.id, n, t, method})
}

func deadlockFinding(ring []member) finding {
	var vertices []*lockgraph.Vertex
	for _, m := range ring {
		if m.awaits == nil {
			vertices = append(vertices, m.wants.node.vertex())
		}
	}
	f := newFinding(Deadlock, vertices...)
	f.hangs = true
	return f
}
