//go:build (amd64 || arm64) && gc && !lockorder_portable

package goruntime

import "unsafe"

const hasWalk = true

// self returns the runtime's record of the goroutine.
func self() unsafe.Pointer

// walk follows the frame pointers from its caller's frame, and stores up to n
// return addresses at pcs. It never reads outside the goroutine's stack.
//
//go:noescape
func walk(pcs *uintptr, n int)

// here is self and an unrolled walk in one call.
//
//go:noescape
func here(site *Site) unsafe.Pointer

// above is here, but skips the first address.
//
//go:noescape
func above(site *Site) unsafe.Pointer
