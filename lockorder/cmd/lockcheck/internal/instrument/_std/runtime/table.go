package runtime

import (
	"internal/abi"
	"internal/runtime/atomic"
	"unsafe"
)

// The table keeps one pointer for the address of a mutex or a WaitGroup, which
// have no room for it themselves. The sweeper clears it when their object dies,
// so a reused address is a new lock.
//
// Why not a weak pointer for each? Making one costs more than a microsecond, as
// it searches a list of all the others in the span.
//
// The table mirrors memory, in three levels, and takes no lock.
const (
	lockcheckSlotShift   = 3  // no two mutexes start in the same 8 bytes
	lockcheckLeafShift   = 9  // a leaf covers 512 bytes, so it lies in one span
	lockcheckRegionShift = 22 // a region covers 4 MiB

	lockcheckLeafSlots    = 1 << (lockcheckLeafShift - lockcheckSlotShift)
	lockcheckRegionLeaves = 1 << (lockcheckRegionShift - lockcheckLeafShift)
)

// LockcheckShared is set in a stored pointer if its target outlives the object.
// The others point to about lockcheckValueSize bytes.
const (
	LockcheckShared    = 2
	lockcheckValueSize = 112
)

type lockcheckLeaf [lockcheckLeafSlots]unsafe.Pointer

type lockcheckRegion struct {
	number uintptr
	next   *lockcheckRegion
	leaves [lockcheckRegionLeaves]*lockcheckLeaf
}

// lockcheckRegions is a hash table, by the low bits of their numbers.
var lockcheckRegions [4096]*lockcheckRegion

func lockcheckRegionOf(address uintptr) *lockcheckRegion {
	number := address >> lockcheckRegionShift
	r := lockcheckRegions[number%uintptr(len(lockcheckRegions))]
	for r != nil && r.number != number {
		r = r.next
	}
	return r
}

// LockcheckLoad returns what is stored for p, or nil.
func LockcheckLoad(p unsafe.Pointer) unsafe.Pointer {
	if r := lockcheckRegionOf(uintptr(p)); r != nil {
		if leaf := r.leaves[uintptr(p)>>lockcheckLeafShift%lockcheckRegionLeaves]; leaf != nil {
			return leaf[uintptr(p)>>lockcheckSlotShift%lockcheckLeafSlots]
		}
	}
	return nil
}

// LockcheckSwap stores value for p if old is stored, and reports whether it was.
func LockcheckSwap(p, old, value unsafe.Pointer) bool {
	address := uintptr(abi.Escape(p)) // a stack moves, and is never swept
	r := lockcheckRegionOf(address)
	for ; r == nil; r = lockcheckRegionOf(address) {
		number := address >> lockcheckRegionShift
		head := &lockcheckRegions[number%uintptr(len(lockcheckRegions))]
		fresh := new(lockcheckRegion)
		fresh.number, fresh.next = number, (*lockcheckRegion)(atomic.Loadp(unsafe.Pointer(head)))
		if lockcheckRegionOf(address) == nil {
			lockcheckCAS(unsafe.Pointer(head), unsafe.Pointer(fresh.next), unsafe.Pointer(fresh))
		}
	}
	leaf := &r.leaves[address>>lockcheckLeafShift%lockcheckRegionLeaves]
	if *leaf == nil {
		lockcheckCAS(unsafe.Pointer(leaf), nil, unsafe.Pointer(new(lockcheckLeaf)))
	}
	slot := &(*leaf)[address>>lockcheckSlotShift%lockcheckLeafSlots]
	swapped := lockcheckCAS(unsafe.Pointer(slot), old, value)
	KeepAlive(p)
	return swapped
}

// lockcheckCAS is a compare-and-swap of a pointer that the race detector does
// not see. It cannot be preempted between the barrier and the store.
//
//go:nosplit
func lockcheckCAS(p, old, new unsafe.Pointer) bool {
	if writeBarrier.enabled {
		atomicwb((*unsafe.Pointer)(p), new)
	}
	return atomic.Casp1((*unsafe.Pointer)(p), old, new)
}

// lockcheckSweep forgets the dead objects of a span that is being swept, in
// which live objects are left. Nobody else can have a pointer to those, and the
// write barrier is off.
func lockcheckSweep(s *mspan, live uint16) {
	var r *lockcheckRegion
	var dropped int64
	for address := s.base(); address < s.limit; address += 1 << lockcheckLeafShift {
		if r == nil || r.number != address>>lockcheckRegionShift {
			if r = lockcheckRegionOf(address); r == nil {
				address |= 1<<lockcheckRegionShift - 1<<lockcheckLeafShift // the region's last leaf
				continue
			}
		}
		leaf := &r.leaves[address>>lockcheckLeafShift%lockcheckRegionLeaves]
		if *leaf == nil {
			continue
		}
		slots := (*[lockcheckLeafSlots]uintptr)(unsafe.Pointer(*leaf))
		for i := range slots {
			if slots[i] != 0 {
				marks, mask := s.gcmarkBits.bitp(s.objIndex(address + uintptr(i)<<lockcheckSlotShift))
				if *marks&mask == 0 {
					if slots[i]&LockcheckShared == 0 {
						dropped += lockcheckValueSize
					}
					slots[i] = 0
				}
			}
		}
		if live == 0 {
			*(*uintptr)(unsafe.Pointer(leaf)) = 0
			dropped += int64(unsafe.Sizeof(lockcheckLeaf{}))
		}
	}
	if dropped > 0 {
		lockcheckDropped.Add(dropped)
	}
}

// lockcheckDropped is about how many bytes the sweeper has dropped from the table.
var lockcheckDropped atomic.Uint64

// lockcheckDiscount returns what to take off the next heap goal. What the table
// has for a dead object lives for one cycle more. Were that counted as live, the
// goal would rise, more locks would die in the next cycle, and so on.
func lockcheckDiscount(c *gcControllerState) uint64 {
	return min(lockcheckDropped.Swap(0), c.heapMarked) * uint64(max(c.gcPercent.Load(), 0)) / 100
}
