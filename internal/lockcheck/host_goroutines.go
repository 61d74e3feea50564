package lockcheck

import (
	"runtime"
	"sync/atomic"

	"github.com/sexton/sexton/internal/lockcheck/goruntime"
)

// hostGoroutine is the host's part of a goroutine's record.
type hostGoroutine struct {
	key uint64 // the address of the runtime's record if goruntime.Fast, else the id

	// pins counts the calls in progress, unless goruntime.Fast. A record that has
	// been swept out of the table has -1.
	pins atomic.Int32
}

// goroutines finds a record by its key, with no lock.
//
// Nobody says when a goroutine exits. With addresses for keys, a record passes to
// the next goroutine at its address, so Lock and Unlock never allocate or free one.
// With ids for keys, idle records are swept out when the table fills.
var goroutines struct {
	table atomic.Pointer[goroutineTable]
	_     [56]byte
	mu    mutex // guards changes
	count int
}

type goroutineTable struct {
	records []atomic.Pointer[goroutine] // a power of two, at most half full
}

func init() {
	goroutines.table.Store(&goroutineTable{make([]atomic.Pointer[goroutine], 256)})
	useRecent = goruntime.Fast && sitesAgree()
}

const hashFactor = 0x9e3779b97f4a7c15

// probe returns the record with the given key, or nil, and its place.
//
//go:norace
func (t *goroutineTable) probe(key uint64) (*goroutine, uint64) {
	for i := key * hashFactor >> 32; ; i++ {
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
func enter(at *site) *goroutine {
	if !goruntime.Fast {
		if at != nil {
			goruntime.SlowHere(at, 0)
		}
		return pin(goruntime.ID())
	}
	var self goruntime.G
	if at != nil {
		self = goruntime.Above(at)
	} else {
		self = goruntime.Self()
	}
	raceDisable()
	g, _ := goroutines.table.Load().probe(self.Address())
	raceEnable()
	if g == nil || g.id != self.ID() {
		g = reuseRecord(g, self.Address(), self.ID())
	}
	if useRecent && recordOf(self) != g {
		store(recentFor(self), g)
	}
	return g
}

//go:norace
func (g *goroutine) leave() {
	if !goruntime.Fast {
		raceDisable()
		g.pins.Add(-1)
		raceEnable()
	}
}

// reuseRecord gives a new goroutine the record left at its address, if there is one
// and it holds nothing.
//
//go:norace
func reuseRecord(g *goroutine, address uint64, id int64) *goroutine {
	switch {
	case g == nil:
	case g.holding():
		g.orphanHolds()
		noteExit(g)
	default:
		g.reset(id)
		return g
	}
	return register(address, id)
}

//go:norace
func pin(id int64) *goroutine {
	raceDisable()
	defer raceEnable()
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
	g := &goroutine{hostGoroutine: hostGoroutine{key: key}, id: id}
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

// sweep flags g for removal if it is idle, and reports whether it did.
//
//go:norace
func (g *goroutine) sweep() bool {
	if !g.pins.CompareAndSwap(0, -1) {
		return false
	}
	if g.holding() || g.group != nil || g.waitSeq.Load()%2 == 1 {
		g.pins.Store(0)
		return false
	}
	return true
}

// allGoroutines returns all the records in the table.
//
//go:norace
func allGoroutines() []*goroutine {
	var all []*goroutine
	t := load(&goroutines.table)
	for i := range t.records {
		if g := load(&t.records[i]); g != nil {
			all = append(all, g)
		}
	}
	return all
}
