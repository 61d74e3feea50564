package lockcheck

import "github.com/sexton/sexton/internal/lockcheck/graph"

// A Kind is a kind of Report. Package lockorder documents them.
type Kind int

// The kinds.
const (
	Inversion Kind = iota + 1
	Reentry
	Deadlock
	LongWait
	Held
	NotHeld
	Abandoned
	Stuck
)

var kindNames = [...]string{"", "Inversion", "Reentry", "Deadlock", "LongWait", "Held", "NotHeld", "Abandoned", "Stuck"}

func (k Kind) String() string {
	if k < Inversion || int(k) >= len(kindNames) {
		return "Kind(" + itoa(int64(k)) + ")"
	}
	return kindNames[k]
}

// A Report is a violation, as a host is given it.
type Report struct {
	Kind    Kind
	Locks   []string
	Workers []string
	Time    int64 // in nanoseconds since 1970

	Hangs     bool // some goroutine is blocked for good, or will be if delivery returns
	TestHangs bool // one that runs a test's function is

	// unproved is the wait of a Reentry or Deadlock that has lasted hangLimit, and
	// that another goroutine may yet end.
	unproved *request
	ignored  bool // set by a host that leaves an unproved report out

	names []*lockName
	Details
}

// Details is the text of a report. It exports nothing, so that
// lockorder.Violation can embed it and gain no API.
type Details struct {
	summary    string
	paragraphs [][]step
	advice     string
	deadlock   *dedupEntry
}

func (d *Details) self() *Details { return d }

// DetailsOf returns the Details that a *lockorder.Violation embeds.
func DetailsOf(v error) *Details { return v.(interface{ self() *Details }).self() }

// A step is a line of a report and the stack under it, if any.
type step struct {
	text  string
	stack []uintptr // resolved only if the report is read
	trace Trace     // shown in place of stack
}

// stackStep copies the stack, which may be part of something that refers to a
// catacomb, and so to the user's object.
func stackStep(text string, stack []uintptr) step {
	return step{text: text, stack: append([]uintptr(nil), stack...)}
}

// withTrace copies the trace, which would otherwise keep a whole dump alive.
func (s step) withTrace(trace Trace) step {
	s.trace = Trace(cloneString(string(trace)))
	return s
}

func (r *Report) addParagraph(steps ...step) { r.paragraphs = append(r.paragraphs, steps) }

// who names a goroutine, and adds its worker to r.
func (r *Report) who(goroutine int64, worker string) string {
	if worker = cloneString(worker); worker == "" {
		return itoa(goroutine)
	}
	r.Workers = append(r.Workers, worker)
	return itoa(goroutine) + " (" + worker + ")"
}

//go:norace
func (r *Report) addName(v *graph.Vertex) {
	if name := labelOf(v).name; name != nil {
		r.names = append(r.names, name)
	}
}

// addLock adds a lock to r, and returns its name and mode.
func (r *Report) addLock(h heldLock) string {
	r.addName(h.node.vertex())
	r.Locks = append(r.Locks, h.node.String())
	return h.String()
}

// IgnoreLine returns the kind and the sorted full names, which are the same from
// one run to the next.
//
//go:norace
func (r *Report) IgnoreLine() string {
	var names []string
	for _, name := range r.names {
		names = append(names, cloneString(name.full))
	}
	names = graph.SortBy(distinct(names), func(name string) string { return name })
	return join(append([]string{r.Kind.String()}, names...), " ")
}

// Text returns one line that says what is wrong, then who took what and where,
// then what to do about it.
func (r *Report) Text() string {
	lines := []string{"lockorder: " + r.Kind.String() + ": " + r.summary}
	if r.summary == "" {
		lines[0] += join(r.Locks, ", ")
	}
	if r.Time != 0 {
		lines = append(lines, "Found at "+formatTime(r.Time)+".")
	}
	for _, paragraph := range r.paragraphs {
		lines = append(lines, "")
		for _, s := range paragraph {
			lines = append(lines, s.text)
			frames := s.trace.frames()
			if s.trace == "" {
				frames = resolve(s.stack)
			}
			for _, f := range frames {
				lines = append(lines, "  "+f.function, "      "+f.position)
			}
		}
	}
	if r.advice != "" {
		lines = append(lines, "", r.advice)
	}
	return join(lines, "\n")
}
