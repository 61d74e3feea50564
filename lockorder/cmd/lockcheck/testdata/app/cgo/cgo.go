package cgo

// extern void lockInner(void);
// static inline void callBack(void) { lockInner(); }
import "C"

import "sync"

var locks struct{ outer, inner sync.Mutex }

//export lockInner
func lockInner() {
	locks.inner.Lock()
	locks.inner.Unlock()
}

func invert() {
	locks.outer.Lock()
	C.callBack()
	locks.outer.Unlock()

	locks.inner.Lock()
	locks.outer.Lock()
	locks.outer.Unlock()
	locks.inner.Unlock()
}
