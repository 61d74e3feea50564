package lockcheck

// isKnown reports whether r is a known finding in the standard library, which its
// users cannot mend.
func isKnown(r *Report) bool {
	if r.Kind != Inversion && r.Kind != Reentry {
		return false
	}
	withinSQL := true
	for _, name := range r.names {
		// A false alarm. The first of several concurrent forks takes ForkLock and the
		// last releases it, so a goroutine can seem to hold it long after its own fork.
		// A count keeps the others from asking for it meanwhile.
		if name.full == "syscall.ForkLock" {
			return true
		}
		withinSQL = withinSQL && hasPrefix(name.full, "database/sql.")
	}
	// One is real: Tx.Stmt takes a connection's lock and then Stmt.mu, and Stmt.Close
	// the reverse. The others involve the read locks named closemu, which a Rows or a
	// Tx keeps until it is closed, while its goroutine goes on to other calls.
	return withinSQL
}
