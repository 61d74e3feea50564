package lockcheck

// WLock locks an RWMutex for writing.
//
//go:norace
func (s *State) WLock(m *RealRWMutex, tag ClassTag) {
	var at site
	self := here(&at)
	g, n := recordOf(self), s.anyNode()
	switch {
	case g == nil, !g.is(self), n == nil, !n.isOf(s), s.writer != nil, !n.hasWriter(), g.used != 2, g.pair[1].node != nil:
	case fastPathInfersHandoffs && (fanningOut() || n.provisional && n.hasBetterName(&at)):
	case g.pair[0].node == nil:
		h := &g.pair[0]
		if h.prepare(n, write, &at); m.TryLock() {
			h.node, s.writer = n, h
			return
		}
	case g.knowsPair(n, write):
		h := &g.pair[1]
		if h.prepare(n, write, &at); m.TryLock() {
			h.node, s.writer = n, h
			return
		}
	}
	s.wlockSlow(m, tag, &at)
}

//go:norace
func (s *State) wlockSlow(m *RealRWMutex, tag ClassTag, at *site) {
	g := enterFrom(at)
	n, h := g.prepareRequest(s, tag, KindRWMutex, write, at)
	if !m.TryLock() {
		g.beginWait(n, write, at, nil)
		m.Lock()
		g.endWait()
		h = g.prepareHold(n, write, at)
	}
	h.node = n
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
	if h := s.writer; h != nil {
		if inferHandoffs && h.tracked {
			s.unlockTracked(m)
			return
		}
		s.writer, h.node = nil, nil
	}
	m.Unlock()
}

// RLock locks an RWMutex for reading.
//
//go:norace
func (s *State) RLock(m *RealRWMutex, tag ClassTag) {
	var at site
	self := here(&at)
	g, n := recordOf(self), s.anyNode()
	switch {
	case g == nil, !g.is(self), n == nil, !n.isOf(s), g.used != 2, g.pair[1].node != nil:
	case fastPathInfersHandoffs && (fanningOut() || n.provisional && n.hasBetterName(&at)):
	case g.pair[0].node == nil:
		h := &g.pair[0]
		if h.prepare(n, read, &at); m.TryRLock() {
			h.node = n
			return
		}
	case g.knowsPair(n, read):
		h := &g.pair[1]
		if h.prepare(n, read, &at); m.TryRLock() {
			h.node = n
			return
		}
	}
	s.rlockSlow(m, tag, &at)
}

//go:norace
func (s *State) rlockSlow(m *RealRWMutex, tag ClassTag, at *site) {
	g := enterFrom(at)
	n, h := g.prepareRequest(s, tag, KindRWMutex, read, at)
	if !m.TryRLock() {
		if acquired := g.beginWait(n, read, at, m); !acquired {
			m.RLock()
		}
		g.endWait()
		h = g.prepareHold(n, read, at)
	}
	h.node = n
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
	self := hereOnly()
	if g := recordOf(self); g != nil && g.is(self) && n != nil && g.used == 2 {
		h := &g.pair[0]
		if h.node != n {
			h = &g.pair[1]
		}
		if h.node == n && h.mode == read && !h.tracked && h.isCurrent(n) {
			h.node = nil
			return
		}
	}
	if n != nil {
		endRead(n)
	}
}

//go:norace
func endRead(n *node) {
	g := enterFrom(nil)
	if h := g.findRead(n); h == nil {
		g.endOthersRead(n)
	} else if h.node = nil; h.tracked {
		g.endTracked(h)
	}
	g.leave()
}
