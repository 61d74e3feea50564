// Package lockcheck is the lock checker, behind both package lockorder and the
// lockcheck command.
//
// The files named host*.go are the library's host, whose duties host.go lists.
// The others, with packages graph and hook, are the logic. The command compiles
// the logic into package sync with a host of its own, so the logic imports only
// runtime and sync/atomic, and has no initialisers that run.
//
// Start at mutex.go. A request for a lock is checked against the goroutine's
// holds (order.go). If it blocks, it is queued (wait.go), searched for a cycle of
// waits (deadlock.go) and timed (longwait.go, stuck.go). The command's own rules
// are in deferred.go, fanout.go and selfblocked.go.
//
// The race detector must not see the checker's synchronisation, or it would take
// it for the user's. So every function that touches shared state is go:norace,
// and uses atomics only between raceDisable and raceEnable, or under a mutex. It
// must not reach that state through a map, append, copy or string operation,
// which the runtime checks on its own account.
package lockcheck
