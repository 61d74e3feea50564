package testutil

import "runtime"

// LiveHeap returns the bytes of heap that are still reachable.
func LiveHeap() int64 {
	runtime.GC()
	runtime.GC() // the first only moves pooled objects aside
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}
