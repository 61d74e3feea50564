package watcher

import "maps"

// Latest is a [Config.Merge] that keeps only the newest event. In a struct literal
// it needs its type argument:
//
//	watcher.Config[Settings]{Merge: watcher.Latest[Settings]}
func Latest[T any](pending, next T) T { return next }

// A Delta is a change to a map. To apply one, clear the map if Reset is set,
// delete the keys of Gone, and then copy in Set.
type Delta[K comparable, V any] struct {
	Reset bool           // Set is the whole state
	Set   map[K]V        // added or changed
	Gone  map[K]struct{} // deleted; the reader may never have seen them
}

// MergeDelta is a [Config.Merge] whose result has the effect of pending and then
// next. It changes pending's maps in place, and neither changes nor keeps next's.
func MergeDelta[K comparable, V any](pending, next Delta[K, V]) Delta[K, V] {
	if next.Reset {
		return Delta[K, V]{Reset: true, Set: maps.Clone(next.Set)}
	}
	for key := range next.Gone {
		delete(pending.Set, key)
		if pending.Reset {
			continue
		}
		if pending.Gone == nil {
			pending.Gone = make(map[K]struct{}, len(next.Gone))
		}
		pending.Gone[key] = struct{}{}
	}
	for key, value := range next.Set {
		if pending.Set == nil {
			pending.Set = make(map[K]V, len(next.Set))
		}
		pending.Set[key] = value
		delete(pending.Gone, key)
	}
	return pending
}
