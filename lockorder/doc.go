// Package lockorder provides mutexes that report deadlocks before they happen,
// cheaply enough to stay on in production.
//
// Change sync.Mutex to [Mutex] and sync.RWMutex to [RWMutex]. The checker then
// remembers which locks were held when each was asked for, and reports as soon
// as those orders form a cycle, whether or not the goroutines ever meet:
//
//	var a, b lockorder.Mutex
//
//	a.Lock()
//	b.Lock()
//	b.Unlock()
//	a.Unlock()
//
//	b.Lock()
//	a.Lock() // logs an Inversion, with both stacks, and carries on
//
// A plain lock is checked on its own. All the [MutexOf] and [RWMutexOf] of one
// type form a class, which shares what is learned about any of them.
// [Kind] lists what is reported.
//
// # Guarantees
//
//   - The checker only reports. Locks behave as sync's do, unless a handler
//     panics, which leaves the lock untaken.
//   - A violation is reported once for each kind and set of locks or classes;
//     Reentry, Held and NotHeld also once for each call site. One whose handler
//     panicked is reported again the next time. A LongWait or Stuck is reported
//     for each hang.
//   - The checker keeps none of your objects alive, and hides no goroutine from
//     the runtime's leak profile. Zeroing an unlocked mutex makes it a new lock.
//   - It forgets no order between classes, and none between live locks until
//     it has 50,000.
//   - The race detector sees the synchronisation of your locks and none of the
//     checker's, so it finds the same races as with sync.
//   - Locks work inside and outside [testing/synctest] bubbles. Nothing runs in
//     the background unless a goroutine is waiting for a lock.
//
// # Build tags
//
// With lockorder_off the locks have the size and speed of sync's, and nothing
// is checked. With lockorder_portable the checker uses no assembly, and is much
// slower.
package lockorder
