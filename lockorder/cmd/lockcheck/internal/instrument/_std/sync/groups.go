package lockcheck

import (
	"unsafe"

	"github.com/sexton/sexton/internal/lockcheck/hook"
)

// These are hook.Checker, for catacombs. A group is the program's own hook.Group,
// which has the layout of this copy.

func LockcheckJoin(group unsafe.Pointer)  { GroupChecker{}.Join((*hook.Group)(group)) }
func LockcheckLeave()                     { GroupChecker{}.Leave() }
func LockcheckAwait(group unsafe.Pointer) { GroupChecker{}.Await((*hook.Group)(group)) }
func LockcheckResume()                    { GroupChecker{}.Resume() }
