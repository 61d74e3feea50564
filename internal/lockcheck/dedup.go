package lockcheck

import (
	"runtime"

	"github.com/sexton/sexton/internal/lockcheck/graph"
)

// A violation is what identifies a report, so that it is made once.
type violation struct {
	kind  Kind
	on    *label // of its youngest vertex, whose death frees its dedupEntry
	locks []*graph.Vertex
	hash  uint64
	hangs bool   // the goroutine will block for good if the handler returns
	scope *Scope // to which it belongs; if nil, the reporter's
}

// A dedupEntry says that a violation is being reported, or has been.
type dedupEntry struct {
	hash  uint64
	epoch graph.Epoch
	by    *goroutine     // whose handler is running; nil once it has returned
	cycle *reportedCycle // of a Deadlock
	next  *dedupEntry
}

var dedupMu mutex // guards every dedupEntry

//go:norace
func newViolation(kind Kind, vertices ...*graph.Vertex) violation {
	youngest, hash := vertices[0], uint64(kind)
	for _, v := range distinct(vertices) {
		if hash += mix(v.ID); v.ID > youngest.ID {
			youngest = v
		}
	}
	return violation{kind: kind, on: labelOf(youngest), locks: vertices, hash: hash}
}

// mix is a hash of x. Sums of hashes stand for sets.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// at returns v narrowed to a call site.
func (v violation) at(pcs site) violation {
	for _, c := range callSite(pcs[:]) {
		v.hash = mix(v.hash + uint64(c))
	}
	return v
}

// lookup reports whether v has been reported, and if not, who is reporting it:
// g if it is, else anyone. The caller holds dedupMu.
//
//go:norace
func (v violation) lookup(g *goroutine) (done bool, by *goroutine) {
	for next := &v.on.reported; *next != nil; {
		e := *next
		if e.epoch != orders.Epoch() {
			*next = e.next
			continue
		}
		if e.hash == v.hash && e.by == nil {
			return true, nil
		}
		if e.hash == v.hash && (by == nil || e.by == g) {
			by = e.by
		}
		next = &e.next
	}
	return false, by
}

//go:norace
func (v violation) isReported() bool {
	dedupMu.Lock()
	defer dedupMu.Unlock()
	done, _ := v.lookup(nil)
	return done
}

// reserve returns an entry if g is to report v, and otherwise whether v is done.
//
// If another goroutine's handler is running, that is usually enough. But it may
// yet panic, and if g is about to hang, g needs that panic too. It cannot wait
// long to find out, since the handler may want a lock that g holds.
//
//go:norace
func (v violation) reserve(g *goroutine) (e *dedupEntry, done bool) {
	for tries := 1000; ; tries-- {
		dedupMu.Lock()
		done, by := v.lookup(g)
		skip := by != nil && (by == g || !v.hangs)
		if !done && !skip && (by == nil || tries == 0) {
			e = &dedupEntry{hash: v.hash, epoch: orders.Epoch(), by: g, next: v.on.reported}
			v.on.reported = e
		}
		dedupMu.Unlock()
		if e != nil || done || skip {
			return e, done
		}
		runtime.Gosched()
	}
}

// report describes and delivers a violation, unless that has been done. It
// reports whether a handler has returned from it.
//
//go:norace
func (g *goroutine) report(v violation, describe func(*Report)) (done bool) {
	e, done := v.reserve(g)
	if e == nil {
		return done
	}
	defer g.finishReport(v, e, &done)
	g.deliver(v, e, describe)
	return true
}

// deliver is report for a violation that may have been reported before.
//
//go:norace
func (g *goroutine) deliver(v violation, e *dedupEntry, describe func(*Report)) {
	r := &Report{Kind: v.kind, Hangs: v.hangs, Time: now()}
	if v.kind == Deadlock {
		r.deadlock = e
	}
	for _, lock := range v.locks {
		r.addName(lock)
	}
	describe(r)
	if r.Workers = distinct(r.Workers); v.scope == nil {
		v.scope = scopeOf(g)
	}
	v.scope.deliver(r)
}

// finishReport keeps the entry if the handler returned. If not, the call that
// entered the checker is being unwound, so finishReport leaves on its behalf.
//
//go:norace
func (g *goroutine) finishReport(v violation, e *dedupEntry, returned *bool) {
	dedupMu.Lock()
	defer dedupMu.Unlock()
	if *returned {
		e.by = nil
		return
	}
	e.epoch = 0 // for lookup to drop
	g.leave()
}
