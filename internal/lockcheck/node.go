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

	kind        LockKind
	provisional bool // a better name may be found at another site
	wasGate     bool // the graph may have its id
	firstAt     site
}

// A slowPathState is the part of a node that most locks never need.
type slowPathState struct {
	mu      mutex
	queues  [2][2]*wait // by whether the waiters hold anything, then by mode
	orphans orphanedReads
	size    int64 // of a semaphore; never changes

	orphanedWriter *hold                         // disowned, or left by a goroutine that has exited
	cycle          atomic.Pointer[reportedCycle] // the last with a wait for the lock
	longWaitIn     atomic.Uint32                 // the epoch in which the present hold was a LongWait
}

// Ids grow with time. Classes never die, so theirs are the lowest.
var lastClassID, lastLockID atomic.Uint64

const firstLockID = 1 << 32

// load and store use an atomic out of the race detector's sight, off the fast path.
func load[T any](a interface{ Load() T }) T {
	raceDisable()
	v := a.Load()
	raceEnable()
	return v
}

func store[T any](a interface{ Store(T) }, v T) {
	raceDisable()
	a.Store(v)
	raceEnable()
}

//go:norace
func (n *node) isOf(s *State) bool { return n.address == addressOf(s) }

// anyNode returns what s points to, which in a copied mutex is the original's node.
//
//go:norace
func (s *State) anyNode() *node {
	raceDisable()
	n := s.node.Load()
	raceEnable()
	return n
}

// loadNode returns the lock's node, or nil if it has none yet.
//
//go:norace
func (s *State) loadNode() *node {
	if n := s.anyNode(); n != nil && n.isOf(s) {
		return n
	}
	return nil
}

// ensureNode returns the lock's node, which it makes if need be.
//
//go:norace
func (s *State) ensureNode(tag ClassTag, kind LockKind, at *site) *node {
	raceDisable()
	defer raceEnable()
	for {
		old := s.node.Load()
		if old != nil && old.isOf(s) {
			if old.provisional {
				old.updateName(at)
			}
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
		n.class, n.provisional = name.class, name.provisional
	}
	return n
}

// adopt gives s a node that the host has allocated along with it. Nobody else can
// see either yet. The lock is named at its first request.
//
//go:norace
func (s *State) adopt(n *node, kind LockKind) {
	raceDisable()
	n.address, n.id, n.kind, n.provisional = addressOf(s), firstLockID+lastLockID.Add(1), kind, true
	s.node.Store(n)
	raceEnable()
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
	v.ID, v.Label, l.name, l.kind, l.firstAt = n.id, l, n.name, n.kind, n.firstAt
	if n.kind != kindSemaphore {
		l.number = n.id - firstLockID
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
