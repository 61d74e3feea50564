// Package graph makes the lock checker's decisions: whether the orders seen so
// far have a cycle that can deadlock, and whether goroutines wait in a cycle.
//
// Its caller's locking is hidden from the race detector, so every function that
// touches a Graph is go:norace. Package lockcheck gives the rules.
package graph
