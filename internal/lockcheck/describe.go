package lockcheck

import "github.com/sexton/sexton/internal/lockcheck/graph"

// Each describe function writes one kind of report. It is called on the goroutine
// that found the violation, and only if that is new.

// inMode names a lock, and the mode if it is not the usual one.
func inMode(name string, mode graph.Mode) string {
	if mode == read {
		return name + " for reading"
	}
	return name
}

func (h heldLock) String() string { return inMode(h.node.String(), h.mode) }

func (r *Report) holdStep(h heldLock) step {
	verb := " holds "
	if h.disowned {
		verb = " has disowned "
	}
	return stackStep("Goroutine "+r.who(h.goroutine, h.worker)+verb+h.String()+", taken at:", h.at[:])
}

//go:norace
func copyOf(d *graph.Delegation) graph.Delegation { return *d }

func cycleOf(names []string) string { return join(names, " -> ") + " -> " + names[0] }

// writer is the first writer whose arrival made the cycle a violation, or nil.
func (r *Report) describeInversion(cycle graph.Cycle, writer *heldLock) {
	var readers []string
	r.advice = "If these run at the same time, each waits for the next for ever."
	for i, s := range cycle {
		from, to := nameOf(s.From), nameOf(s.To)
		r.Locks = append(r.Locks, from)
		if s.Declared {
			r.advice = "This goes against the declared order."
			r.addParagraph(stackStep(from+" is declared to come before "+to+" at:", s.AskedAt))
			continue
		}
		who := r.who(s.Goroutine, s.Worker)
		held, asked := "Earlier, goroutine "+who+" held ", "and asked for "
		if i == 0 && writer == nil && inferHandoffs {
			held = "Goroutine " + who + " held " // the order was deferred
		} else if i == 0 && writer == nil {
			held, asked = "Goroutine "+who+" holds ", "and asks for "
		}
		steps := []step{stackStep(held+inMode(from, s.Held)+", taken at:", s.HeldAt[:])}
		if s.Via != nil {
			via := copyOf(s.Via)
			steps, asked = append(steps, stackStep("and waited for goroutine "+itoa(via.Goroutine)+" at:", via.WaitedAt[:])), "which asked for "
		}
		r.addParagraph(append(steps, stackStep(asked+inMode(to, s.Asked)+" at:", s.AskedAt))...)
		if s.Asked == read && cycle[(i+1)%len(cycle)].Held == read {
			readers = append(readers, to)
		}
	}
	r.summary = cycleOf(r.Locks)
	if w := writer; w != nil {
		r.addParagraph(stackStep("Goroutine "+r.who(w.goroutine, w.worker)+" is now the first to lock "+w.String()+" for writing, at:", callers()))
	}
	if len(readers) > 0 {
		r.advice += "\nReaders of " + join(readers, " and of ") + " block each other once a writer waits between them."
	}
	r.advice += "\nTake the locks in one order everywhere, or release one before asking for the next."
}

// second has the stack of the second request.
func (r *Report) describeReentry(first heldLock, mode graph.Mode, second step) {
	name, again := first.node.String(), "writing"
	r.Locks, r.summary = []string{name}, name+" is asked for by a goroutine that holds it"
	if mode == read {
		again = "reading"
	}
	second.text = "and asks for it again, for " + again + ", at:"
	r.addParagraph(r.holdStep(first), second)
	r.advice = "The goroutine will wait for itself for ever."
	if first.mode == read && mode == read {
		r.advice = "If a writer arrives between the two, it and this goroutine wait for each other for ever."
	}
	r.advice += "\nUnlock first, or move the inner code to a function that expects the lock to be held."
	if !inferHandoffs {
		r.advice += "\nIf another goroutine is going to unlock it, call Disown."
	}
}

// wanted names what w waits for.
//
//go:norace
func (w *waiter) wanted() string {
	if w.awaits != nil {
		return "catacomb " + cloneString(w.awaits.Path)
	}
	return w.wants.node.String()
}

func (r *Report) describeDeadlock(cycle []waiter, traces map[int64]Trace) {
	var names []string
	for i := range cycle {
		w, before := &cycle[i], &cycle[(i+len(cycle)-1)%len(cycle)]
		who, blocking := "Goroutine "+r.who(w.id, w.worker), before.wanted()
		why := step{text: who + ", a writer, keeps new readers out of " + blocking}
		if before.awaits != nil {
			why.text = who + " must end before " + blocking + " can,"
		}
		for _, h := range w.held {
			if h.node == before.wants.node {
				why = r.holdStep(h)
				break
			}
		}
		r.addParagraph(why, stackStep("and waits for "+inMode(w.wanted(), w.wants.mode)+" at:", w.wants.at[:]).withTrace(traces[w.id]))
		if !before.Behind(&w.Waiter) {
			names = append(names, blocking)
		}
	}
	if len(names) == 0 {
		names = append(names, cycle[0].wanted())
	}
	r.Locks, r.summary = distinct(names), cycleOf(names)
	r.advice = "Each of these goroutines waits for the next, so none can go on." +
		"\nTake locks in one order everywhere, and release them before waiting for a worker."
}

func (r *Report) describeLongWait(wants heldLock, limit int64, holders []heldLock) {
	name, traces := wants.node.String(), sharedDump()
	r.Locks, r.summary = []string{name}, name+" has been waited for over "+formatDuration(limit)
	r.addParagraph(stackStep("Goroutine "+r.who(wants.goroutine, wants.worker)+" waits for "+wants.String()+" at:", wants.at[:]).withTrace(traces[wants.goroutine]))
	r.addHolders(holders, traces)
	if len(holders) == 0 {
		text := "No holder is known: the lock is changing hands, or is passed between readers"
		if !inferHandoffs {
			text += " without Disown"
		}
		r.addParagraph(step{text: text + "."})
	}
	r.advice = "Unlock on every path, and before anything that may block."
}

// addHolders shows where each took its lock, and where it is now.
func (r *Report) addHolders(holders []heldLock, traces map[int64]Trace) {
	for _, h := range holders {
		if trace, alive := traces[h.goroutine]; alive {
			r.addParagraph(r.holdStep(h), step{text: "and is now at:"}.withTrace(trace))
		} else {
			r.addParagraph(r.holdStep(h), step{text: "and has exited."})
		}
	}
}
