package lifecycle

// Failures returns what has gone wrong so far in n and in the children that were added
// to it, at any depth, and whether any of those is dying.
func (n *Node) Failures() (failures []error, dying bool) {
	for todo := []*Node{n}; len(todo) > 0; todo = todo[1:] {
		n := todo[0]
		n.mu.Lock()
		outcome := n.outcome
		dying = dying || n.phase().dying()
		for e := range n.entries.all {
			if e.role == roleChild && e.node != nil {
				todo = append(todo, e.node)
			}
		}
		n.mu.Unlock()
		if outcome.failed() {
			failures = append(failures, outcome.err())
		}
	}
	return failures, dying
}

// WithPath prefixes err with the path of s. Unlike fmt.Errorf it leaves Error, which may
// block, to whoever wants the text.
func (s *Scope) WithPath(err error) error { return &pathError{s.path, err} }
