package lifecycle

import (
	"sync"
	"unsafe"

	"github.com/sexton/sexton/internal/lockcheck/hook"
)

// lockcheckLocks stands in for hook.Locks. It tells lockcheck's checker who waits
// for a catacomb, and lockorder's too if the program has that.
type lockcheckLocks struct{ library hook.Checker }

func lockcheckWith(library hook.Checker) *lockcheckLocks { return &lockcheckLocks{library} }

func (l *lockcheckLocks) Join(g *hook.Group) {
	if l.library != nil {
		l.library.Join(g)
	}
	sync.LockcheckJoin(unsafe.Pointer(g))
}

func (l *lockcheckLocks) Leave() {
	if l.library != nil {
		l.library.Leave()
	}
	sync.LockcheckLeave()
}

func (l *lockcheckLocks) Await(g *hook.Group) {
	if l.library != nil {
		l.library.Await(g) // first, since it may panic
	}
	sync.LockcheckAwait(unsafe.Pointer(g))
}

func (l *lockcheckLocks) Resume() {
	if l.library != nil {
		l.library.Resume()
	}
	sync.LockcheckResume()
}

func (l *lockcheckLocks) Held() []string {
	if l.library != nil {
		return l.library.Held()
	}
	return nil
}
