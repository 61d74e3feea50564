// Package lockgraph makes lockorder's decisions: whether the orders seen so far
// have a cycle that can deadlock, and whether waiting goroutines form a ring.
//
// A Graph is shared between goroutines, but its synchronisation must stay
// hidden from the race detector. So every function that touches one is
// marked go:norace and keeps to the rules of [goruntime.Mute].
package lockgraph
