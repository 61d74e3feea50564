package lockcheck

import (
	"sync/atomic"

	"github.com/sexton/sexton/internal/lockcheck/graph"
)

// A lockName is what a host calls a lock, or a class of them.
type lockName struct {
	hostName //nolint:unused // by the library's host

	short string        // for reports; if empty, they give a number and a line
	full  string        // with import paths
	class *graph.Vertex // nil if locks of this name are checked one by one

	provisional bool // ask the host again at other sites
}

// A label is the checker's part of a vertex. It outlives the node.
type label struct {
	name    *lockName
	number  uint64 // tells locks of one name apart, or zero
	firstAt site

	kind    LockKind
	written atomic.Uint32 // the epoch in which its first writer was checked

	// These are guarded by dedupMu.
	longWaitIn graph.Epoch // when it was last a LongWait, as is longWaitAt
	longWaitAt int64
	reported   *dedupEntry
}

//go:norace
func newLockName(short, full string, class bool) *lockName {
	name := &lockName{short: short, full: full}
	if class {
		raceDisable()
		name.class = &graph.Vertex{ID: lastClassID.Add(1), Permanent: true, Label: &label{name: name}}
		raceEnable()
	}
	return name
}

// updateName asks the host for a better name than n's provisional one.
//
//go:norace
func (n *node) updateName(at *site) {
	if n.firstAt[0] == 0 {
		n.firstAt = *at
	} else if n.name != nil && n.isFirstAt(at) {
		return
	}
	n.rename(nameLock(nil, at))
}

// hasBetterName reports whether updateName has anything to do.
//
//go:norace
func (n *node) hasBetterName(at *site) bool {
	return n.name == nil || n.firstAt[0] == 0 || !n.isFirstAt(at) && n.prefers(nameLock(nil, at))
}

// isFirstAt compares word by word, as at was just written: a wider load would stall.
//
//go:norace
func (n *node) isFirstAt(at *site) bool {
	return n.firstAt[0] == at[0] && n.firstAt[1] == at[1] && n.firstAt[2] == at[2] && n.firstAt[3] == at[3]
}

// prefers reports whether the name is better than n's own.
//
//go:norace
func (n *node) prefers(name *lockName) bool {
	return name != nil && (n.name == nil || !name.provisional || name.class != nil && n.name.class == nil)
}

// rename gives n the name, if it prefers that.
//
//go:norace
func (n *node) rename(name *lockName) {
	if !n.prefers(name) {
		return
	}
	raceDisable()
	own := n.own.Load()
	if own != nil {
		labelOf(own).name = name
	}
	// A lock that has orders of its own would lose them by joining a class.
	if (own == nil || n.class != nil) && name.class != nil {
		n.class = name.class
		n.written.Store(0)
	}
	raceEnable()
	n.name, n.provisional = name, name.provisional
}

func (n *node) String() string { return nameOf(n.vertex()) }

//go:norace
func labelOf(v *graph.Vertex) *label { return v.Label.(*label) }

//go:norace
func nameOf(v *graph.Vertex) string {
	l := labelOf(v)
	at, number := l.firstAt, ""
	if l.number != 0 {
		number = "#" + itoa(int64(l.number))
	}
	if n := l.name; n != nil && n.short != "" {
		return cloneString(n.short) + number
	}
	name := "Mutex" + number
	if l.kind == KindRWMutex {
		name = "RW" + name
	}
	if position := callSite(at[:]); position != "" {
		name += " (" + position[lastIndexByte(position, '/')+1:] + ")"
	}
	return name
}
