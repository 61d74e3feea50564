package instrument

import (
	"bytes"
	"fmt"
)

// An edit changes Go's own source. It adds no line, so positions stay true, and
// its anchor spans no statements, since coverage puts counters between them.
type edit struct {
	anchor, replacement string

	// count is how often the anchor occurs in the package. Any other number means
	// that the source is not the one that the edit was written for.
	count int
}

func before(anchor, code string) edit { return edit{anchor, code + "; " + anchor, 1} }
func after(anchor, code string) edit  { return edit{anchor, anchor + "; " + code, 1} }

func (e edit) times(count int) edit {
	e.count = count
	return e
}

// atStart puts code at the start of a function.
func atStart(signature, code string) edit {
	return edit{signature + " {", signature + " { " + code + ";", 1}
}

// unchecked moves a method of a mutex to the type that the checker locks with.
func unchecked(receiver, mutex, method string) edit {
	const format = "func (%s *%s) %s("
	return edit{fmt.Sprintf(format, receiver, mutex, method), fmt.Sprintf(format, receiver, prefix+"Real"+mutex, method), 1}
}

var edits = map[string][]edit{
	"runtime": {
		after("valgrindStackID uintptr", "lockcheck LockcheckG"),
		after("newg.bubble = callergp.bubble", "lockcheckInherit(newg, callergp)"),
		after("gp.labels = nil", "lockcheckDestroy(gp)"),
		after("mp.waitunlockf = unlockf", "gp.lockcheck.parks++"),
		atStart("func newproc(fn *funcval)", "lockcheckGo()"),
		atStart("func goexit1()", "lockcheckGoexit()"),
		after("nfreed := s.allocCount - nalloc", "lockcheckSweep(s, nalloc)"),
		before("if gcPercentHeapGoal < c.heapMinimum", "gcPercentHeapGoal -= lockcheckDiscount(c)"),
		after("exithook.Run(code)", "lockcheckBeforeExit(code)"),

		{"sleep := forcegcperiod / 2", "sleep := min(forcegcperiod/2, LockcheckTickPeriod)", 1},
		before("if scavenger.sysmonWake.Load() != 0", "lockcheckWake(now)"),
		before("unlock(&sched.lock) // unlock so that GODEBUG", "if lockcheckWantsLastLook() { return }").times(2),

		atStart("func chansend(c *hchan, ep unsafe.Pointer, block bool, callerpc uintptr) bool",
			"if lockcheckShaking { lockcheckShakeOperation(block) }"),
		atStart("func chanrecv(c *hchan, ep unsafe.Pointer, block bool) (selected, received bool)",
			"if lockcheckShaking { lockcheckShakeOperation(block && c != nil && c.timer == nil) }"),
		atStart("func closechan(c *hchan)", "if lockcheckShaking { lockcheckShakeOperation(false) }"),
		atStart("func selectgo(cas0 *scase, order0 *uint16, pc0 *uintptr, nsends, nrecvs int, block bool) (int, bool)",
			"if lockcheckShaking { lockcheckShakeSelect(cas0, nsends+nrecvs, block) }"),
	},
	"sync": {
		unchecked("m", "Mutex", "Lock"),
		unchecked("m", "Mutex", "TryLock"),
		unchecked("m", "Mutex", "Unlock"),
		unchecked("rw", "RWMutex", "Lock"),
		unchecked("rw", "RWMutex", "TryLock"),
		unchecked("rw", "RWMutex", "Unlock"),
		unchecked("rw", "RWMutex", "RLock"),
		unchecked("rw", "RWMutex", "TryRLock"),
		unchecked("rw", "RWMutex", "RUnlock"),
		unchecked("rw", "RWMutex", "rUnlockSlow"),
		{"rw.w.Lock()", "rw.w.mu.Lock()", 1},
		{"rw.w.TryLock()", "rw.w.mu.TryLock()", 1},
		{"rw.w.Unlock()", "rw.w.mu.Unlock()", 2},
		{"allPoolsMu Mutex", "allPoolsMu " + prefix + "RealMutex", 1},

		atStart("func (wg *WaitGroup) Add(delta int)", prefix+"beforeAdd(wg, delta)"),
		atStart("func (wg *WaitGroup) Wait()", prefix+"beforeWait(); defer "+prefix+"afterWait(wg)"),
		atStart("func (o *Once) Do(f func())", prefix+"shakeWait()"),
		atStart("func (c *Cond) Signal()", prefix+"shake()"),
		atStart("func (c *Cond) Broadcast()", prefix+"shake()"),
		before("runtime_notifyListWait(&c.notify, t)", prefix+"shakeWait()"),
	},
	"testing": {
		after("t.resetRaces()", "t.lockcheckBegin()"),
		after("b.resetRaces()", "b.lockcheckBegin()"),
		after("f.resetRaces()", "f.lockcheckBegin()"),
		before("t.report() // Report after all subtests have finished.", "t.lockcheckEndTest()"),
		after("b.checkRaces()", "b.lockcheckEnd()"),
		after("f.checkRaces()", "f.lockcheckEnd()"),
		after("raceErrorLogged atomic.Bool", "lockcheck *sync.LockcheckTest"),
		after("deadline := m.startAlarm()", "m.lockcheckStart()"),
		before("if !anyFailed && race.Errors() > 0", "anyFailed = lockcheckFinish() || anyFailed"),
		after("o.c.output = append(o.c.output, b...)", "o.c.lockcheckLogged()"),
		atStart("func (w indenter) Write(b []byte) (n int, err error)", "defer w.c.lockcheckLogged()"),

		// A goroutine is not its test's own while it waits for other tests.
		atStart("func (t *T) Run(name string, f func(t *T)) bool", "defer lockcheckOwn(lockcheckOwn(false))"),
		atStart("func (b *B) Run(name string, f func(b *B)) bool", "defer lockcheckOwn(lockcheckOwn(false))"),
		atStart("func (f *F) Fuzz(ff any)", "defer lockcheckOwn(lockcheckOwn(false))"),
		atStart("func (m *M) Run() (code int)", "defer lockcheckOwn(lockcheckOwn(false))"),
		atStart("func (t *T) Parallel()", "defer lockcheckOwn(lockcheckOwn(false))"),
		atStart("func (s *testState) waitParallel()", "defer lockcheckOwn(lockcheckOwn(false))"),
		before("close(t.barrier)", "lockcheckOwn(false)"),
		before("cleanupStart := highPrecisionTimeNow()", "lockcheckOwn(true)").times(2),
		atStart("func runExample(eg InternalExample) (ok bool)", "defer lockcheckOwn(lockcheckOwn(true))"),

		// Held throughout a benchmark, it would be a gate for all that the benchmark locks.
		{"benchmarkLock sync.Mutex", "benchmarkLock sync.LockcheckUncheckedMutex", 1},

		// The checker's allocations are not those of the code under test.
		atStart("func AllocsPerRun(runs int, f func()) (avg float64)", "defer lockcheckUncheck(lockcheckUncheck(true))"),
	},
}

// tinyAllocators has the releases of Go that the edits fit, and how many copies
// of the tiny allocator each has.
var tinyAllocators = map[string]int{"go1.26": 17, "go1.27": 4}

// editsOf returns the edits of a package of the standard library.
func editsOf(pkg, release string) []edit {
	if pkg != "runtime" {
		return edits[pkg]
	}
	return append([]edit{
		{"maxTinySize && c.tiny != 0", "maxTinySize && c.tiny != 0 && !LockcheckNoTinyAllocs", tinyAllocators[release]},
		{"c.tiny = uintptr(x)", "if !LockcheckNoTinyAllocs { c.tiny = uintptr(x) }", tinyAllocators[release]},
	}, edits[pkg]...)
}

// applyEdits edits the files of one package, and returns those that changed.
func applyEdits(edits []edit, files map[string][]byte) (map[string][]byte, error) {
	changed := map[string][]byte{}
	for _, e := range edits {
		count := 0
		for name, source := range files {
			if edited, ok := changed[name]; ok {
				source = edited
			}
			if n := bytes.Count(source, []byte(e.anchor)); n > 0 {
				count += n
				changed[name] = bytes.ReplaceAll(source, []byte(e.anchor), []byte(e.replacement))
			}
		}
		if count != e.count {
			return nil, fmt.Errorf("%q occurs %d times, not %d", e.anchor, count, e.count)
		}
	}
	return changed, nil
}
