//go:build !lockorder_off

package lockcheck_test

import (
	"fmt"
	"slices"
	"strings"
)

// This is a model of sync.RWMutex that shares nothing with the checker. It finds
// deadlocks by trying every interleaving.

type verb uint8

const (
	lock verb = iota
	rlock
	tryLock
	tryRLock
	release
)

type op struct {
	verb verb
	lock int
}

func (o op) String() string {
	return fmt.Sprintf("%c.%s", 'a'+o.lock, [...]string{"Lock", "RLock", "TryLock", "TryRLock", "release"}[o.verb])
}

func (o op) reads() bool { return o.verb == rlock || o.verb == tryRLock }

// A body is what one goroutine does. At its end, or when a try fails, it
// releases all that it holds and exits.
type body []op

type program []body

func (p program) String() string {
	var parts []string
	for _, b := range p {
		parts = append(parts, fmt.Sprint(b))
	}
	return strings.Join(parts, " | ")
}

const (
	maxModelLocks      = 4
	maxModelGoroutines = 12
)

// A world is the state of a program.
type world struct {
	next    [maxModelGoroutines]uint8
	reading [maxModelGoroutines][maxModelLocks]uint8

	// A writer first claims the lock, which keeps out other writers and new
	// readers, and then waits for the old readers to leave.
	claimant [maxModelLocks]uint8 // the goroutine, from 1
	writing  [maxModelLocks]bool
}

func (w *world) readers(l int) (n uint8) {
	for g := range w.reading {
		n += w.reading[g][l]
	}
	return n
}

func (w *world) release(g, l int) {
	w.reading[g][l] = 0
	if int(w.claimant[l]) == g+1 {
		w.claimant[l], w.writing[l] = 0, false
	}
}

func (w *world) exit(g int, b body) {
	for l := range maxModelLocks {
		w.release(g, l)
	}
	w.next[g] = uint8(len(b) + 1)
}

// step moves goroutine g on, and reports whether it could move.
func (w *world) step(g int, b body) bool {
	if int(w.next[g]) == len(b) {
		w.exit(g, b)
		return true
	}
	o := b[w.next[g]]
	l, me := o.lock, uint8(g+1)
	free := w.claimant[l] == 0
	switch {
	case o.verb == release:
		w.release(g, l)
	case o.reads() && free:
		w.reading[g][l]++
	case o.verb == lock && free && w.readers(l) > 0:
		w.claimant[l] = me
		return true
	case !o.reads() && w.readers(l) == 0 && (free || o.verb == lock && w.claimant[l] == me && !w.writing[l]):
		w.claimant[l], w.writing[l] = me, true
	case o.verb == tryLock || o.verb == tryRLock:
		w.exit(g, b)
		return true
	default:
		return false
	}
	w.next[g]++
	return true
}

// canDeadlock reports whether some interleaving leaves goroutines that cannot move.
func (p program) canDeadlock() bool {
	seen := map[world]bool{{}: true}
	for todo := []world{{}}; len(todo) > 0; {
		w := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		unfinished, moved := false, false
		for g, b := range p {
			if int(w.next[g]) > len(b) {
				continue
			}
			unfinished = true
			if after := w; after.step(g, b) {
				moved = true
				if !seen[after] {
					seen[after] = true
					todo = append(todo, after)
				}
			}
		}
		if unfinished && !moved {
			return true
		}
	}
	return false
}

// bodies returns every body of up to the given length. It leaves out those that
// end in a release or a try, which add nothing to the one without, and unless
// reenter is set, those that ask for a lock that they hold.
func bodies(locks, length int, verbs []verb, reenter bool) []body {
	var all []body
	var grow func(b body, held uint)
	grow = func(b body, held uint) {
		if n := len(b); n > 0 && b[n-1].verb <= rlock {
			all = append(all, b)
		}
		for l := 0; l < locks && len(b) < length; l++ {
			for _, v := range verbs {
				holds := held&(1<<l) != 0
				if v == release && holds {
					grow(append(slices.Clip(b), op{v, l}), held&^(1<<l))
				} else if v != release && (!holds || reenter) {
					grow(append(slices.Clip(b), op{v, l}), held|1<<l)
				}
			}
		}
	}
	grow(nil, 0)
	return all
}

// programs yields every choice of n bodies, in which order does not matter.
func programs(from []body, n int, so program, yield func(program)) {
	if n == 0 {
		yield(so)
		return
	}
	for i, b := range from {
		programs(from[i:], n-1, append(slices.Clip(so), b), yield)
	}
}
