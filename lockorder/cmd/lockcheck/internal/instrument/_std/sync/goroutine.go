package lockcheck

import (
	"runtime"
	"unsafe"
)

const inferHandoffs = true // other people's code cannot call Disown

func init() {
	hooks := &runtime.LockcheckHooks
	hooks.Record, hooks.Go, hooks.Goexit = setRecord, fanOut, goroutineExits
	hooks.Wait, hooks.Tick, hooks.Exit = noteWait, tick, processExits
	runtime.LockcheckStartWatchdog()
}

// hostGoroutine is the host's part of a goroutine's record.
type hostGoroutine struct {
	g *runtime.LockcheckG // nil once the record is dropped

	spare     *lockEntry // see table.go
	spareLent bool
}

// enter returns the calling goroutine's record. If at is not nil, enter has been
// called by a method of State, for a method of a mutex, and sets at to where that
// was called from. It is in package runtime.
//
//go:linkname lockcheck_enter
//go:noescape
func enter(at *site) *goroutine

func (g *goroutine) leave() {}

// here is enter under another name, and not a wrapper, which would add a frame in
// a build with no inlining.
//
//go:linkname lockcheck_here sync.lockcheck_enter
//go:noescape
func here(at *site) *goroutine

const fastPathInfersHandoffs = true

func hereOnly() *goroutine             { return currentRecord() }
func recordOf(g *goroutine) *goroutine { return g }
func (*goroutine) is(*goroutine) bool  { return true }
func enterFrom(*site) *goroutine       { return enter(nil) }

// setRecord reuses the record of the last goroutine that had the runtime's g.
func setRecord() {
	self := runtime.LockcheckSelf()
	g := (*goroutine)(self.Former)
	if g != nil && !g.dropIfHolding() { // a coroutine exits without the hook
		g.reset(runtime.LockcheckID())
	} else {
		g = &goroutine{hostGoroutine: hostGoroutine{g: self}, id: runtime.LockcheckID()}
	}
	self.Record, self.Former = unsafe.Pointer(g), nil
}

func goroutineExits() {
	if currentRecord().dropIfHolding() {
		runtime.LockcheckSelf().Record = nil
	}
}

// dropIfHolding reports whether a goroutine that has exited left a lock held.
func (g *goroutine) dropIfHolding() bool {
	if !g.holding() {
		return false
	}
	g.orphanHolds()
	g.g = nil
	return true
}

// currentRecord returns the calling goroutine's record, or nil if it has none.
func currentRecord() *goroutine { return (*goroutine)(runtime.LockcheckSelf().Record) }

func allGoroutines() (all []*goroutine) {
	runtime.LockcheckGoroutines(0, func(s runtime.LockcheckStatus) {
		if g := (*goroutine)(s.Record); g != nil {
			all = append(all, g)
		}
	})
	return all
}

func callers() []uintptr {
	var pcs [48]uintptr
	return append([]uintptr(nil), pcs[:runtime.LockcheckCallers(0, pcs[:])]...)
}

func isCheckerFrame(function string) bool {
	return hasPrefix(function, "sync.lockcheck_") || hasPrefix(function, "sync.(*lockcheck_") ||
		hasPrefix(function, "sync.(*Mutex).") || hasPrefix(function, "sync.(*RWMutex).") ||
		hasPrefix(function, "sync.(*Lockcheck") || isLibrary(function)
}

func isHandlerFrame(string) bool { return false }
