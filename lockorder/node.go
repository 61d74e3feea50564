//go:build !lockorder_off

package lockorder

import (
	"path"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/sexton/sexton/internal/lockcheck/goruntime"
	"github.com/sexton/sexton/internal/lockgraph"
)

// A tracker is the checker's part of a mutex.
type tracker struct {
	node   atomic.Pointer[node]
	writer *hold // written by whoever has the lock for writing
}

type lockKind uint8

const (
	plainMutex lockKind = iota
	plainRWMutex
	weighted
)

// A node stands for one lock. It lies outside the lock and does not point to
// it, so holding a node keeps no user object alive.
type node struct {
	home  uintptr // the tracker's address, which tells a copy from its original
	id    uint64
	class *lockgraph.Vertex // or nil
	own   atomic.Pointer[lockgraph.Vertex]
	annex atomic.Pointer[annex]

	doubts  atomic.Uint32 // how often its holds have all been put in doubt
	written atomic.Uint32 // the era in which it has had a blocking writer

	// queuedHolders counts its holders that are themselves waiting. While there
	// is none, a wait for the lock closes no ring.
	queuedHolders atomic.Int32

	kind    lockKind
	firstAt goruntime.Site
}

// An annex is the part of a node that most locks never need.
type annex struct {
	mu     goruntime.Mutex
	queues [2][2]*wait // by whether the waiters hold anything, then by mode
	strays strays

	name string // of a semaphore, as is size; neither changes
	size int64
}

// A label is the checker's part of a vertex. It outlives the node.
type label struct {
	name    string // of a class, a semaphore or a kind of lock
	number  uint64 // tells locks of one name apart, or zero
	firstAt goruntime.Site

	marks   *mark         // guarded by reported
	written atomic.Uint32 // the era in which its first writer was checked
}

// A classTag is a nil *T for the class T, or nil for a plain lock.
type classTag any

var (
	classes sync.Map // of reflect.Type to *lockgraph.Vertex

	// Ids grow with time. Classes never die, so theirs are the lowest.
	lastClassID, lastLockID atomic.Uint64
)

const firstLockID = 1 << 32

// known returns the lock's node, or nil if it has none yet.
//
//go:norace
func (t *tracker) known() *node {
	goruntime.Mute()
	n := t.node.Load()
	goruntime.Unmute()
	if n == nil || n.home != goruntime.Addr(t) {
		return nil
	}
	return n
}

// introduce returns the lock's node, which it makes if need be.
//
//go:norace
func (t *tracker) introduce(class classTag, kind lockKind, at *goruntime.Site) *node {
	goruntime.Mute()
	defer goruntime.Unmute()
	for {
		old := t.node.Load()
		if old != nil && old.home == goruntime.Addr(t) {
			return old
		}
		n := newNode(kind)
		n.home, n.firstAt = goruntime.Addr(t), *at
		if class != nil {
			n.class = classOf(class)
		}
		if t.node.CompareAndSwap(old, n) {
			return n
		}
	}
}

//go:norace
func newNode(kind lockKind) *node {
	goruntime.Mute()
	id := firstLockID + lastLockID.Add(1)
	goruntime.Unmute()
	return &node{id: id, kind: kind}
}

//go:norace
func (t *tracker) endWrite() {
	if h := t.writer; h != nil {
		t.writer, h.node = nil, nil
	}
}

//go:norace
func classOf(class classTag) *lockgraph.Vertex {
	goruntime.Mute()
	defer goruntime.Unmute()
	t := reflect.TypeOf(class)
	v, ok := classes.Load(t)
	if !ok {
		v, _ = classes.LoadOrStore(t, &lockgraph.Vertex{
			ID:    lastClassID.Add(1),
			Label: &label{name: t.Elem().String()},
		})
	}
	return v.(*lockgraph.Vertex)
}

// vertex returns what stands for n in the graph: its class if it has one.
//
//go:norace
func (n *node) vertex() *lockgraph.Vertex {
	if n.class != nil {
		return n.class
	}
	return n.instance()
}

// instance returns the vertex for n alone.
//
//go:norace
func (n *node) instance() *lockgraph.Vertex {
	goruntime.Mute()
	v := n.own.Load()
	goruntime.Unmute()
	if v == nil {
		return n.newInstance()
	}
	return v
}

//go:norace
func (n *node) newInstance() *lockgraph.Vertex {
	both := &struct {
		vertex lockgraph.Vertex
		label  label
	}{}
	v, l := &both.vertex, &both.label
	v.ID, v.Label = n.id, l
	l.number = n.id - firstLockID
	switch {
	case n.class != nil:
		l.name = labelOf(n.class).name
	case n.kind == weighted:
		l.name, l.number = n.annexed().name, 0
	case n.kind == plainRWMutex:
		l.name, l.firstAt = "RWMutex", n.firstAt
	default:
		l.name, l.firstAt = "Mutex", n.firstAt
	}
	goruntime.Mute()
	defer goruntime.Unmute()
	n.own.CompareAndSwap(nil, v)
	return n.own.Load()
}

//go:norace
func (n *node) annexed() *annex {
	goruntime.Mute()
	a := n.annex.Load()
	if a == nil {
		n.annex.CompareAndSwap(nil, new(annex))
		a = n.annex.Load()
	}
	goruntime.Unmute()
	return a
}

//go:norace
func (n *node) hasWriter() bool {
	goruntime.Mute()
	ok := n.written.Load() == graph.Era()
	goruntime.Unmute()
	return ok
}

//go:norace
func (n *node) hasDoubts() bool {
	goruntime.Mute()
	defer goruntime.Unmute()
	return n.doubts.Load() != 0
}

//go:norace
func (n *node) name() string { return nameOf(n.vertex()) }

//go:norace
func labelOf(v *lockgraph.Vertex) *label { return v.Label.(*label) }

//go:norace
func nameOf(v *lockgraph.Vertex) string {
	l := labelOf(v)
	name, at := goruntime.Clone(l.name), l.firstAt
	if l.number != 0 {
		name += "#" + strconv.FormatUint(l.number, 10)
	}
	if site := callSite(at[:]); site != "" {
		name += " (" + path.Base(site) + ")"
	}
	return name
}

// callSite returns the file and line of the innermost frame that is the user's.
func callSite(pcs []uintptr) string {
	for _, f := range resolve(pcs) {
		if !strings.HasPrefix(f.function, "sync.") {
			return f.position
		}
	}
	return ""
}
