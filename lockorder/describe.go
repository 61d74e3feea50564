//go:build !lockorder_off

package lockorder

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sexton/sexton/internal/lockcheck/goruntime"
	"github.com/sexton/sexton/internal/lockgraph"
)

// A describer writes a report. It is called on the goroutine that found the
// violation, and only if that is new.
type describer interface{ describe() Violation }

// say copies the stack, which may be part of something that refers to a
// catacomb, and so to the user's object.
func say(stack []uintptr, format string, args ...any) passage {
	return passage{text: fmt.Sprintf(format, args...), stack: slices.Clone(stack)}
}

// sayTrace copies the trace, which would otherwise keep a whole dump alive.
func sayTrace(trace goruntime.Trace, format string, args ...any) passage {
	return passage{text: fmt.Sprintf(format, args...), trace: strings.Clone(string(trace))}
}

// inMode names a lock, and the mode if it is not the usual one.
func inMode(name string, mode lockgraph.Mode) string {
	if mode == read {
		return name + " for reading"
	}
	return name
}

func (h holding) String() string { return inMode(h.node.name(), h.mode) }

func (h holding) passage() passage {
	if h.disowned {
		return say(h.at[:], "Goroutine %d has disowned %v, taken at:", h.goroutine, h)
	}
	return say(h.at[:], "Goroutine %d holds %v, taken at:", h.goroutine, h)
}

func cycleOf(names []string) string { return strings.Join(names, " -> ") + " -> " + names[0] }

func distinct(names []string) []string {
	var out []string
	for _, name := range names {
		if !slices.Contains(out, name) {
			out = append(out, name)
		}
	}
	return out
}

type inversion struct {
	cycle  lockgraph.Cycle
	writer *holding
}

func (in inversion) describe() Violation {
	v := Violation{Kind: Inversion}
	var readers []string
	declared := false
	for i, s := range in.cycle {
		from, to := nameOf(s.From), nameOf(s.To)
		v.Locks = append(v.Locks, from)
		if s.Declared {
			declared = true
			v.add(say(s.AskedAt, "%s is declared to come before %s at:", from, to))
			continue
		}
		when := "Earlier, goroutine %d held %s, taken at:"
		asked := "and asked for %s at:"
		if i == 0 && in.writer == nil {
			when, asked = "Goroutine %d holds %s, taken at:", "and asks for %s at:"
		}
		v.add(say(s.HeldAt[:], when, s.Goroutine, inMode(from, s.Held)), say(s.AskedAt, asked, inMode(to, s.Asked)))
		if s.Asked == read && in.cycle[(i+1)%len(in.cycle)].Held == read {
			readers = append(readers, to)
		}
	}
	v.summary = cycleOf(v.Locks)
	if w := in.writer; w != nil {
		v.add(say(goruntime.Stack(), "Goroutine %d is now the first to lock %v for writing, at:", w.goroutine, w))
	}
	v.advice = "If these run at the same time, each waits for the next for ever."
	if declared {
		v.advice = "This goes against the declared order."
	}
	if len(readers) > 0 {
		v.advice += "\nReaders of " + strings.Join(readers, " and of ") + " block each other once a writer waits between them."
	}
	v.advice += "\nTake the locks in one order everywhere, or release one before asking for the next."
	return v
}

func (v *Violation) add(paragraph ...passage) { v.paragraphs = append(v.paragraphs, paragraph) }

type reentry struct {
	first holding
	mode  lockgraph.Mode
}

func (r reentry) describe() Violation {
	name := r.first.node.name()
	v := Violation{Kind: Reentry, Locks: []string{name}, summary: name + " is asked for by a goroutine that holds it"}
	again := "writing"
	if r.mode == read {
		again = "reading"
	}
	v.add(r.first.passage(), say(goruntime.Stack(), "and asks for it again, for %s, at:", again))
	v.advice = "The goroutine will wait for itself for ever."
	if r.first.mode == read && r.mode == read {
		v.advice = "If a writer arrives between the two, it and this goroutine wait for each other for ever."
	}
	v.advice += "\nUnlock first, or move the inner code to a function that expects the lock to be held." +
		"\nIf another goroutine is going to unlock it, call Disown."
	return v
}

type deadlock struct {
	ring   []member
	traces map[int64]goruntime.Trace
}

// wanted names what m waits for.
//
//go:norace
func (m *member) wanted() string {
	if m.awaits != nil {
		return "catacomb " + goruntime.Clone(m.awaits.Path)
	}
	return m.wants.node.name()
}

func (d deadlock) describe() Violation {
	v := Violation{Kind: Deadlock}
	var names []string
	for i := range d.ring {
		m, before := &d.ring[i], &d.ring[(i+len(d.ring)-1)%len(d.ring)]
		blocking := before.wanted()
		var why passage
		switch held := slices.IndexFunc(m.held, func(h holding) bool { return h.node == before.wants.node }); {
		case before.awaits != nil:
			why = say(nil, "Goroutine %d must end before %s can,", m.id, blocking)
		case held >= 0:
			why = m.held[held].passage()
		default:
			why = say(nil, "Goroutine %d, a writer, keeps new readers out of %s", m.id, blocking)
		}
		waits := sayTrace(d.traces[m.id], "and waits for %s at:", inMode(m.wanted(), m.wants.mode))
		waits.stack = slices.Clone(m.wants.at[:])
		v.add(why, waits)
		if !before.Behind(&m.Waiter) {
			names = append(names, blocking)
		}
	}
	if len(names) == 0 {
		names = append(names, d.ring[0].wanted())
	}
	v.Locks, v.summary = distinct(names), cycleOf(names)
	v.advice = "These goroutines are waiting for each other now, and none can go on." +
		"\nTake locks in one order everywhere, and release them before waiting for a worker."
	return v
}

type overdue struct {
	waiter  holding
	limit   time.Duration
	holders []holding
}

func (o overdue) describe() Violation {
	name, traces := o.waiter.node.name(), sharedDump()
	v := Violation{Kind: LongWait, Locks: []string{name}, summary: fmt.Sprintf("%s has been waited for over %v", name, o.limit)}
	waits := sayTrace(traces[o.waiter.goroutine], "Goroutine %d waits for %v at:", o.waiter.goroutine, o.waiter)
	waits.stack = slices.Clone(o.waiter.at[:])
	v.add(waits)
	for _, h := range o.holders {
		if trace, alive := traces[h.goroutine]; alive {
			v.add(h.passage(), sayTrace(trace, "and is now at:"))
		} else {
			v.add(h.passage(), say(nil, "and has exited."))
		}
	}
	if len(o.holders) == 0 {
		v.add(say(nil, "No holder is known: the lock is changing hands, or is passed between readers without Disown."))
	}
	v.advice = "Unlock on every path, and before anything that may block."
	return v
}

type held struct {
	holds []holding
	what  string
}

func (h held) describe() Violation {
	v := Violation{Kind: Held}
	v.add(say(goruntime.Stack(), "Goroutine %d must hold no lock for %q at:", h.holds[0].goroutine, h.what))
	for _, hold := range h.holds {
		v.Locks = append(v.Locks, hold.node.name())
		v.add(hold.passage())
	}
	v.Locks = distinct(v.Locks)
	v.summary = fmt.Sprintf("%s held during %q", strings.Join(v.Locks, ", "), h.what)
	v.advice = "Copy what is needed and unlock first."
	return v
}

type notHeld struct {
	goroutine int64
	node      *node
	tracker   *tracker
	method    string
}

func (n notHeld) describe() Violation {
	name := n.node.name()
	v := Violation{Kind: NotHeld, Locks: []string{name}, summary: name + " is not held as " + n.method + " requires"}
	v.add(say(goruntime.Stack(), "Goroutine %d calls %s at:", n.goroutine, n.method))
	for _, h := range n.tracker.holders(n.node) {
		v.add(h.passage())
	}
	v.advice = "Lock it first. If another goroutine hands the lock over, that one should call Disown."
	return v
}

type abandoned holding

func (a abandoned) describe() Violation {
	name := a.node.name()
	v := Violation{Kind: Abandoned, Locks: []string{name}, summary: name + " is held by a goroutine that has exited"}
	v.add(holding(a).passage())
	v.advice = "Unlock on every path. If another goroutine is going to unlock it, call Disown."
	return v
}
