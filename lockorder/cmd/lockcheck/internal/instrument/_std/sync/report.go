package lockcheck

import (
	"runtime"

	"github.com/sexton/sexton/internal/lockcheck/graph"
)

// settings is set by the linker, from instrument.Settings.
var settings string

func hasSetting(entry string) bool { return contains(settings, ";"+entry+";") }

const (
	stdout = 1
	stderr = 2

	exitReported = 66
)

// reports is what has been reported. Its lock also guards every test.
var reports struct {
	mu      mutex
	count   int
	printed *printedLine
	outside string // summaries of those that no running test answers for

	// What became of lockorder's that may end in a hang. Unless one of these is set,
	// a handler of the program's has had them.
	libraryPrinted, libraryIgnored bool
}

type printedLine struct {
	line string
	next *printedLine
}

func (s *Scope) deliver(r *Report) {
	if r.unproved != nil {
		r.advice += "\nThe wait has lasted a second, so it is a hang unless another goroutine is going to unlock."
	} else if !r.Hangs && !hasSetting("std") && isKnown(r) {
		return
	}
	printed := reports.libraryPrinted
	if !allInLibrary(r.names) || !printed && (r.Kind == Stuck || r.Hangs && reports.libraryIgnored) {
		printed = s.publish(r.IgnoreLine(), r.summary, r.Hangs, r.Text)
		r.ignored = !printed
	}
	switch {
	case printed && r.Hangs:
		s.hang(r.TestHangs)
	case printed && r.unproved != nil && tests.binary:
		r.unproved.timer.abortAt = runtime.LockcheckNanotime() + hangGrace
	}
}

// allInLibrary reports whether lockorder has seen all that lockcheck has.
func allInLibrary(names []*lockName) bool {
	for _, n := range names {
		if !n.library {
			return false
		}
	}
	return len(names) > 0
}

// LockcheckLibraryReport makes a report of a violation that lockorder found.
func LockcheckLibraryReport(kind string, locks []string, text string) {
	if kind == Stuck.String() { // the watchdog finds those, with every release of Go
		return
	}
	names := make([]string, len(locks))
	for i, name := range locks {
		if _, position, ok := cut(name, " ("); ok { // the number varies from run to run
			name = position[:len(position)-1]
		}
		name, _, _ = cut(name, "#")
		names[i] = "lockorder." + plainName(name)
	}
	names = graph.SortBy(names, func(name string) string { return name })
	summary, _, _ := cut(text, "\n")
	_, summary, _ = cut(summary, kind+": ")
	s, hangs := currentTest(), kind == Deadlock.String() // lockorder is told of a hand-over
	printed := s.publish(kind+" "+join(distinct(names), " "), summary, hangs, func() string { return text })
	if hangs || kind == Reentry.String() {
		reports.libraryPrinted, reports.libraryIgnored = reports.libraryPrinted || printed, !printed
	}
	if hangs {
		s.hang(false)
	}
}

// publish prints a report, unless one with the same line has been printed, and fails
// the test s or else the process. If the report is ignored it only returns false.
func (s *Scope) publish(line, summary string, hangs bool, text func() string) bool {
	if !hangs && isIgnored(line) {
		return false
	}
	reports.mu.Lock()
	repeated := false
	for p := reports.printed; p != nil && !repeated; p = p.next {
		repeated = p.line == line
	}
	if !repeated {
		reports.printed = &printedLine{line, reports.printed}
		reports.count++
	}
	reports.mu.Unlock()

	if !repeated || hangs {
		footer := "\n\nTo ignore this report, add this line to .lockcheck-ignore:\n" + line
		if hangs {
			footer = "\n\nThis is a real hang, so it cannot be ignored."
		}
		const rule = "==================\n"
		runtime.LockcheckWrite(stderr, rule+text()+footer+"\n"+rule)
	}
	s.fail(summary, repeated)
	return true
}

func isIgnored(line string) bool {
	entry := []byte(cloneString(line))
	for i, c := range entry {
		if c == ' ' {
			entry[i] = ','
		}
	}
	return hasSetting(string(entry))
}

func logOrderLimit(limit int) {
	runtime.LockcheckWrite(stderr, "lockcheck: "+itoa(int64(limit))+" lock orders are remembered, which is the limit; some inversions may be missed\n")
}

// processExits is called before the process exits with status 0.
func processExits() {
	commitOrders(nil)
	if !tests.started {
		lookAtEnd(nil)
	}
	if reports.count > 0 {
		exit()
	}
}

func exit() {
	noun := " reports\n"
	if reports.count == 1 {
		noun = " report\n"
	}
	runtime.LockcheckWrite(stderr, "lockcheck: "+itoa(int64(reports.count))+noun)
	runtime.LockcheckExit(exitReported)
}

func now() int64 { return runtime.LockcheckUnixNano() }

// formatTime gives the time of day in UTC.
func formatTime(unixNanos int64) string {
	digits := func(n, modulus, pad int64) string { return itoa(pad + n%modulus)[1:] }
	ms := unixNanos / 1e6
	return digits(ms/3600e3, 24, 100) + ":" + digits(ms/60e3, 60, 100) + ":" + digits(ms/1e3, 60, 100) + "." + digits(ms, 1000, 1000) + " UTC"
}

func formatDuration(nanos int64) string {
	if nanos < 1e9 {
		return itoa(nanos/1e6) + "ms"
	}
	return itoa(nanos/1e9) + "s"
}
