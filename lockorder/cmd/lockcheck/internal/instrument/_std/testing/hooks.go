package testing

import (
	"fmt"
	"os"
	"runtime"
	"sync"
	"unsafe"
)

func init() {
	if Testing() {
		sync.LockcheckInitTests()
		lockcheckOwn(true) // it is to run TestMain
	}
}

// lockcheckShaken is kept here so that it is never closed.
var lockcheckShaken *os.File

// lockcheckStart is called before the first test.
func (m *M) lockcheckStart() {
	runtime.LockcheckTestAlarm = unsafe.Pointer(m.timer)
	sync.LockcheckStartTests(chatty.prefix())

	// The go command sees these being read, and so keys its test cache by them.
	seed := os.Getenv("LOCKCHECK_SEED")
	if seed == "" || lockcheckShaken != nil {
		return
	}
	log := ^uintptr(0) // the binary may be run by hand, or by a test, with no file in reach
	if dir := os.Getenv("LOCKCHECK_WORK"); dir != "" {
		if f, err := os.OpenFile(dir+string(os.PathSeparator)+"shaken", os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600); err == nil {
			lockcheckShaken, log = f, f.Fd()
		}
	}
	sync.LockcheckStartShaking(seed, log)
}

// lockcheckBegin makes c the test of the calling goroutine and its descendants.
func (c *common) lockcheckBegin() {
	if c.parent != nil { // the root only runs the others
		c.lockcheck = sync.LockcheckBeginTest(c.name, c.parent.lockcheck, c.isSynctest)
		lockcheckOwn(true)
	}
}

// lockcheckLogged shares c's buffered output, which a hang would otherwise lose.
func (c *common) lockcheckLogged() { c.lockcheck.SetLog(c.output) }

// lockcheckEnd fails c if it made a report.
func (c *common) lockcheckEnd() {
	if c.lockcheck == nil {
		return
	}
	lockcheckOwn(false)
	if reports := c.lockcheck.End(); reports != "" {
		c.Error("lockcheck reported during execution of test:" + reports)
	}
}

func (t *T) lockcheckEndTest() {
	failed := t.Failed()
	t.lockcheckEnd()
	if t.lockcheck != nil && !t.Failed() {
		t.lockcheck.Passed()
	} else if !failed && t.Failed() {
		numFailed.Add(1) // for -failfast
	}
}

// lockcheckFinish is called after the last test. It reports whether there was a
// report that no test answers for.
func lockcheckFinish() bool {
	reports := sync.LockcheckEndTests()
	if reports != "" {
		fmt.Print(chatty.prefix(), "testing: lockcheck reported outside of test execution:"+reports, "\n")
	}
	return reports != ""
}

func lockcheckOwn(own bool) (was bool) {
	self := runtime.LockcheckSelf()
	return lockcheckSwap(&self.Own, own)
}

func lockcheckUncheck(unchecked bool) (was bool) {
	self := runtime.LockcheckSelf()
	return lockcheckSwap(&self.Unchecked, unchecked)
}

// lockcheckSwap sets a flag of the goroutine. An earlier one may have had its g,
// in no order that the race detector knows.
//
//go:norace
func lockcheckSwap(flag *bool, value bool) (was bool) {
	was, *flag = *flag, value
	return was
}
