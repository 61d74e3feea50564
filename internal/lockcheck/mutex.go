package lockcheck

import (
	"sync/atomic"

	"github.com/sexton/sexton/internal/lockcheck/graph"
)

// A State is the checker's part of a mutex. Its methods lock and unlock the real
// one. The zero State is ready, and a State must not move while it is locked.
type State struct {
	node   atomic.Pointer[node]
	writer *hold // written by whoever has the lock for writing
}

// Lock locks a Mutex.
//
//go:norace
func (s *State) Lock(m *RealMutex, tag ClassTag) {
	var at site
	g := enter(&at)
	n := s.loadNode()
	if n == nil {
		n = s.ensureNode(tag, KindMutex, &at)
	}
	if inferHandoffs {
		g.noteRequest(n, write, &at)
	}
	h := g.firstIfNoneHeld()
	if h == nil {
		h = g.checkOrder(n, write, &at)
	}
	h.fill(n, write, &at) // beforehand, to hold the lock for less long
	if !m.TryLock() {
		h.node = nil
		g.beginWait(n, write, &at, nil)
		m.Lock()
		g.endWait()
		h = g.addHold(n, write, &at)
	}
	s.setWriter(h)
	g.leave()
}

// TryLock tries to lock a Mutex.
//
//go:norace
func (s *State) TryLock(m *RealMutex, tag ClassTag) bool {
	if !m.TryLock() {
		return false
	}
	var at site
	g := enter(&at)
	s.setWriter(g.addHold(s.ensureNode(tag, KindMutex, &at), write, &at))
	g.leave()
	return true
}

// Unlock unlocks a Mutex.
//
//go:norace
func (s *State) Unlock(m *RealMutex) {
	tracked := s.endWrite()
	m.Unlock()
	if tracked != nil {
		endTrackedWrite(tracked)
	}
}

//go:norace
func (s *State) setWriter(h *hold) {
	// A State that lies outside its mutex is not zeroed along with it.
	if old := s.writer; old != nil {
		old.node = nil
		old.endFanOut()
	}
	s.writer = h
}

// endWrite frees the writer's hold, and returns it if it is tracked.
//
//go:norace
func (s *State) endWrite() (tracked *hold) {
	if h := s.writer; h != nil {
		if h.tracked {
			tracked = h
		}
		s.writer, h.node = nil, nil
	}
	return tracked
}

//go:norace
func endTrackedWrite(h *hold) {
	g := enter(nil)
	g.endTracked(h)
	g.leave()
}

// WLock locks an RWMutex for writing.
//
//go:norace
func (s *State) WLock(m *RealRWMutex, tag ClassTag) {
	var at site
	g := enter(&at)
	n := s.loadNode()
	if n == nil {
		n = s.ensureNode(tag, KindRWMutex, &at)
	}
	if inferHandoffs {
		g.noteRequest(n, write, &at)
	}
	if !n.hasWriter() {
		g.checkFirstWriter(n, &at)
	}
	h := g.firstIfNoneHeld()
	if h == nil {
		h = g.checkOrder(n, write, &at)
	}
	h.fill(n, write, &at)
	if !m.TryLock() {
		h.node = nil
		g.beginWait(n, write, &at, nil)
		m.Lock()
		g.endWait()
		h = g.addHold(n, write, &at)
	}
	s.setWriter(h)
	g.leave()
}

// TryWLock tries to lock an RWMutex for writing.
//
//go:norace
func (s *State) TryWLock(m *RealRWMutex, tag ClassTag) bool {
	if !m.TryLock() {
		return false
	}
	var at site
	g := enter(&at)
	s.setWriter(g.addHold(s.ensureNode(tag, KindRWMutex, &at), write, &at))
	g.leave()
	return true
}

// WUnlock undoes WLock.
//
//go:norace
func (s *State) WUnlock(m *RealRWMutex) {
	tracked := s.endWrite()
	m.Unlock()
	if tracked != nil {
		endTrackedWrite(tracked)
	}
}

// RLock locks an RWMutex for reading.
//
//go:norace
func (s *State) RLock(m *RealRWMutex, tag ClassTag) {
	var at site
	g := enter(&at)
	n := s.loadNode()
	if n == nil {
		n = s.ensureNode(tag, KindRWMutex, &at)
	}
	if inferHandoffs {
		g.noteRequest(n, read, &at)
	}
	h := g.firstIfNoneHeld()
	if h == nil {
		h = g.checkOrder(n, read, &at)
	}
	h.fill(n, read, &at)
	if !m.TryRLock() {
		h.node = nil
		if acquired := g.beginWait(n, read, &at, m); !acquired {
			m.RLock()
		}
		g.endWait()
		g.addHold(n, read, &at)
	}
	g.leave()
}

// TryRLock tries to lock an RWMutex for reading.
//
//go:norace
func (s *State) TryRLock(m *RealRWMutex, tag ClassTag) bool {
	if !m.TryRLock() {
		return false
	}
	var at site
	g := enter(&at)
	g.addHold(s.ensureNode(tag, KindRWMutex, &at), read, &at)
	g.leave()
	return true
}

// RUnlock undoes RLock.
//
//go:norace
func (s *State) RUnlock(m *RealRWMutex) {
	n := s.loadNode() // once unlocked, s may be zeroed
	m.RUnlock()
	g := enter(nil)
	if n == nil {
		g.leave()
		return
	}
	if h := g.findRead(n); h == nil {
		g.endOthersRead(n)
	} else if h.node = nil; h.tracked {
		g.endTracked(h)
	}
	g.leave()
}

// checkRequest checks a request as the methods that block do, and takes nothing.
//
//go:norace
func (s *State) checkRequest(kind LockKind, mode graph.Mode) {
	var at site
	g := enter(&at)
	n := s.ensureNode(nil, kind, &at)
	g.noteRequest(n, mode, &at)
	if kind == KindRWMutex && mode == write && !n.hasWriter() {
		g.checkFirstWriter(n, &at)
	}
	g.checkOrder(n, mode, &at)
	g.leave()
}
