//go:build !lockorder_off

package lockcheck_test

import (
	"flag"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/internal/lockcheck"
	"github.com/sexton/sexton/lockorder"
	"github.com/sexton/sexton/lockorder/lockordertest"
)

var fullOracle = flag.Bool("oracle", false, "compare the checker with the model on millions of programs")

type (
	apple  struct{}
	banana struct{}
)

type rwLocker interface {
	sync.Locker
	TryLock() bool
	TryRLock() bool
	RLocker() sync.Locker
}

func plainLocks() []rwLocker {
	return []rwLocker{new(lockorder.RWMutex), new(lockorder.RWMutex), new(lockorder.RWMutex), new(lockorder.RWMutex)}
}

func classedLocks() []rwLocker {
	return []rwLocker{
		new(lockorder.RWMutexOf[apple]), new(lockorder.RWMutexOf[apple]),
		new(lockorder.RWMutexOf[banana]), new(lockorder.RWMutex),
	}
}

// reported runs the bodies one after another, so that they never meet, and
// returns the kind of the first violation, or zero. The handler must panic.
func (p program) reported(locks []rwLocker) (kind lockorder.Kind) {
	defer func() {
		if v := recover(); v != nil {
			kind = v.(lockorder.Violation).Kind
		}
	}()
	for _, b := range p {
		b.run(locks, new(heldLocks), false)
	}
	return 0
}

type heldLocks [maxModelLocks][]sync.Locker

func (held *heldLocks) release(l int) {
	holds := held[l]
	held[l] = nil
	for _, h := range holds {
		h.Unlock()
	}
}

// reportedByCommand is reported under the command's rules. A body that relocks
// really blocks, so the handler unlocks for it.
func (p program) reportedByCommand(locks []rwLocker, delegate bool) lockorder.Kind {
	var first atomic.Int64
	var held heldLocks
	defer lockcheck.SetHandler(func(r *lockcheck.Report) {
		if first.CompareAndSwap(0, int64(r.Kind)); r.Kind == lockcheck.Reentry && r.Unproved() {
			held.release(int(asking.Swap(-1)))
		}
	})()
	for _, b := range p {
		if b.run(locks, &held, delegate); first.Load() != 0 {
			break
		}
	}
	return lockorder.Kind(first.Load())
}

// asking is the lock that the running body last asked for, or -1 once that has
// been reported as a relock, which ends the body.
var asking atomic.Int64

// With delegate, a lock that is released straight away is taken by a goroutine that
// the body waits for, which to the model is the same.
func (b body) run(locks []rwLocker, held *heldLocks, delegate bool) {
	defer func() {
		for l := range held {
			held.release(l)
		}
	}()
	for i, o := range b {
		m := locks[o.lock]
		var as sync.Locker = m
		if o.reads() {
			as = m.RLocker()
		}
		switch {
		case o.verb == release:
			held.release(o.lock)
			continue
		case delegate && o.verb <= rlock && held[o.lock] == nil && (i == len(b)-1 || b[i+1] == op{release, o.lock}):
			var worker lockcheck.WaitGroup
			worker.Go(func() { nest(as) })
			worker.Wait()
			continue
		case o.verb == lock || o.verb == rlock:
			asking.Store(int64(o.lock))
			if as.Lock(); asking.Load() < 0 {
				as.Unlock()
				return
			}
		case o.verb == tryLock && !m.TryLock(), o.verb == tryRLock && !m.TryRLock():
			return
		}
		held[o.lock] = append(held[o.lock], as)
	}
}

// The kinds of over-report. Each but the last is told by changing the program in
// the way named and finding that it then can deadlock.
const (
	rereadWithoutWriter = "a second RLock that no writer can come between"
	cycleInOneGoroutine = "a cycle that needs some code to run on two goroutines"
	writerOutOfReach    = "a cycle of readers whose writer cannot come between them"
	keptApartOtherwise  = "a cycle kept apart by something other than one gate"
)

func (p program) overReportKind(kind lockorder.Kind) string {
	twice := slices.Concat(p, p)
	withWriters := func(p program, every bool) program {
		for l := range maxModelLocks {
			if every || slices.ContainsFunc(p, func(b body) bool { return slices.Contains(b, op{lock, l}) }) {
				p = append(slices.Clip(p), body{{lock, l}})
			}
		}
		return p
	}
	switch {
	case kind == lockorder.Reentry && withWriters(p, true).canDeadlock():
		return rereadWithoutWriter
	case twice.canDeadlock():
		return cycleInOneGoroutine
	case withWriters(p, false).canDeadlock() || withWriters(twice, false).canDeadlock():
		return writerOutOfReach
	}
	return keptApartOtherwise
}

// A comparison compares the checker with the model.
type comparison struct {
	t                   *testing.T
	reported            func(program, []rwLocker) lockorder.Kind
	programs, deadlocks int
	over                map[string]int
	example             map[string]string
}

const (
	libraryRules = "library"
	commandRules = "command"
	delegating   = "command, through a WaitGroup"
)

var ruleSets = []string{libraryRules, commandRules, delegating}

func newComparison(t *testing.T, rules string) *comparison {
	lockordertest.Record(t)
	t.Cleanup(lockorder.SetHandler(func(v lockorder.Violation) { panic(v) }))
	y := &comparison{t: t, reported: program.reported, over: map[string]int{}, example: map[string]string{}}
	if rules != libraryRules {
		lockcheck.UseCommandRules(t, time.Nanosecond)
		y.reported = func(p program, locks []rwLocker) lockorder.Kind {
			return p.reportedByCommand(locks, rules == delegating)
		}
	}
	t.Cleanup(func() {
		t.Logf("%d programs, of which %d can deadlock", y.programs, y.deadlocks)
		for _, kind := range slices.Sorted(maps.Keys(y.over)) {
			t.Logf("%d over-reports of %s, such as %s", y.over[kind], kind, y.example[kind])
		}
	})
	return y
}

func (y *comparison) compare(p program) {
	y.programs++
	kind := y.reported(p, plainLocks())
	switch {
	case p.canDeadlock():
		y.deadlocks++
		lockcheck.Forget()
		if kind == 0 || y.reported(p, classedLocks()) == 0 {
			require.FailNow(y.t, "a deadlock went unreported", "%v (with plain locks: %v)", p, kind)
		}
	case kind != 0:
		over := p.overReportKind(kind)
		if y.over[over]++; y.over[over] == 1 {
			y.example[over] = p.String()
		}
	}
}

var (
	threeVerbs = []verb{lock, rlock, tryLock}
	allVerbs   = []verb{lock, rlock, tryLock, tryRLock, release}
)

func TestModelKnowsTheClassicDeadlocks(t *testing.T) {
	aW, aR, bW, bR, gate := op{lock, 0}, op{rlock, 0}, op{lock, 1}, op{rlock, 1}, op{lock, 2}
	for _, p := range []program{
		{{aW, aW}},
		{{aR, aW}},
		{{aW, bW}, {bW, aW}},
		{{aR, aR}, {aW}},
		{{aR, bR}, {bR, aR}, {aW}, {bW}},
	} {
		assert.True(t, p.canDeadlock(), p)
	}
	for _, p := range []program{
		{{aR, aR}},
		{{aW, bW}, {bW, {tryLock, 0}}},
		{{aW, {release, 0}, bW}, {bW, aW}},
		{{gate, aW, bW}, {gate, bW, aW}},
		{{aR, bR}, {bR, aR}, {aW}},
	} {
		assert.False(t, p.canDeadlock(), p)
	}
}

// The counts are exact, so that a checker which reports more fails too.
func TestEveryProgramThatCanDeadlockIsReported(t *testing.T) {
	for _, family := range []struct {
		name       string
		full       bool
		goroutines int
		bodies     []body
		over       [4]int // by kind, in the order of the constants
	}{
		{"2 goroutines, 2 locks, 2 steps, re-entrant", false, 2, bodies(2, 2, threeVerbs, true), [4]int{23, 0, 0, 0}},
		{"3 goroutines, 2 locks, 2 steps", false, 3, bodies(2, 2, threeVerbs, false), [4]int{0, 0, 2, 0}},
		{"2 goroutines, 3 locks, 2 steps", false, 2, bodies(3, 2, threeVerbs, false), [4]int{0, 0, 0, 0}},
		{"2 goroutines, 2 locks, 3 steps, re-entrant", true, 2, bodies(2, 3, allVerbs, true), [4]int{5377, 0, 0, 0}},
		{"4 goroutines, 2 locks, 2 steps", true, 4, bodies(2, 2, allVerbs, false), [4]int{0, 0, 64, 0}},
		{"3 goroutines, 3 locks, 2 steps", true, 3, bodies(3, 2, allVerbs, false), [4]int{0, 0, 24, 0}},
		{"2 goroutines, 3 locks, 4 steps", true, 2, bodies(3, 4, allVerbs, false), [4]int{0, 65616, 1224, 1515}},
		{"3 goroutines, 3 locks, 3 steps", true, 3, bodies(3, 3, threeVerbs, false), [4]int{0, 0, 4842, 0}},
	} {
		if family.full && !*fullOracle {
			continue
		}
		for _, rules := range ruleSets {
			t.Run(rules+"/"+family.name, func(t *testing.T) {
				y := newComparison(t, rules)
				programs(family.bodies, family.goroutines, nil, y.compare)
				assert.Positive(t, y.deadlocks)
				assert.Equal(t, family.over, [...]int{
					y.over[rereadWithoutWriter], y.over[cycleInOneGoroutine], y.over[writerOutOfReach], y.over[keptApartOtherwise],
				})
			})
		}
	}
}

func TestRandomLargerProgramsThatCanDeadlockAreReported(t *testing.T) {
	count := 150
	if *fullOracle {
		count = 50_000
	}
	from := bodies(4, 4, allVerbs, false)
	for seed, rules := range ruleSets {
		t.Run(rules, func(t *testing.T) {
			y := newComparison(t, rules)
			random := rand.New(rand.NewPCG(1, 2+uint64(seed)))
			for range count {
				p := make(program, 3)
				for i := range p {
					p[i] = from[random.IntN(len(from))]
				}
				if p.canDeadlock() {
					y.compare(p)
				}
			}
			assert.Positive(t, y.deadlocks)
		})
	}
}
