package lockcheck

// A host gives the logic what this file declares, and also:
//
//   - goroutine records: hostGoroutine, enter, leave, allGoroutines and what
//     host_fastpath.go declares
//   - timers: waitTimer and longWaitLimit
//   - output: Scope, with deliver, ended, isTest and testName; scopeOf, scopeOfID
//     and logOrderLimit

import (
	"cmp"
	"io"
	"reflect"
	"runtime/pprof"
	"strings"
	"sync"
	"time"

	"github.com/sexton/sexton/internal/lockcheck/goruntime"
)

// The locks that are checked.
type (
	RealMutex   = sync.Mutex
	RealRWMutex = sync.RWMutex
)

// A mutex is a lock that the race detector does not see. Its holder is between
// raceDisable and raceEnable.
type mutex struct{ mu sync.Mutex }

func (m *mutex) Lock()   { raceDisable(); m.mu.Lock() }
func (m *mutex) Unlock() { m.mu.Unlock(); raceEnable() }

func raceDisable()                      { goruntime.RaceDisable() }
func raceEnable()                       { goruntime.RaceEnable() }
func addressOf[T any](p *T) uintptr     { return goruntime.Addr(p) }
func callers() []uintptr                { return goruntime.Stack() }
func formatDuration(nanos int64) string { return time.Duration(nanos).String() }

func now() int64 { return cmp.Or(int64(goruntime.RealNow()), time.Now().UnixNano()) }

func formatTime(nanos int64) string {
	return time.Unix(0, nanos).UTC().Format("2006-01-02T15:04:05.000Z")
}

// The library's users say when they hand a lock over, so inferHandoffs is set only
// by tests, as is hangLimit. That is how long a relock or a cycle of waits must
// then last to be reported, in nanoseconds, if the runtime cannot prove it stuck.
var (
	inferHandoffs bool
	hangLimit     int64
)

// leakProfile is nil before Go 1.27, unless GOEXPERIMENT has goroutineleakprofile.
var leakProfile = pprof.Lookup("goroutineleak")

func canMarkLeaked() bool { return leakProfile != nil }

// markLeaked has the runtime mark the goroutines that can never wake, for Dump to
// show. It reports whether the runtime can.
func markLeaked() bool { return canMarkLeaked() && leakProfile.WriteTo(io.Discard, 0) == nil }

// workerName returns the path of g's catacomb, or "". Any goroutine may call it,
// and must read the result with cloneString.
//
//go:norace
func workerName(g *goroutine) string {
	if group := g.group; group != nil {
		return group.Path
	}
	return ""
}

// hostName is the host's part of a lockName.
type hostName struct{} //nolint:unused // only the command has anything to add

// These come from a type, so they hold wherever the module is vendored.
var (
	checkerPath = reflect.TypeFor[State]().PkgPath()
	apiPrefix   = strings.TrimSuffix(checkerPath, "internal/lockcheck") + "lockorder."
)

func isCheckerFrame(function string) bool {
	rest, ok := strings.CutPrefix(function, checkerPath)
	return ok && !strings.HasPrefix(rest, "_test.") || strings.HasPrefix(function, apiPrefix)
}

func isHandlerFrame(function string) bool { return function == checkerPath+".(*Scope).deliver()" }

// A ClassTag is a nil *T for the class T, or nil for a plain lock.
type ClassTag any

var classes sync.Map // of reflect.Type to *lockName

// nameLock returns the name of a lock that is first used at a site, or nil.
//
//go:norace
func nameLock(tag ClassTag, _ *site) *lockName {
	if tag == nil {
		return nil
	}
	raceDisable()
	defer raceEnable()
	t := reflect.TypeOf(tag)
	name, ok := classes.Load(t)
	if !ok {
		name, _ = classes.LoadOrStore(t, newLockName(t.Elem().String(), "", true))
	}
	return name.(*lockName)
}

// dumps lets the timers of many waits share a dump, since each stops the world.
var dumps struct {
	running sync.Mutex
	mu      sync.Mutex
	next    func() map[int64]Trace // not yet begun
}

// sharedDump returns a dump that began after the call did.
func sharedDump() map[int64]Trace {
	dumps.mu.Lock()
	if dumps.next == nil {
		dumps.next = sync.OnceValue(func() map[int64]Trace {
			dumps.running.Lock()
			defer dumps.running.Unlock()
			dumps.mu.Lock()
			dumps.next = nil
			dumps.mu.Unlock()
			return Dump()
		})
	}
	dump := dumps.next
	dumps.mu.Unlock()
	return dump()
}
