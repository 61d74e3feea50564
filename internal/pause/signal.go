package pause

// A Signal is a broadcast that allocates only if someone waits. The zero value is ready
// to use. The caller supplies the lock.
type Signal struct{ c chan struct{} }

// Next returns a channel that the next Fire closes.
func (s *Signal) Next() <-chan struct{} {
	if s.c == nil {
		s.c = make(chan struct{})
	}
	return s.c
}

// Fire wakes whoever has called Next.
func (s *Signal) Fire() {
	if s.c != nil {
		close(s.c)
		s.c = nil
	}
}
