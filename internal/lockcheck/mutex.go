package lockcheck

import "sync/atomic"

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
	h := g.firstIfNoneHeld()
	if h == nil {
		h = g.checkOrder(n, write, &at)
	}
	h.fill(n, write, &at) // beforehand, to hold the lock for less long
	if !m.TryLock() {
		h.node = nil
		g.beginWait(n, write, &at, s, nil)
		m.Lock()
		g.endWait()
		h = g.addHold(n, write, &at)
	}
	s.writer = h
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
	s.writer = g.addHold(s.ensureNode(tag, KindMutex, &at), write, &at)
	g.leave()
	return true
}

// Unlock unlocks a Mutex.
//
//go:norace
func (s *State) Unlock(m *RealMutex) {
	s.endWrite()
	m.Unlock()
}

//go:norace
func (s *State) endWrite() {
	if h := s.writer; h != nil {
		s.writer, h.node = nil, nil
	}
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
		g.beginWait(n, write, &at, s, nil)
		m.Lock()
		g.endWait()
		h = g.addHold(n, write, &at)
	}
	s.writer = h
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
	s.writer = g.addHold(s.ensureNode(tag, KindRWMutex, &at), write, &at)
	g.leave()
	return true
}

// WUnlock undoes WLock.
//
//go:norace
func (s *State) WUnlock(m *RealRWMutex) {
	s.endWrite()
	m.Unlock()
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
	h := g.firstIfNoneHeld()
	if h == nil {
		h = g.checkOrder(n, read, &at)
	}
	h.fill(n, read, &at)
	if !m.TryRLock() {
		h.node = nil
		if acquired := g.beginWait(n, read, &at, s, m); !acquired {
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
	if n != nil && !g.endRead(n) {
		g.endOthersRead(n)
	}
	g.leave()
}
