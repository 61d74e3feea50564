package runtime

import (
	"internal/runtime/sys"
	"unsafe"
)

// A LockcheckFile has the names of the locks that one source file takes.
type LockcheckFile struct {
	Path  string // as stacks have it
	Sites string
	Next  *LockcheckFile
}

// LockcheckFiles is the list of them, newest first.
var LockcheckFiles *LockcheckFile

// lockcheckRegister is called by the file that lockcheck adds to a package, as
// that is initialised. It is here because not every package imports sync.
//
//go:linkname lockcheckRegister
//go:noinline
func lockcheckRegister(sites string) bool {
	f := new(LockcheckFile)
	pc := sys.GetCallerPC() - 1
	f.Path, _ = funcline1(findfunc(pc), pc, false)
	f.Sites, f.Next = sites, LockcheckFiles
	atomicstorep(unsafe.Pointer(&LockcheckFiles), unsafe.Pointer(f))
	return true
}
