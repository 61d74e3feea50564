package peek

import (
	"runtime"
	"slices"
	"unsafe"
)

// A Site is the innermost return addresses of a stack, padded with zeros.
// It is deep enough to reach past wrappers and sync.Cond to the user's code.
type Site [4]uintptr

// These are set as the package is initialised, and never change.
var (
	fastID = verifyID()

	// Fast reports whether Here may be called.
	Fast = fastID && verifyWalk()
)

// ID returns the number by which stack traces know the calling goroutine.
func ID() int64 {
	if fastID {
		return readID()
	}
	return parseID()
}

// Here fills in site, which must be zero, starting from the caller's caller's
// caller. It returns the goroutine's slot: a number that no other living
// goroutine has. The runtime hands the slots of finished goroutines to new
// ones, so a table of slots is no larger than the runtime's own.
func Here(site *Site) (slot uintptr) {
	return walk(&site[0], len(site), 1)
}

// Slot returns what Here would.
func Slot() uintptr { return walk(nil, 0, 0) }

// SlowHere fills in site as Here does, on any platform.
func SlowHere(site *Site) {
	var pcs Site // keeps site itself off the heap
	runtime.Callers(4, pcs[:])
	*site = pcs
}

// Stack returns the return addresses of the calling goroutine, innermost first.
func Stack() []uintptr {
	var pcs [48]uintptr
	if !Fast {
		return slices.Clone(pcs[:runtime.Callers(2, pcs[:])])
	}
	walk(&pcs[0], len(pcs)-1, 0)
	return slices.Clone(pcs[:slices.Index(pcs[:], 0)])
}

// Addr returns the address of *p, as a number that does not keep it alive.
func Addr[T any](p *T) uintptr { return uintptr(unsafe.Pointer(p)) }

func parseID() int64 {
	var buf [40]byte
	id, _ := traceID(string(buf[:runtime.Stack(buf[:], false)]))
	return id
}

// verifyID checks two goroutines, since the first one's id, 1, is a value that
// the wrong field could hold by chance.
func verifyID() bool {
	if !hasReadID {
		return false
	}
	other := make(chan bool)
	go func() { other <- readID() == parseID() }()
	return <-other && readID() == parseID()
}

func verifyWalk() bool { return hasWalk && walkAgrees(len(Site{})) }

// walkAgrees recurses to give itself frames that no inlining can disturb.
//
//go:noinline
func walkAgrees(depth int) bool {
	if depth > 0 {
		return walkAgrees(depth - 1)
	}
	var got, want Site
	slot := walk(&got[0], len(got), 0)
	runtime.Callers(2, want[:])
	return slot != 0 && got == want
}
