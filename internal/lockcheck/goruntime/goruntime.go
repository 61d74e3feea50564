package goruntime

import (
	"runtime"
	"slices"
	"strconv"
	"strings"
	"unsafe"
)

// A Site is the innermost return addresses of a stack, padded with zeros.
type Site = [4]uintptr

// These are set as the package is initialised, and never change.
var (
	fastID   = verifyID()
	idOffset = findID()

	// Fast reports whether what Self, Here and Above give can be relied on.
	Fast = idOffset != 0 && walkAgrees(len(Site{}))
)

// ID returns the number by which stack traces know the calling goroutine.
func ID() int64 {
	if fastID {
		return readID()
	}
	return parseID()
}

// A G is the runtime's record of a goroutine.
type G struct{ p unsafe.Pointer }

// Self returns the calling goroutine.
func Self() G { return G{self()} }

// Here is Self, but also fills in site, which must be zero, starting from where
// its caller was called, so long as Here is inlined.
func Here(site *Site) G { return G{here(site)} }

// Above is Here, but starts from where the caller's caller was called.
func Above(site *Site) G { return G{above(site)} }

// Address returns a number that no other living goroutine has. The runtime reuses
// its records, so a table by their addresses is no larger than its own.
func (g G) Address() uint64 { return uint64(uintptr(g.p)) }

// ID returns what the function ID would on that goroutine.
//
//go:norace
func (g G) ID() int64 { return *(*int64)(unsafe.Add(g.p, idOffset)) }

//go:norace
func (g G) word(offset int) int64 { return *(*int64)(unsafe.Add(g.p, offset)) }

// SlowHere fills in site as Above does, on any platform, less so many frames.
func SlowHere(site *Site, skip int) {
	var pcs Site // keeps site itself off the heap
	runtime.Callers(4+skip, pcs[:])
	*site = pcs
}

// Stack returns the return addresses of the calling goroutine, innermost first.
func Stack() []uintptr {
	var pcs [48]uintptr
	if !Fast {
		return slices.Clone(pcs[:runtime.Callers(2, pcs[:])])
	}
	walk(&pcs[0], len(pcs)-1)
	return slices.Clone(pcs[:slices.Index(pcs[:], 0)])
}

// Addr returns the address of *p, as a number that does not keep it alive.
func Addr[T any](p *T) uintptr { return uintptr(unsafe.Pointer(p)) }

func parseID() int64 {
	var buf [40]byte
	digits, _, _ := strings.Cut(string(buf[len("goroutine "):runtime.Stack(buf[:], false)]), " ")
	id, _ := strconv.ParseInt(digits, 10, 64)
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

// findID returns the offset at which a G holds its id, or zero if that is not
// clear.
func findID() int {
	if !hasWalk {
		return 0
	}
	candidates := func() (offsets []int) {
		id := parseID()
		for offset := 8; offset < 256; offset += 8 { // a G is far larger
			if Self().word(offset) == id {
				offsets = append(offsets, offset)
			}
		}
		return offsets
	}
	// A small id may equal another field, such as the status, but not on every
	// goroutine.
	found := [][]int{candidates()}
	other := make(chan []int)
	for range 3 {
		go func() { other <- candidates() }()
		found = append(found, <-other)
	}
	return onlyCommon(found)
}

// onlyCommon returns the one number that is in every list, or else zero.
func onlyCommon(lists [][]int) int {
	common := slices.Clone(lists[0])
	for _, list := range lists[1:] {
		common = slices.DeleteFunc(common, func(n int) bool { return !slices.Contains(list, n) })
	}
	if len(common) != 1 {
		return 0
	}
	return common[0]
}

// walkAgrees recurses to give itself frames that no inlining can disturb.
//
//go:noinline
func walkAgrees(depth int) bool {
	if depth > 0 {
		return walkAgrees(depth - 1)
	}
	var site, next Site
	var got, want [len(site) + 2]uintptr
	here(&site)
	above(&next)
	walk(&got[0], len(got))
	runtime.Callers(2, want[:])
	return got == want && site == Site(want[:]) && next == Site(want[1:])
}
