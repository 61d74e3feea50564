package lockcheck

import (
	"sync/atomic"

	"github.com/sexton/sexton/internal/lockcheck/goruntime"
)

// The fast path cannot afford a call of enter, so this is enter in pieces that are
// small enough to be inlined. A host may also define here as enter, and the rest to
// suit.

// recent has the record that was last used at each address, or one near it.
var recent [4096]atomic.Pointer[goroutine]

// useRecent is false, and recent stays empty, unless here fills in a site as enter
// does. It does not in a build with no inlining.
var useRecent bool

// Tests that set inferHandoffs turn the fast path off, to spare it two checks.
const fastPathInfersHandoffs = false

//go:noinline
func sitesAgree() bool {
	var a, b site
	here(&a)
	enter(&b)
	return a == b
}

// here returns the calling goroutine, and fills in at as enter would. hereOnly only
// returns it.
func here(at *site) goruntime.G { return goruntime.Here(at) }
func hereOnly() goruntime.G     { return goruntime.Self() }

// The runtime's records are more than 256 bytes apart.
func recentFor(self goruntime.G) *atomic.Pointer[goroutine] {
	return &recent[self.Address()/256%uint64(len(recent))]
}

// recordOf returns nil, or a record that is to be checked with is. It needs no leave.
func recordOf(self goruntime.G) *goroutine {
	raceDisable()
	g := recentFor(self).Load()
	raceEnable()
	return g
}

//go:norace
func (g *goroutine) is(self goruntime.G) bool { return g.id == self.ID() }

// enterFrom is enter for a slow path, whose caller has passed at to here, unless
// it is nil.
//
//go:norace
//go:noinline
func enterFrom(at *site) *goroutine {
	if !useRecent && at != nil {
		goruntime.SlowHere(at, 1)
	}
	self := hereOnly()
	if g := recordOf(self); g != nil && g.is(self) {
		return g
	}
	return enter(nil)
}
