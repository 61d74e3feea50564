//go:build (amd64 || arm64) && gc && !lockorder_portable

package peek

const hasWalk = true

// walk follows the frame pointers from its caller's frame, skips the first
// skip return addresses, and stores up to n of the rest at pcs. It never reads
// outside the goroutine's stack. It returns the address of the runtime's
// record of the goroutine.
//
//go:noescape
func walk(pcs *uintptr, n, skip int) uintptr
