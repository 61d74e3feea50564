package lockcheck

import (
	"sync/atomic"

	"github.com/sexton/sexton/internal/lockcheck/graph"
)

// A LockKind is a type of lock.
type LockKind uint8

// The types of lock.
const (
	KindMutex LockKind = iota
	KindRWMutex
	kindSemaphore
)

// A node stands for one lock. It lies outside the lock and does not point to
// it, so holding a node keeps no user object alive.
type node struct {
	address uintptr // of its State, which tells a copied mutex from the original
	id      uint64
	name    *lockName     // or nil
	class   *graph.Vertex // or nil
	own     atomic.Pointer[graph.Vertex]
	slow    atomic.Pointer[slowPathState]

	holdEpoch atomic.Uint32 // incremented to make all its holds stale
	written   atomic.Uint32 // the epoch in which it has had a blocking writer

	// queuedHolders counts its holders that are themselves waiting. While there
	// is none, a wait for the lock closes no cycle.
	queuedHolders atomic.Int32

	kind    LockKind
	firstAt site
}

// A slowPathState is the part of a node that most locks never need.
type slowPathState struct {
	mu      mutex
	queues  [2][2]*wait // by whether the waiters hold anything, then by mode
	orphans orphanedReads
	size    int64 // of a semaphore; never changes
}

// A lockName is what a host calls a lock, or a class of them.
type lockName struct {
	short string        // for reports
	full  string        // with import paths
	class *graph.Vertex // nil if locks of this name are checked one by one
}

// A label is the checker's part of a vertex. It outlives the node.
type label struct {
	name    *lockName
	number  uint64 // tells locks of one name apart, or zero
	firstAt site   // of a lock that has no name of its own

	reported *dedupEntry   // guarded by dedupMu
	written  atomic.Uint32 // the epoch in which its first writer was checked
}

// Ids grow with time. Classes never die, so theirs are the lowest.
var lastClassID, lastLockID atomic.Uint64

const firstLockID = 1 << 32

var defaultNames = [...]lockName{KindMutex: {short: "Mutex"}, KindRWMutex: {short: "RWMutex"}}

//go:norace
func newLockName(short, full string, class bool) *lockName {
	name := &lockName{short: short, full: full}
	if class {
		raceDisable()
		name.class = &graph.Vertex{ID: lastClassID.Add(1), Label: &label{name: name}}
		raceEnable()
	}
	return name
}

// load and store use an atomic out of the race detector's sight, off the fast path.
func load[T any](a interface{ Load() T }) T {
	raceDisable()
	defer raceEnable()
	return a.Load()
}

func store[T any](a interface{ Store(T) }, v T) {
	raceDisable()
	a.Store(v)
	raceEnable()
}

// loadNode returns the lock's node, or nil if it has none yet.
//
//go:norace
func (s *State) loadNode() *node {
	raceDisable()
	n := s.node.Load()
	raceEnable()
	if n == nil || n.address != addressOf(s) {
		return nil
	}
	return n
}

// ensureNode returns the lock's node, which it makes if need be.
//
//go:norace
func (s *State) ensureNode(tag ClassTag, kind LockKind, at *site) *node {
	raceDisable()
	defer raceEnable()
	for {
		old := s.node.Load()
		if old != nil && old.address == addressOf(s) {
			return old
		}
		n := newNode(kind, nameLock(tag, at))
		n.address, n.firstAt = addressOf(s), *at
		if s.node.CompareAndSwap(old, n) {
			return n
		}
	}
}

//go:norace
func newNode(kind LockKind, name *lockName) *node {
	raceDisable()
	n := &node{id: firstLockID + lastLockID.Add(1), kind: kind, name: name}
	raceEnable()
	if name != nil {
		n.class = name.class
	}
	return n
}

// vertex returns what stands for n in the graph: its class if it has one.
//
//go:norace
func (n *node) vertex() *graph.Vertex {
	if n.class != nil {
		return n.class
	}
	return n.instance()
}

// instance returns the vertex for n alone.
//
//go:norace
func (n *node) instance() *graph.Vertex {
	raceDisable()
	defer raceEnable()
	if v := n.own.Load(); v != nil {
		return v
	}
	both := &struct {
		vertex graph.Vertex
		label  label
	}{}
	v, l := &both.vertex, &both.label
	v.ID, v.Label, l.name = n.id, l, n.name
	if n.kind != kindSemaphore {
		l.number = n.id - firstLockID
	}
	if n.name == nil {
		l.name, l.firstAt = &defaultNames[n.kind], n.firstAt
	}
	n.own.CompareAndSwap(nil, v)
	return n.own.Load()
}

//go:norace
func (n *node) slowPath() *slowPathState {
	raceDisable()
	defer raceEnable()
	if n.slow.Load() == nil {
		n.slow.CompareAndSwap(nil, new(slowPathState))
	}
	return n.slow.Load()
}

//go:norace
func (n *node) hasWriter() bool {
	raceDisable()
	ok := n.written.Load() == orders.Epoch()
	raceEnable()
	return ok
}

// hadStaleHolds reports whether the checker has ever lost track of n's holds.
func (n *node) hadStaleHolds() bool { return load(&n.holdEpoch) != 0 }

func (n *node) String() string { return nameOf(n.vertex()) }

//go:norace
func labelOf(v *graph.Vertex) *label { return v.Label.(*label) }

//go:norace
func nameOf(v *graph.Vertex) string {
	l := labelOf(v)
	name, at := cloneString(l.name.short), l.firstAt
	if l.number != 0 {
		name += "#" + itoa(int64(l.number))
	}
	if position := callSite(at[:]); position != "" {
		name += " (" + position[lastIndexByte(position, '/')+1:] + ")"
	}
	return name
}
