package lockcheck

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
)

var kindNames = [...]string{"", "Inversion", "Reentry", "Deadlock", "LongWait", "Held", "NotHeld", "Abandoned"}

func (k Kind) String() string {
	if k < Inversion || int(k) >= len(kindNames) {
		return "Kind(" + itoa(int64(k)) + ")"
	}
	return kindNames[k]
}

// A Report is a violation, as a host is given it.
type Report struct {
	Kind  Kind
	Locks []string
	Hangs bool // the goroutine will block for good if delivery returns
	Details
}

// Details is the text of a report. It exports nothing, so that
// lockorder.Violation can embed it and gain no API.
type Details struct {
	summary    string
	paragraphs [][]step
	advice     string
}

func (d *Details) self() *Details { return d }

// DetailsOf returns the Details that *v embeds.
func DetailsOf(v interface{ self() *Details }) *Details { return v.self() }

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

// Text returns one line that says what is wrong, then who took what and where,
// then what to do about it.
func (r *Report) Text() string {
	lines := []string{"lockorder: " + r.Kind.String() + ": " + r.summary}
	if r.summary == "" {
		lines[0] += join(r.Locks, ", ")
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
