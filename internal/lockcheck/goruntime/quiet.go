package goruntime

import "sync"

// A Mutex is a lock that the race detector does not see. Its holder is muted.
type Mutex struct{ mu sync.Mutex }

// Lock locks m.
func (m *Mutex) Lock() {
	Mute()
	m.mu.Lock()
}

// Unlock unlocks m.
func (m *Mutex) Unlock() {
	m.mu.Unlock()
	Unmute()
}

// Clone copies s without the race detector seeing it read.
//
//go:norace
func Clone(s string) string {
	b := make([]byte, len(s))
	for i := range b {
		b[i] = s[i]
	}
	return string(b)
}

// ClonePCs is Clone for a stack.
//
//go:norace
func ClonePCs(pcs []uintptr) []uintptr {
	out := make([]uintptr, len(pcs))
	for i := range out {
		out[i] = pcs[i] // the race detector would see copy
	}
	return out
}
