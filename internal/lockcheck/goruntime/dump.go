package goruntime

import (
	"runtime"
	"strconv"
	"strings"
)

// A Trace is what the runtime prints for one goroutine: a header line, then
// its stack.
type Trace string

// Dump stops the world and returns the trace of each living goroutine, by id.
func Dump() map[int64]Trace {
	buf := make([]byte, 64<<10+runtime.NumGoroutine()<<10)
	n := runtime.Stack(buf, true)
	for n == len(buf) {
		buf = make([]byte, 2*len(buf))
		n = runtime.Stack(buf, true)
	}
	traces := make(map[int64]Trace)
	for trace := range strings.SplitSeq(string(buf[:n]), "\n\n") {
		if id, ok := traceID(trace); ok {
			traces[id] = Trace(trace)
		}
	}
	return traces
}

// Running reports whether the goroutine was running or ready to run.
func (t Trace) Running() bool { return t.inState("run") || t.inState("preempted") }

// InRLock reports whether the goroutine was asleep in sync.RWMutex.RLock.
func (t Trace) InRLock() bool { return t.inState("sync.RWMutex.RLock") }

// InSelect reports whether the goroutine was asleep in a select statement.
func (t Trace) InSelect() bool { return t.inState("select") }

func (t Trace) inState(prefix string) bool {
	_, state, _ := strings.Cut(string(t), " [")
	return strings.HasPrefix(state, prefix)
}

// Calls reports whether the named function was on the goroutine's stack.
func (t Trace) Calls(function string) bool {
	return strings.Contains(string(t), "\n"+function+"(")
}

func traceID(trace string) (int64, bool) {
	rest, ok := strings.CutPrefix(trace, "goroutine ")
	digits, _, _ := strings.Cut(rest, " ")
	id, err := strconv.ParseInt(digits, 10, 64)
	return id, ok && err == nil
}
