package runtime

import (
	"internal/goarch"
	"internal/runtime/sys"
	"unsafe"
)

// A LockcheckG is lockcheck's part of a g.
type LockcheckG struct {
	Record unsafe.Pointer // the checker's, or nil
	Former unsafe.Pointer // the Record of the last goroutine that had the g, or nil
	Test   unsafe.Pointer // that started the goroutine or an ancestor of it, or nil

	Own       bool // it is running the code of a test, which ends only when it does
	Unchecked bool // its locks are plain ones for now
	user      bool // it is not one of the runtime's own

	parks     uint32 // how often it has blocked
	seenParks uint32 // the watchdog's copy of parks, and when it first saw that value
	seenAt    int64

	nap note // on which shaking sleeps
}

// LockcheckHooks are the calls that the runtime makes into package sync. They
// are set as that package is initialised.
var LockcheckHooks struct {
	Record func() // set the goroutine's Record
	Go     func() // a goroutine with a Record is about to start another
	Goexit func() // a goroutine with a Record is about to exit
	Wait   func() // while shaking, one may be about to block with no other way out
	Tick   func() // on the watchdog
	Exit   func() // the process is about to exit with status 0
}

// LockcheckSelf returns the calling goroutine's part.
func LockcheckSelf() *LockcheckG { return &getg().lockcheck }

// LockcheckID returns the calling goroutine's number.
func LockcheckID() int64 { return int64(getg().goid) }

// lockcheckInherit starts a user's goroutine off in its parent's test.
func lockcheckInherit(child, parent *g) {
	child.lockcheck.Test, child.lockcheck.user = parent.lockcheck.Test, true
}

func lockcheckGo() {
	if lockcheckShaking {
		lockcheckShakeOperation(false)
	}
	if gp := getg(); gp.lockcheck.Record != nil && lockcheckInUserCode(gp) {
		LockcheckHooks.Go()
	}
}

func lockcheckGoexit() {
	if getg().lockcheck.Record != nil {
		LockcheckHooks.Goexit()
	}
}

// lockcheckDestroy readies a g for its next goroutine.
func lockcheckDestroy(gp *g) {
	l := &gp.lockcheck
	if l.Record != nil {
		l.Record, l.Former = nil, l.Record
	}
	l.Test, l.Own, l.Unchecked, l.user = nil, false, false, false
	l.parks++
}

// lockcheckInUserCode reports whether gp may block and allocate.
func lockcheckInUserCode(gp *g) bool {
	mp := gp.m
	return gp == mp.curg && mp.locks == 0 && mp.mallocing == 0 && mp.preemptoff == "" && !gp.lockcheck.Unchecked
}

const lockcheckFramePointers = goarch.IsAmd64 == 1 || goarch.IsArm64 == 1

// LockcheckCallers fills pcs with return addresses, leaving out skip frames: with
// none, the first is that of its caller. It returns how many it stored.
//
//go:noinline
func LockcheckCallers(skip int, pcs []uintptr) int {
	if !lockcheckFramePointers {
		return callers(skip+2, pcs)
	}
	// The runtime adjusts fp if the stack moves. A frame pointer that leaves the
	// stack was saved by C.
	gp, n := getg(), -1-skip
	for fp := unsafe.Pointer(getfp()); n < len(pcs) && uintptr(fp)-gp.stack.lo < gp.stack.hi-gp.stack.lo; n++ {
		if n >= 0 {
			pcs[n] = *(*uintptr)(add(fp, goarch.PtrSize))
		}
		fp = *(*unsafe.Pointer)(fp)
	}
	return max(n, 0)
}

// lockcheckEnter is the checker's enter, which every Lock calls. It returns the
// goroutine's Record. If at is not nil, it also does LockcheckCallers(2, at[:]),
// unrolled.
//
//go:linkname lockcheckEnter sync.lockcheck_enter
func lockcheckEnter(at *[4]uintptr) unsafe.Pointer {
	gp := getg()
	if at != nil && !lockcheckFramePointers {
		callers(3, at[:])
	} else if at != nil {
		type frame struct {
			caller *frame
			pc     uintptr
		}
		var f *frame
		if goarch.IsAmd64 == 1 { // spare the call
			f = (*frame)(unsafe.Pointer(sys.GetCallerSP() - unsafe.Sizeof(*f)))
		} else {
			f = (*frame)(unsafe.Pointer(getfp()))
		}
		f = f.caller.caller
		low, size := gp.stack.lo, gp.stack.hi-gp.stack.lo
		if at[0], f = f.pc, f.caller; uintptr(unsafe.Pointer(f))-low < size {
			if at[1], f = f.pc, f.caller; uintptr(unsafe.Pointer(f))-low < size {
				if at[2], f = f.pc, f.caller; uintptr(unsafe.Pointer(f))-low < size {
					at[3] = f.pc
				}
			}
		}
	}
	if gp.lockcheck.Record == nil {
		LockcheckHooks.Record()
	}
	return gp.lockcheck.Record
}

// LockcheckWrite writes to a file descriptor, or a handle on Windows.
func LockcheckWrite(fd uintptr, s string) {
	for tries := 0; len(s) > 0 && tries < 1000; {
		if n := write(fd, noescape(unsafe.Pointer(unsafe.StringData(s))), int32(len(s))); n > 0 {
			s = s[n:]
		} else { // perhaps a full pipe that does not block
			tries++
			usleep(1000)
		}
	}
}

// LockcheckExit ends the process at once.
func LockcheckExit(status int32) { exit(status) }

func lockcheckBeforeExit(status int) {
	if status == 0 && LockcheckHooks.Exit != nil {
		LockcheckHooks.Exit()
	}
}

// LockcheckNanotime returns monotonic time, which is real even in a bubble.
func LockcheckNanotime() int64 { return nanotime() }

// LockcheckUnixNano returns the time of day, which is real even in a bubble.
func LockcheckUnixNano() int64 {
	sec, nsec, _ := time_now()
	return sec*1e9 + int64(nsec)
}
