package dependency

import (
	"maps"
	"slices"
	"time"
)

// maxFloors is how many removed keys are sure to keep their floor: those whose floors
// end last. Up to twice as many are held between sweeps.
const maxFloors = 10_000

// floors holds the floor of each removed key: when its retry.After ends, if that is still
// to come. So adding the key again does not get round it. The zero value is ready to use.
type floors[K comparable] struct {
	until   map[K]time.Time
	sweepAt int
}

func (f *floors[K]) keep(key K, until time.Time) {
	if until.IsZero() || time.Until(until) <= 0 {
		return
	}
	if len(f.until) >= f.sweepAt {
		f.sweep()
	}
	f.until[key] = until
}

// restore gives n the floor that key had, if any.
func (f *floors[K]) restore(key K, n *node) {
	if until, ok := f.until[key]; ok {
		delete(f.until, key)
		n.notBefore = until
	}
}

// sweep drops the floors that have passed, and any beyond maxFloors.
func (f *floors[K]) sweep() {
	keys := slices.SortedFunc(maps.Keys(f.until), func(a, b K) int { return f.until[b].Compare(f.until[a]) })
	now, kept := time.Now(), make(map[K]time.Time)
	for _, key := range keys[:min(len(keys), maxFloors)] {
		if f.until[key].After(now) {
			kept[key] = f.until[key]
		}
	}
	f.until, f.sweepAt = kept, max(16, 2*len(kept))
}
