package lockcheck

import (
	"runtime"
	"unsafe"
)

// A LockcheckTest is a test, a benchmark or a fuzz target. It does not point to its
// testing.T, or whatever that can reach would never be proved stuck.
type LockcheckTest struct {
	name    string
	parent  *LockcheckTest
	bubble  bool   // it is the T that synctest.Test makes, and has its parent's name
	hash    uint64 // of the name of its top-level test
	began   int64
	over    bool
	reports string // a line for each
	log     []byte // what package testing would print if the test failed
}

// A Scope is where a report goes: a test, or nil for the process.
type Scope = LockcheckTest

var tests struct {
	binary  bool // the program is a test binary
	started bool
	framing string // starts each line that go test -json is to parse

	hung    *Scope // the test of the first hang
	abortAt int64  // unless it has ended by then; zero if nothing has hung
}

func currentTest() *Scope { return (*Scope)(runtime.LockcheckSelf().Test) }

func scopeOf(g *goroutine) *Scope {
	if self := g.g; self != nil {
		return (*Scope)(self.Test)
	}
	return nil
}

func scopeOfID(id int64) (test *Scope) {
	runtime.LockcheckGoroutines(0, func(s runtime.LockcheckStatus) {
		if s.ID == id {
			test = (*Scope)(s.Test)
		}
	})
	return test
}

func (s *Scope) ended() bool { return s != nil && s.over }

// isTest is false so that a wait never asks for a look: the watchdog decides that.
func (s *Scope) isTest() bool { return false }

// within reports whether s is outer or one of its subtests. All are within nil.
func (s *Scope) within(outer *Scope) bool {
	for s != nil && s != outer {
		s = s.parent
	}
	return s == outer
}

func (s *Scope) testName() string {
	if s == nil {
		return ""
	}
	return cloneString(s.name)
}

func workerName(g *goroutine) string { return scopeOf(g).testName() }

// LockcheckInitTests is called as a test binary is initialised.
func LockcheckInitTests() { tests.binary, runtime.LockcheckNoTinyAllocs = true, true }

// LockcheckStartTests is called before the first test.
func LockcheckStartTests(framing string) { tests.started, tests.framing = true, framing }

// LockcheckBeginTest makes the calling goroutine, and its descendants, a new test's.
func LockcheckBeginTest(name string, parent *LockcheckTest, bubble bool) *LockcheckTest {
	s := &Scope{name: name, parent: parent, bubble: bubble, began: runtime.LockcheckNanotime()}
	if parent != nil {
		s.hash = parent.hash
	} else {
		s.hash = hashString(name)>>32 | 1
	}
	logShaken("begin ", s)
	runtime.LockcheckSelf().Test = unsafe.Pointer(s)
	return s
}

// End returns the summaries of the test's reports, each after a newline.
func (s *Scope) End() string {
	commitOrders(s)
	if !s.bubble {
		lookAtEnd(s)
	}
	reports.mu.Lock()
	defer reports.mu.Unlock()
	s.over = true
	return cloneString(s.reports)
}

// SetLog is called when the test's buffered output changes. s may be nil.
func (s *Scope) SetLog(log []byte) {
	if s != nil {
		reports.mu.Lock()
		s.log = log
		reports.mu.Unlock()
	}
}

// Passed is called after End if the test has not failed.
func (s *Scope) Passed() { logShaken("pass ", s) }

// LockcheckEndTests is End for all that no test has answered for.
func LockcheckEndTests() string {
	commitOrders(nil)
	lookAtEnd(nil)
	reports.mu.Lock()
	defer reports.mu.Unlock()
	outside := cloneString(reports.outside)
	reports.outside = ""
	return outside
}

// running returns s, or the innermost test around it that has not ended, or nil.
func (s *Scope) running() *Scope {
	for s.ended() {
		s = s.parent
	}
	return s
}

// fail has a report fail the test that answers for s.
func (s *Scope) fail(summary string, repeated bool) {
	reports.mu.Lock()
	defer reports.mu.Unlock()
	list := &reports.outside
	if s = s.running(); s != nil {
		list = &s.reports
	}
	if !repeated || *list == "" && s != nil {
		*list += "\n" + summary
	}
}

// hang is called when a goroutine of s has hung. That ends a program. A test may
// yet end, and let the others run, unless the goroutine is its own.
func (s *Scope) hang(own bool) {
	if !tests.started {
		exit()
	}
	reports.mu.Lock()
	defer reports.mu.Unlock()
	abortAt := runtime.LockcheckNanotime() + hangGrace
	if own {
		abortAt = 1
	}
	if tests.abortAt == 0 || tests.hung.ended() || own {
		tests.hung, tests.abortAt = s, abortAt
	}
}

// abort ends a test binary, saying what package testing would have of s.
func (s *Scope) abort() {
	reports.mu.Lock() // for good
	for s = s.running(); s != nil; s = s.parent {
		if hundredths := (runtime.LockcheckNanotime() - s.began) / 1e7; !s.bubble {
			seconds := itoa(hundredths/100) + "." + itoa(100 + hundredths%100)[1:]
			runtime.LockcheckWrite(stdout, tests.framing+"--- FAIL: "+s.testName()+" ("+seconds+"s)\n")
		}
		runtime.LockcheckWrite(stdout, unsafe.String(unsafe.SliceData(s.log), len(s.log)))
	}
	runtime.LockcheckWrite(stdout, tests.framing+"FAIL\n")
	exit()
}
