package graph

// A Waiter is a blocked goroutine: what it holds and what it waits for.
// Locks and groups are known by numbers that are not zero.
type Waiter struct {
	Holds  []Access
	Groups []uintptr // those that cannot end until it has

	Wants  Access  // the lock it waits for, or
	Awaits uintptr // the group
}

// An Access is a hold on a lock, or a request for one.
type Access struct {
	Lock uint64
	Mode Mode

	// For a semaphore: the weight held or wanted, and the semaphore's size.
	Weight, Size int64
}

// WaitsFor reports whether w cannot go on before other has.
// On a semaphore, other is only one of those that could let it go on.
func (w *Waiter) WaitsFor(other *Waiter) bool {
	for _, group := range other.Groups {
		if group == w.Awaits {
			return true
		}
	}
	for _, h := range other.Holds {
		if h.Lock == w.Wants.Lock && (h.Mode == Write || w.Wants.Mode == Write) {
			return true
		}
	}
	return w.Behind(other)
}

// Behind reports whether w is a reader that other, a waiting writer, keeps out.
func (w *Waiter) Behind(other *Waiter) bool {
	return w.Wants.Mode == Read && other.Wants.Mode == Write && other.Wants.Lock == w.Wants.Lock
}

// WaitCycle returns the shortest cycle of waiters that starts from the first and can
// never go on, as indexes: each waits for the next. It returns nil if there is
// none.
//
// A cycle needs two goroutines and a lock. One goroutine that waits for itself
// is a re-entry, and groups alone are not checked. Nor is a
// semaphore alone a cycle, since its holders may be handing their weight on.
func WaitCycle(ws []Waiter) []int {
	stuck := make([]bool, len(ws))
	closed := false
	for i := range ws {
		stuck[i] = true
		closed = closed || i > 0 && ws[0].WaitsFor(&ws[i])
	}
	if !closed {
		return nil
	}
	for changed := true; changed; {
		changed = false
		for i := range ws {
			if stuck[i] && !blocked(ws, stuck, i) {
				stuck[i], changed = false, true
			}
		}
	}
	if !stuck[0] {
		return nil
	}

	// Search breadth first, noting whether a path is yet enough for a cycle.
	type state struct {
		at     int
		enough bool
	}
	first := &ws[0]
	start := state{0, first.Awaits == 0 && first.Wants.Size == 0}
	from := map[state]state{start: start}
	for queue := []state{start}; len(queue) > 0; queue = queue[1:] {
		s := queue[0]
		if s.at != 0 && s.enough && ws[s.at].WaitsFor(first) {
			cycle := []int{s.at}
			for ; s != start; s = from[s] {
				cycle = append([]int{from[s].at}, cycle...)
			}
			return cycle
		}
		for i := 1; i < len(ws); i++ {
			if i == s.at || !stuck[i] || !ws[s.at].WaitsFor(&ws[i]) {
				continue
			}
			next := state{i, s.enough || ws[i].Wants.Lock != first.Wants.Lock}
			if _, seen := from[next]; !seen {
				from[next] = s
				queue = append(queue, next)
			}
		}
	}
	return nil
}

// blocked reports whether the stuck waiters are enough to hold up ws[i].
func blocked(ws []Waiter, stuck []bool, i int) bool {
	w := &ws[i]
	free := w.Wants.Size
	for j := range ws {
		if !stuck[j] || !w.WaitsFor(&ws[j]) {
			continue
		}
		if w.Wants.Size == 0 {
			return true
		}
		for _, h := range ws[j].Holds {
			if h.Lock == w.Wants.Lock {
				free -= h.Weight
			}
		}
	}
	return free < w.Wants.Weight
}
