package lockcheck

import (
	"runtime"
	"unsafe"
)

// Besides the runtime's random delays, shaking aims. If one goroutine holds a lock
// across a wait, then each site where another asks for that lock is a suspect:
// the wait may be for that goroutine. Suspects are logged, and the seeds of later
// runs name them, to be delayed until the holder has come by. A suspect is never
// reported, since correct programs have them too.
const (
	aimedDelay  = 20e6
	aimedVisits = 16

	keyDigits = 6
	keyCount  = 1e6

	logged = 0x80
)

var (
	shakenLog uintptr // the file that the command's parseShaken reads

	// suspects has, by key, the delays that are left, and whether it is logged.
	// A lost update costs one delay or one line.
	suspects *[keyCount]uint8
)

// askers are the sites that have asked for one lock.
type askers struct {
	mu    mutex
	list  [12]asker
	count int

	// The last to hold the lock across a wait.
	holder     int64
	holderSite uint64
}

type asker struct {
	goroutine  int64
	test, site uint64
}

func (a asker) key() uint64 { return runtime.LockcheckMix(a.test, a.site) % keyCount }

// LockcheckStartShaking starts the delays of a seed, as the command describes it.
func LockcheckStartShaking(seed string, log uintptr) {
	number := func(digits string) (n uint64) {
		for _, d := range digits {
			n = 10*n + uint64(d-'0')
		}
		return n
	}
	suspects, shakenLog = new([keyCount]uint8), log
	for ; len(seed) > keyDigits; seed = seed[:len(seed)-keyDigits] {
		suspects[number(seed[len(seed)-keyDigits:])%keyCount] = aimedVisits
	}
	writeShaken("start\n")
	runtime.LockcheckStartShaking(number(seed))
}

func writeShaken(line string) {
	if shakenLog != ^uintptr(0) {
		runtime.LockcheckWrite(shakenLog, line)
	}
}

func logShaken(event string, s *Scope) {
	if runtime.LockcheckShaking() && s.parent == nil {
		writeShaken(event + itoa(int64(s.hash)) + "\n")
	}
}

func shake() {
	if runtime.LockcheckShaking() {
		runtime.LockcheckShake()
	}
}

// shakeWait is called before a wait that only another goroutine can end.
func shakeWait() {
	if runtime.LockcheckShaking() {
		noteWait()
		runtime.LockcheckShake()
	}
}

// shakeRequest is called by stateToLock.
//
//go:noinline
func shakeRequest(s *State) {
	var at site
	runtime.LockcheckCallers(2, at[:])
	me := asker{goroutine: runtime.LockcheckID(), site: runtime.LockcheckHashSite(at[:])}
	if test := currentTest(); test != nil {
		me.test = test.hash
	}
	raceDisable()
	n := unsafe.Pointer(s.node.Load())
	raceEnable()
	loadOrNew[askers](n).add(me) // the table serves for a node too
	if left := &suspects[me.key()]; *left&^logged > 0 {
		*left--
		runtime.LockcheckSleep(aimedDelay)
	} else {
		runtime.LockcheckShake()
	}
}

func (a *askers) add(me asker) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.suspect(me)
	for i := range min(a.count, len(a.list)) {
		if other := &a.list[i]; other.site == me.site && other.test == me.test {
			if other.goroutine != me.goroutine {
				other.goroutine = 0 // several, so one is not the holder
			}
			return
		}
	}
	a.list[a.count%len(a.list)] = me
	a.count++
}

// noteWait logs the suspects of each lock that the goroutine holds. It must not
// allocate: the collector waits on a channel while it starts.
func noteWait() {
	g := currentRecord()
	if g == nil {
		return
	}
	for h, i := g.holds, g.used; i > 0; h, i = h.next, i-1 {
		if a := (*askers)(runtime.LockcheckLoad(unsafe.Pointer(h.node))); a != nil {
			a.mu.Lock()
			a.holder, a.holderSite = g.id, runtime.LockcheckHashSite(h.at[:])
			for _, other := range a.list[:min(a.count, len(a.list))] {
				a.suspect(other)
			}
			a.mu.Unlock()
		}
	}
}

// suspect logs an asker, once, if it is a suspect.
func (a *askers) suspect(s asker) {
	if a.holder == 0 || s.goroutine == a.holder || s.site == a.holderSite || suspects[s.key()]&logged != 0 {
		return
	}
	suspects[s.key()] |= logged
	var line [64]byte
	start := len(line) - 1
	line[start] = '\n'
	for i, n := range [...]uint64{s.site >> 32, s.test, s.key()} {
		for digits := 0; n > 0 || digits == 0 || i == 2 && digits < keyDigits; digits, n = digits+1, n/10 {
			start--
			line[start] = '0' + byte(n%10)
		}
		start--
		line[start] = ' '
	}
	start -= len("suspect")
	copy(line[start:], "suspect")
	writeShaken(unsafe.String(&line[start], len(line)-start))
}
