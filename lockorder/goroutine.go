//go:build !lockorder_off

package lockorder

// The checker's state is shared between goroutines, but the race detector must
// not see how, or it would take the checker's synchronisation for the user's.
// So every function that touches it is go:norace and keeps to the rules of
// goruntime.Mute.

import (
	"runtime"
	"sync/atomic"

	"github.com/sexton/sexton/internal/lockcheck/goruntime"
	"github.com/sexton/sexton/internal/lockcheck/hook"
)

// A goroutine is the checker's record of one. Only that goroutine changes it.
// Others rely on it only while it is in a wait queue, and otherwise read single
// words of it, for a report.
type goroutine struct {
	key uint64 // its slot if goruntime.Fast, else its id
	id  int64

	holds *hold // a list that only grows
	used  int32 // the holds after this many are vacant

	// pins counts the calls in progress, unless goruntime.Fast. A record that has
	// been swept out of the table has -1.
	pins atomic.Int32

	waiting atomic.Uint64 // counts each entry to and exit from a queue: odd while in one
	group   *hook.Group
	wait    *wait // reused

	refusals atomic.Uint32 // tries of a read lock that failed while it looked at a ring

	wroteOff uint64 // the id of the lock on which it last wrote off a read hold
}

// goroutines finds a record by its key, with no lock.
//
// Nobody says when a goroutine exits. With slots for keys, a record passes to
// the next goroutine in its slot, so Lock and Unlock never claim or free one.
// With ids for keys, idle records are swept out when the table fills.
var goroutines struct {
	table atomic.Pointer[goroutineTable]
	_     [56]byte
	mu    goruntime.Mutex // guards changes
	count int
}

type goroutineTable struct {
	records []atomic.Pointer[goroutine] // a power of two, at most half full
}

func init() {
	goroutines.table.Store(&goroutineTable{make([]atomic.Pointer[goroutine], 256)})
}

// probe returns the record with the given key, or nil, and its place.
//
//go:norace
func (t *goroutineTable) probe(key uint64) (*goroutine, uint64) {
	for i := key * 0x9e3779b97f4a7c15 >> 32; ; i++ {
		i &= uint64(len(t.records) - 1)
		if g := t.records[i].Load(); g == nil || g.key == key {
			return g, i
		}
	}
}

// enter returns the calling goroutine's record, which is good until leave.
// If at is not nil, it is set to where enter's caller was called from.
//
//go:norace
//go:noinline
func enter(at *goruntime.Site) *goroutine {
	if !goruntime.Fast {
		if at != nil {
			goruntime.SlowHere(at)
		}
		return pin(goruntime.ID())
	}
	var self goruntime.G
	if at != nil {
		self = goruntime.Here(at)
	} else {
		self = goruntime.Self()
	}
	goruntime.Mute()
	g, _ := goroutines.table.Load().probe(self.Slot())
	goruntime.Unmute()
	if g == nil || g.id != self.ID() {
		return inherit(g, self.Slot(), self.ID())
	}
	return g
}

//go:norace
func (g *goroutine) leave() {
	if !goruntime.Fast {
		goruntime.Mute()
		g.pins.Add(-1)
		goruntime.Unmute()
	}
}

// inherit gives a new goroutine the record left in its slot, if there is one
// and it holds nothing.
//
//go:norace
func inherit(g *goroutine, slot uint64, id int64) *goroutine {
	switch {
	case g == nil:
	case g.holding():
		g.bequeath()
	default:
		g.id, g.group, g.wroteOff = id, nil, 0
		if g.wait != nil {
			g.wait.request = nil // its timer is of the old goroutine's bubble
		}
		return g
	}
	return register(slot, id)
}

//go:norace
func pin(id int64) *goroutine {
	goruntime.Mute()
	defer goruntime.Unmute()
	for {
		g, _ := goroutines.table.Load().probe(uint64(id))
		if g == nil {
			return register(uint64(id), id)
		}
		if n := g.pins.Load(); n >= 0 && g.pins.CompareAndSwap(n, n+1) {
			return g
		}
		runtime.Gosched() // let the sweep finish
	}
}

// register puts a new, pinned record in the table.
//
//go:norace
func register(key uint64, id int64) *goroutine {
	g := &goroutine{key: key, id: id}
	goroutines.mu.Lock()
	g.pins.Store(1)
	t := goroutines.table.Load()
	if 2*goroutines.count >= len(t.records) {
		t = t.rebuild()
	}
	old, i := t.probe(key)
	if old == nil {
		goroutines.count++
	}
	t.records[i].Store(g)
	goroutines.mu.Unlock()
	return g
}

// rebuild replaces t with a table that has room.
//
//go:norace
func (t *goroutineTable) rebuild() *goroutineTable {
	goroutines.count = 0
	for i := range t.records {
		if g := t.records[i].Load(); g != nil && !g.sweep() {
			goroutines.count++
		}
	}
	size := 256
	for size < 4*goroutines.count {
		size *= 2
	}
	next := &goroutineTable{make([]atomic.Pointer[goroutine], size)}
	for i := range t.records {
		if g := t.records[i].Load(); g != nil && g.pins.Load() >= 0 {
			_, place := next.probe(g.key)
			next.records[place].Store(g)
		}
	}
	goroutines.table.Store(next)
	return next
}

// sweep marks g for removal if it says nothing, and reports whether it did.
//
//go:norace
func (g *goroutine) sweep() bool {
	if !g.pins.CompareAndSwap(0, -1) {
		return false
	}
	if g.holding() || g.group != nil || g.waiting.Load()%2 == 1 {
		g.pins.Store(0)
		return false
	}
	return true
}

// everyGoroutine returns all the records in the table.
//
//go:norace
func everyGoroutine() []*goroutine {
	goruntime.Mute()
	defer goruntime.Unmute()
	var all []*goroutine
	t := goroutines.table.Load()
	for i := range t.records {
		if g := t.records[i].Load(); g != nil {
			all = append(all, g)
		}
	}
	return all
}
